// Small ONNX models, written in code.
#pragma once

#include <string>
#include <vector>

#include "io/tests/support.hpp"
#include "onnx.pb.h"
#include "tensor/tests/support.hpp"
#include "tg/onnx.hpp"

namespace tg::onnx {

using Names = std::vector<std::string>;
using test::check_values;
using test::Tensors;

constexpr int float32 = proto::TensorProto::FLOAT, int64 = proto::TensorProto::INT64,
              boolean = proto::TensorProto::BOOL;

/// Each dimension is digits or a name.
inline void declare(proto::ValueInfoProto& value, const std::string& name, int type,
                    const Names& shape) {
  value.set_name(name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  tensor.mutable_shape();
  for (const std::string& size : shape) {
    auto& dimension = *tensor.mutable_shape()->add_dim();
    std::isdigit(size[0]) != 0 ? dimension.set_dim_value(std::stoll(size))
                               : dimension.set_dim_param(size);
  }
}

inline proto::TensorProto& fill(proto::TensorProto& message, const Tensor& values) {
  message.set_data_type(values.dtype() == kFloat32 ? float32
                        : values.dtype() == kBool  ? boolean
                                                   : int64);
  for (const std::int64_t size : values.sizes()) message.add_dims(size);
  const std::vector<std::byte> bytes = values.to_bytes();
  message.set_raw_data(bytes.data(), bytes.size());
  return message;
}

struct NodeSketch {
  proto::AttributeProto& attribute(const std::string& name,
                                   proto::AttributeProto::AttributeType type) const {
    proto::AttributeProto& added = *node.add_attribute();
    added.set_name(name);
    added.set_type(type);
    return added;
  }
  NodeSketch integer(const std::string& name, std::int64_t value) const {
    attribute(name, proto::AttributeProto::INT).set_i(value);
    return *this;
  }
  NodeSketch real(const std::string& name, float value) const {
    attribute(name, proto::AttributeProto::FLOAT).set_f(value);
    return *this;
  }

  proto::NodeProto& node;
};

/// Adds a node to a graph or a function. Its type may begin with a domain and "::".
template <typename Body>
NodeSketch add_node(Body& body, const std::string& type, const Names& inputs,
                    const Names& outputs) {
  proto::NodeProto& node = *body.add_node();
  const std::size_t colons = type.find("::");
  node.set_op_type(colons == std::string::npos ? type : type.substr(colons + 2));
  if (colons != std::string::npos) node.set_domain(type.substr(0, colons));
  for (const std::string& input : inputs) node.add_input(input);
  for (const std::string& output : outputs) node.add_output(output);
  return {node};
}

struct GraphSketch {
  explicit GraphSketch(proto::GraphProto& graph) : graph(graph) {}
  GraphSketch(const NodeSketch& owner, const std::string& name)
      : graph(*owner.attribute(name, proto::AttributeProto::GRAPH).mutable_g()) {}

  void input(const std::string& name, const Names& shape, int type = float32) const {
    declare(*graph.add_input(), name, type, shape);
  }
  void outputs(const Names& names) const {
    for (const std::string& name : names) graph.add_output()->set_name(name);
  }
  proto::TensorProto& weight(const std::string& name, const Tensor& values) const {
    graph.add_initializer()->set_name(name);
    return fill(*graph.mutable_initializer()->rbegin(), values);
  }
  NodeSketch node(const std::string& type, const Names& inputs, const Names& results) const {
    return add_node(graph, type, inputs, results);
  }

  proto::GraphProto& graph;
};

struct HeldModel {
  proto::ModelProto model;
};

struct Sketch : HeldModel, GraphSketch {
  explicit Sketch(int opset = 18) : GraphSketch(*model.mutable_graph()) {
    model.add_opset_import()->set_version(opset);
  }

  /// Of the domain "local", from "a" to "b".
  proto::FunctionProto& function(const std::string& name) {
    proto::FunctionProto& added = *model.add_functions();
    added.set_domain("local");
    added.set_name(name);
    added.add_input("a");
    added.add_output("b");
    return added;
  }
  std::string bytes() const { return model.SerializeAsString(); }
  Model load(const ModelOptions& options = {}) const {
    const std::string text = bytes();
    return Model::from_bytes(std::as_bytes(std::span(text)), options);
  }
};

/// A copy with these sizes, some of which are symbols.
inline Tensor with_sizes(const Tensor& x, const std::vector<SymInt>& sizes) {
  return zeros(sizes, x.options()).copy_(x);
}

}  // namespace tg::onnx
