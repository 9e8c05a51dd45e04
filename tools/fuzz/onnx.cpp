// Loading a model runs each operator whose inputs are constants, so this reaches most of them.
#include "tg/onnx.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "onnx.pb.h"
#include "target.hpp"

namespace tg::fuzz {
namespace {

namespace fs = std::filesystem;
namespace proto = onnx::proto;

constexpr std::size_t longest_model = 4096;

/// Those of the seeds, for the mutator to draw from.
std::vector<proto::NodeProto> known_nodes;

void run_onnx(std::string_view input) {
  put("w", std::string(64, '\1'));
  onnx::Model::from_bytes(std::as_bytes(std::span(input)),
                          {.trainable = input.size() % 8 == 0, .data_folder = scratch()});
}

proto::TensorProto& shaped(proto::TensorProto& tensor, const char* name, int type) {
  tensor.set_name(name);
  tensor.set_data_type(type);
  tensor.add_dims(2);
  return tensor;
}

proto::NodeProto node_of(const char* type, const Texts& inputs, const char* output) {
  proto::NodeProto node;
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

/// It has what ONNX's tests lack: external data, a sparse tensor and a function.
proto::ModelProto own_model() {
  proto::ModelProto model;
  model.add_opset_import()->set_version(18);
  proto::GraphProto& graph = *model.mutable_graph();
  proto::TensorProto& outside = shaped(*graph.add_initializer(), "a", proto::TensorProto::FLOAT);
  outside.set_data_location(proto::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", "w"}, std::pair{"offset", "8"}}) {
    auto& entry = *outside.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  proto::SparseTensorProto& sparse = *graph.add_sparse_initializer();
  sparse.add_dims(2);
  shaped(*sparse.mutable_values(), "b", proto::TensorProto::FLOAT).set_raw_data("01234567");
  shaped(*sparse.mutable_indices(), "", proto::TensorProto::INT64).add_int64_data(0);
  sparse.mutable_indices()->add_int64_data(1);
  proto::FunctionProto& function = *model.add_functions();
  function.set_name("F");
  function.add_input("x");
  function.add_output("y");
  *function.add_node() = node_of("Neg", {"x"}, "y");
  *graph.add_node() = node_of("Add", {"a", "b"}, "c");
  *graph.add_node() = node_of("F", {"c"}, "d");
  graph.add_output()->set_name("d");
  return model;
}

/// One of ONNX's node tests, with its inputs as constants. Nothing if it is large.
std::optional<proto::ModelProto> constant_model(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with("output"))
      bytes += entry.file_size();
  }
  proto::ModelProto model;
  if (bytes > longest_model / 2 || !model.ParseFromString(contents(folder / "model.onnx")))
    return {};
  proto::GraphProto& graph = *model.mutable_graph();
  for (int i = 0; i < graph.input_size(); ++i) {
    const fs::path file = folder / "test_data_set_0" / ("input_" + std::to_string(i) + ".pb");
    if (!graph.input(i).type().has_tensor_type() ||
        !graph.add_initializer()->ParseFromString(contents(file)))
      return {};
    graph.mutable_initializer(i)->set_name(graph.input(i).name());
  }
  graph.clear_input();
  graph.clear_name();
  model.clear_producer_name();
  for (proto::ValueInfoProto& output : *graph.mutable_output()) output.clear_type();
  return model;
}

Texts onnx_seeds() {
  // One for each set of operators, attributes and counts of inputs.
  std::map<std::string, proto::ModelProto> models{{"", own_model()}};
  if (const char* data = std::getenv("ONNX_TEST_DATA"); data != nullptr && *data != '\0') {
    for (const fs::path& folder : fs::directory_iterator(fs::path(data) / "node")) {
      const std::optional<proto::ModelProto> model = constant_model(folder);
      if (!model) continue;
      std::string kind;
      for (const proto::NodeProto& node : model->graph().node()) {
        kind += node.op_type() + std::to_string(node.input_size());
        for (const proto::AttributeProto& attribute : node.attribute()) kind += attribute.name();
      }
      models.emplace(kind, *model);
    }
  }
  Texts seeds;
  for (const auto& [kind, model] : models) {
    seeds.push_back(model.SerializeAsString());
    known_nodes.insert(known_nodes.end(), model.graph().node().begin(), model.graph().node().end());
  }
  return seeds;
}

std::int64_t odd_integer(Random& random) {
  constexpr std::array<std::int64_t, 10> edges{64,        257,       65'536,    INT32_MAX,
                                               INT32_MIN, 1LL << 40, 1LL << 62, -(1LL << 62),
                                               INT64_MAX, INT64_MIN};
  return random() % 3 == 0 ? any_of(edges, random) : static_cast<std::int64_t>(random() % 8) - 2;
}

float odd_real(Random& random) {
  constexpr std::array edges{0.5F, 1e-30F, 1e30F, -HUGE_VALF, NAN};
  return random() % 2 == 0 ? any_of(edges, random) : static_cast<float>(odd_integer(random));
}

void change_tensor(proto::TensorProto& tensor, Random& random) {
  if (random() % 2 == 0) {
    tensor.clear_dims();
    for (auto rank = random() % 6; rank > 0; --rank)
      tensor.add_dims(static_cast<std::int64_t>(random() % 16 == 0 ? 0 : 1 + random() % 3));
  }
  if (random() % 4 == 0) tensor.set_data_type(static_cast<int>(1 + random() % 16));
  std::size_t count = 1;
  for (const std::int64_t size : tensor.dims())
    count = std::min(count * std::min<std::size_t>(size, longest_model), longest_model);
  if (count == 0) any_of(*tensor.mutable_dims(), random) = odd_integer(random);
  // By the number of the type.
  constexpr std::array<std::size_t, 17> widths{0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2};
  const std::size_t width = widths.at(static_cast<std::size_t>(tensor.data_type()) % widths.size());
  std::string& data = *tensor.mutable_raw_data();
  data.resize(count * width);
  if (data.empty()) return;
  const std::int64_t integer = odd_integer(random);
  const float real = odd_real(random);
  const bool is_float = tensor.data_type() == proto::TensorProto::FLOAT;
  const char* bytes =
      is_float ? reinterpret_cast<const char*>(&real) : reinterpret_cast<const char*>(&integer);
  std::copy_n(bytes, std::min(width, sizeof integer), &data[random() % count * width]);
}

void change_attribute(proto::AttributeProto& attribute, Random& random) {
  if (attribute.has_i()) attribute.set_i(odd_integer(random));
  if (attribute.has_f()) attribute.set_f(odd_real(random));
  if (attribute.has_t()) change_tensor(*attribute.mutable_t(), random);
  if (attribute.ints().empty()) return;
  switch (random() % 6) {
    case 0: return attribute.add_ints(odd_integer(random));
    case 1: return attribute.mutable_ints()->RemoveLast();
    default: any_of(*attribute.mutable_ints(), random) = odd_integer(random);
  }
}

/// Gives the graph another last node, on values that it has.
void append_node(proto::GraphProto& graph, Random& random) {
  Texts names{""};
  for (const proto::TensorProto& tensor : graph.initializer()) names.push_back(tensor.name());
  for (const proto::NodeProto& node : graph.node())
    names.insert(names.end(), node.output().begin(), node.output().end());
  proto::NodeProto& node = *graph.add_node() = any_of(known_nodes, random);
  for (std::string& input : *node.mutable_input()) input = any_of(names, random);
  graph.clear_output();
  for (std::string& output : *node.mutable_output())
    graph.add_output()->set_name(output = std::to_string(random()));
}

std::string mutate_onnx(std::string_view input, Random& random) {
  proto::ModelProto model;
  if (!model.ParseFromString(std::string(input)) || model.graph().node().empty()) return {};
  proto::GraphProto& graph = *model.mutable_graph();
  proto::NodeProto& node = any_of(*graph.mutable_node(), random);
  const auto choice = random() % 16;
  if (choice < 7 && !graph.initializer().empty()) {
    change_tensor(any_of(*graph.mutable_initializer(), random), random);
  } else if (choice < 12 && !node.attribute().empty()) {
    change_attribute(any_of(*node.mutable_attribute(), random), random);
  } else if (choice == 12 && !model.opset_import().empty()) {
    model.mutable_opset_import(0)->set_version(static_cast<std::int64_t>(random() % 30));
  } else if (choice == 13 && !node.input().empty()) {
    node.mutable_input()->RemoveLast();
  } else {
    append_node(graph, random);
  }
  return model.SerializeAsString();
}

const Listed onnx_target{{"onnx", run_onnx, onnx_seeds, "", longest_model, mutate_onnx}};

}  // namespace
}  // namespace tg::fuzz
