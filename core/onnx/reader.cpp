#include "reader.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "errors.hpp"
#include "ops/operator.hpp"
#include "tensor_reader.hpp"
#include "tg/operators.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

/// Of subgraphs and calls of functions together.
constexpr int most_nesting = 30;
/// Nodes, and their inputs, outputs and attributes, with every call of a function written out.
constexpr std::int64_t most_parts = 4'000'000;

/// Long names count too, since each call of a function copies them.
constexpr std::int64_t name_bytes_per_part = 256;

template <typename Texts>
std::int64_t bytes_of_all(const Texts& texts) {
  std::int64_t bytes = 0;
  for (const std::string& text : texts) bytes += std::ssize(text);
  return bytes;
}

using Opsets = std::map<std::string, std::int64_t>;

std::string domain_name(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <typename Message>
Opsets with_opsets_of(const Message& message, Opsets opsets = {}) {
  for (const proto::OperatorSetIdProto& set : message.opset_import()) {
    opsets[domain_name(set.domain())] = set.version();
  }
  return opsets;
}

/// The body of a function as one call sees it, or else the model's own graph.
struct Frame {
  /// An attribute, with the place whose names a subgraph in it uses.
  struct Argument {
    const proto::AttributeProto* attribute;
    const struct Scope* scope;
  };
  Opsets opsets;
  std::map<std::string, Argument> arguments;
};

struct Scope {
  const Frame& frame;
  const Scope* outer = nullptr;
  std::unordered_map<std::string, int> slots;

  int slot_of(const std::string& name) const {
    if (name.empty()) return no_slot;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->slots.find(name); found != scope->slots.end()) {
        return found->second;
      }
    }
    refuse("'{}' is used, but no input, initializer or earlier node yields it", name);
  }

  void bind(const std::string& name, int slot) {
    if (!name.empty() && !slots.emplace(name, slot).second) refuse("'{}' is defined twice", name);
  }
};

class Reader {
 public:
  Reader(const proto::ModelProto& model, ExternalData external, Device device)
      : model_(model), external_(std::move(external)), device_(device) {
    for (const proto::FunctionProto& function : model.functions()) {
      functions_[{domain_name(function.domain()), function.name(), function.overload()}] =
          &function;
    }
  }

  Definition read() && {
    if (!model_.has_graph() || model_.graph().output().empty())
      refuse("it has no graph with outputs");
    const Frame frame{result_.opsets = with_opsets_of(model_)};
    result_.graph = read_graph(model_.graph(), Scope{frame});
    for (const proto::StringStringEntryProto& entry : model_.metadata_props()) {
      result_.metadata[entry.key()] = entry.value();
    }
    if (!missing_.empty()) throw Unsupported({missing_.begin(), missing_.end()});
    return std::move(result_);
  }

 private:
  /// Counts one level of nesting until the end of the scope.
  struct Nested {
    explicit Nested(int& counter) : depth(counter) {
      if (++depth > most_nesting + 1) {
        refuse("its subgraphs and functions nest more than {} deep", most_nesting);
      }
    }
    ~Nested() { --depth; }
    int& depth;
  };

  /// Notes what `work` finds unsupported, so that all of it can be listed at once.
  template <typename Work>
  void noting_missing(const Work& work) {
    try {
      work();
    } catch (const Unsupported& unsupported) {
      missing_.insert(unsupported.missing().begin(), unsupported.missing().end());
    }
  }

  void count_parts(std::int64_t count) {
    parts_ += count;
    if (parts_ > most_parts) {
      refuse("with its functions written out, it has more than {} nodes, edges and attributes",
             most_parts);
    }
  }

  void count_name(const std::string& name) { count_parts(std::ssize(name) / name_bytes_per_part); }

  int new_slot(const std::string& name, Scope& scope, Value constant = {}) {
    count_name(name);
    const auto slot = static_cast<int>(result_.constants.size());
    result_.constants.push_back(std::move(constant));
    scope.bind(name, slot);
    return slot;
  }

