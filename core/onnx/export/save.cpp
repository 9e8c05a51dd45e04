// What a Writer has collected, as files.

#include <array>
#include <climits>
#include <filesystem>
#include <random>

#include "errors.hpp"
#include "export/writer.hpp"
#include "onnx.pb.h"
#include "tg/detail/whole_file.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

/// The first with bitwise operators, and the version of the format that goes with it.
constexpr int exported_opset = 18, exported_ir_version = 8;
/// Smaller tensors stay in the model's own file, where shape inference can read them.
constexpr std::size_t least_external = 1024;

void declare(const Term& term, proto::ValueInfoProto& info) {
  info.set_name(term.name);
  proto::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(number_of(term.dtype));
  proto::TensorShapeProto& shape = *type.mutable_shape();
  for (const SymInt& size : term.shape) {
    if (size.is_symbolic()) {
      shape.add_dim()->set_dim_param(size.str());
    } else {
      shape.add_dim()->set_dim_value(size.hint());
    }
  }
}

void add_settings(const Writer::Settings& settings, proto::NodeProto& node) {
  for (const auto& [name, setting] : settings) {
    proto::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* number = std::get_if<std::int64_t>(&setting)) {
      attribute.set_type(proto::AttributeProto::INT);
      attribute.set_i(*number);
    } else if (const auto* list = std::get_if<Ints>(&setting)) {
      attribute.set_type(proto::AttributeProto::INTS);
      attribute.mutable_ints()->Add(list->begin(), list->end());
    } else {
      attribute.set_type(proto::AttributeProto::STRING);
      attribute.set_s(std::get<std::string>(setting));
    }
  }
}

void write_model(const proto::ModelProto& model, const std::string& path) {
  const std::string bytes = model.SerializeAsString();
  detail::write_whole_file(path, {std::as_bytes(std::span(bytes))});
}

/// A model's external data.
class DataFile {
 public:
  bool empty() const { return parts_.empty(); }

  /// The bytes and the tensor have to outlive this object.
  void add(const std::string& bytes, proto::TensorProto& tensor) {
    tensor.set_data_location(proto::TensorProto::EXTERNAL);
    const auto note = [&](const char* key, const std::string& value) {
      proto::StringStringEntryProto* entry = tensor.add_external_data();
      entry->set_key(key);
      entry->set_value(value);
      return entry;
    };
    locations_.push_back(note("location", ""));
    note("offset", std::to_string(size_));
    note("length", std::to_string(bytes.size()));
    static constexpr std::array<std::byte, 64> filler{};
    parts_.push_back(std::as_bytes(std::span(bytes)));
    parts_.push_back(std::span(filler).first(-bytes.size() % filler.size()));
    size_ += bytes.size() + parts_.back().size();
  }

  /// Two files cannot be replaced at once. So the data first gets a name that no older model
  /// refers to, and at every moment the model at `path` names its own weights.
  void write_with(const proto::ModelProto& model, const std::string& path) const {
    namespace fs = std::filesystem;
    const std::string lasting = path + ".data";
    const std::string interim = fmt::format("{}-{:08x}", lasting, std::random_device()());
    std::error_code error;
    try {
      // Weights that were private stay so.
      if (const fs::file_status old = fs::status(lasting, error); fs::is_regular_file(old)) {
        detail::write_whole_file(interim, std::vector<std::span<const std::byte>>());
        fs::permissions(interim, old.permissions() | fs::perms::owner_write, error);
      }
      detail::write_whole_file(interim, parts_);
      refer_to(interim);
      write_model(model, path);
    } catch (...) {
      fs::remove(interim, error);
      throw;
    }
    try {
      fs::remove(lasting, error);
      fs::create_hard_link(interim, lasting, error);
      if (error) detail::write_whole_file(lasting, parts_);
      refer_to(lasting);
      write_model(model, path);
      fs::remove(interim, error);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the new model is whole already
    }
  }

 private:
  void refer_to(const std::filesystem::path& file) const {
    for (proto::StringStringEntryProto* location : locations_)
      location->set_value(file.filename().string());
  }

  std::vector<proto::StringStringEntryProto*> locations_;
  std::vector<std::span<const std::byte>> parts_;
  std::size_t size_ = 0;
};

}  // namespace

std::set<std::string> Writer::add_needed_nodes(proto::GraphProto& graph) const {
  std::set<std::string> needed;
  for (const Term& output : outputs_) needed.insert(output.name);
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (needed.contains(step->output)) needed.insert(step->inputs.begin(), step->inputs.end());
  }
  for (const Step& step : steps_) {
    if (!needed.contains(step.output)) continue;
    proto::NodeProto& node = *graph.add_node();
    node.set_op_type(step.type);
    node.set_name(step.output);
    for (const std::string& input : step.inputs) node.add_input(input);
    node.add_output(step.output);
    add_settings(step.settings, node);
  }
  return needed;
}

void Writer::save(const std::string& path, bool external_data) const {
  proto::ModelProto model;
  model.set_ir_version(exported_ir_version);
  model.set_producer_name("tg");
  model.add_opset_import()->set_version(exported_opset);
  proto::GraphProto& graph = *model.mutable_graph();
  graph.set_name("main");
  for (const Term& input : inputs_) declare(input, *graph.add_input());
  for (const Term& output : outputs_) declare(output, *graph.add_output());
  const std::set<std::string> needed = add_needed_nodes(graph);
  DataFile data;
  for (const auto& [term, bytes] : initializers_) {
    if (!needed.contains(term.name)) continue;
    proto::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(term.name);
    tensor.set_data_type(number_of(term.dtype));
    for (const SymInt& size : term.shape) tensor.add_dims(size.hint());
    if (external_data && bytes.size() >= least_external) {
      data.add(bytes, tensor);
    } else {
      tensor.set_raw_data(bytes);
    }
  }
  if (model.ByteSizeLong() > INT_MAX)
    refuse("it is past protobuf's limit of 2 GiB; set external_data");
  data.empty() ? write_model(model, path) : data.write_with(model, path);
}

}  // namespace tg::onnx