  /// Each is read once, however often its function is called.
  template <typename Message>
  Value constant(const Message& tensor, const std::string& name) {
    const auto [entry, is_new] = tensors_.try_emplace(&tensor);
    Value& value = entry->second;
    if (!is_new) return value;
    noting_missing([&] {
      value = in_context([&] { return fmt::format("the tensor '{}'", name); },
                         [&] { return read_tensor(tensor, external_, device_); });
      if (std::is_same_v<Message, proto::TensorProto>)
        result_.stored_elements += value.stored.numel();
    });
    return value;
  }

  ValueInfo describe(const proto::ValueInfoProto& value) {
    count_parts(static_cast<std::int64_t>(value.ByteSizeLong()) / 16);
    ValueInfo info{value.name()};
    if (depth_ == 1 && value.type().value_case() != proto::TypeProto::VALUE_NOT_SET &&
        !value.type().has_tensor_type()) {
      missing_.insert("inputs and outputs that are not tensors");
    }
    const proto::TypeProto::Tensor& type = value.type().tensor_type();
    if (type.elem_type() != 0)
      noting_missing([&] { info.dtype = dtype_numbered(type.elem_type()); });
    if (!type.has_shape()) return info;
    info.shape.emplace();
    for (const proto::TensorShapeProto::Dimension& dimension : type.shape().dim()) {
      info.shape->push_back({.name = dimension.dim_param()});
      if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
        info.shape->back().size = dimension.dim_value();
      }
    }
    return info;
  }

  Graph read_graph(const proto::GraphProto& from, Scope scope) {
    const Nested nested(depth_);
    count_parts(from.initializer_size() + from.sparse_initializer_size() + from.input_size() +
                from.output_size());
    for (const proto::TensorProto& tensor : from.initializer()) {
      const int slot = new_slot(tensor.name(), scope, constant(tensor, tensor.name()));
      if (depth_ == 1) result_.weights.emplace_back(tensor.name(), slot);
    }
    for (const proto::SparseTensorProto& tensor : from.sparse_initializer()) {
      new_slot(tensor.values().name(), scope, constant(tensor, tensor.values().name()));
    }
    Graph graph;
    for (const proto::ValueInfoProto& input : from.input()) {
      // Older models list their initializers as inputs too.
      if (scope.slots.contains(input.name())) continue;
      graph.inputs.push_back(new_slot(input.name(), scope));
      if (depth_ == 1) result_.inputs.push_back(describe(input));
    }
    for (const proto::NodeProto& node : from.node()) read_node(node, scope, graph);
    for (const proto::ValueInfoProto& output : from.output()) {
      if (output.name().empty()) refuse("an output has no name");
      graph.outputs.push_back(scope.slot_of(output.name()));
      graph.declared_outputs.push_back(describe(output));
    }
    return graph;
  }

  /// The node's attributes, with those that refer to its function's replaced.
  static std::map<std::string, Frame::Argument> arguments_of(const proto::NodeProto& node,
                                                             const Scope& scope) {
    std::map<std::string, Frame::Argument> arguments;
    const auto& outer = scope.frame.arguments;
    for (const proto::AttributeProto& attribute : node.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        arguments[attribute.name()] = {&attribute, &scope};
      } else if (const auto given = outer.find(attribute.ref_attr_name()); given != outer.end()) {
        arguments[attribute.name()] = given->second;
      }
    }
    return arguments;
  }

  AttributeValue read_attribute(const Frame::Argument& argument, const std::string& label) {
    using Proto = proto::AttributeProto;
    const Proto& a = *argument.attribute;
    count_parts((a.ints_size() + a.floats_size() + a.strings_size() + std::ssize(a.s()) +
                 bytes_of_all(a.strings())) /
                8);
    count_name(a.name());
    switch (a.type()) {
      case Proto::INT: return std::int64_t{a.i()};
      case Proto::FLOAT: return double{a.f()};
      case Proto::STRING: return a.s();
      case Proto::INTS: return Ints(a.ints().begin(), a.ints().end());
      case Proto::FLOATS: return std::vector<double>(a.floats().begin(), a.floats().end());
      case Proto::STRINGS: return std::vector<std::string>(a.strings().begin(), a.strings().end());
      case Proto::TENSOR: return constant(a.t(), label);
      case Proto::SPARSE_TENSOR: return constant(a.sparse_tensor(), label);
      case Proto::GRAPH:
        return std::make_shared<Graph>(read_graph(a.g(), {argument.scope->frame, argument.scope}));
      default: return {};
    }
  }

  void read_node(const proto::NodeProto& from, Scope& scope, Graph& graph) {
    count_parts(1 + from.input_size() + from.output_size() + from.attribute_size());
    const std::string domain = domain_name(from.domain());
    Node node{from.op_type(), from.name()};
    if (node.label.empty() && from.output_size() > 0) node.label = from.output(0);
    count_name(node.label + node.type + domain);
    for (const std::string& input : from.input()) node.inputs.push_back(scope.slot_of(input));
    if (domain.empty()) node.op = find_operator(node.type);
    const auto function = functions_.find({domain, node.type, from.overload()});
    if (node.op == nullptr && function != functions_.end()) {
      write_out(*function->second, from, node.inputs, scope, graph);
      return;
    }
    for (const auto& [name, argument] : arguments_of(from, scope)) {
      node.attributes[name] = read_attribute(argument, node.label);
    }
    for (const std::string& output : from.output()) {
      node.outputs.push_back(output.empty() ? no_slot : new_slot(output, scope));
    }
    const std::string full_name = domain.empty() ? node.type : domain + "::" + node.type;
    ++result_.operator_counts[full_name];
    if (node.op != nullptr) {
      const auto opset = scope.frame.opsets.find("");
      if (opset == scope.frame.opsets.end()) refuse("it does not say which opset it uses");
      node.opset = opset->second;
      if (node.opset > newest_opset) missing_.insert(fmt::format("opset {}", node.opset));
      noting_missing([&] { check_supported(node, result_.constants); });
    } else if (has_operator(full_name)) {
      node.type = full_name;
    } else if (!has_operator(node.type)) {
      missing_.insert(full_name);
    }
    graph.nodes.push_back(std::move(node));
  }

  void write_out(const proto::FunctionProto& function, const proto::NodeProto& call,
                 const std::vector<int>& inputs, Scope& caller, Graph& graph) {
    const Nested nested(depth_);
    count_parts(function.input_size() + function.attribute_proto_size() +
                function.opset_import_size() + std::ssize(caller.frame.opsets));
    if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
      refuse("a call of '{}' has more inputs or outputs than that function", function.name());
    }
    Frame frame{with_opsets_of(function, caller.frame.opsets), arguments_of(call, caller)};
    Scope scope{frame};
    for (const proto::AttributeProto& fallback : function.attribute_proto()) {
      frame.arguments.try_emplace(fallback.name(), Frame::Argument{&fallback, &scope});
    }
    for (int i = 0; i < function.input_size(); ++i) {
      scope.bind(function.input(i), i < call.input_size() ? inputs[i] : no_slot);
    }
    for (const proto::NodeProto& node : function.node()) read_node(node, scope, graph);
    for (int i = 0; i < call.output_size(); ++i) {
      caller.bind(call.output(i), scope.slot_of(function.output(i)));
    }
  }

  const proto::ModelProto& model_;
  ExternalData external_;
  Device device_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, const proto::FunctionProto*>
      functions_;
  std::unordered_map<const void*, Value> tensors_;
  std::set<std::string> missing_;
  int depth_ = 0;
  std::int64_t parts_ = 0;
  Definition result_;
};

}  // namespace

Definition read_definition(std::span<const std::byte> bytes, const std::string& path,
                           const std::string& data_folder, Device device) {
  proto::ModelProto model;
  parse_message(bytes, model);
  const bool is_beside = data_folder.empty() && !path.empty();
  return Reader(model, is_beside ? ExternalData::beside(path) : ExternalData(data_folder), device)
      .read();
}

}  // namespace tg::onnx
