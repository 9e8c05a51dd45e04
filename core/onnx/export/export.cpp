#include <algorithm>
#include <cctype>

#include "errors.hpp"
#include "export/translation.hpp"

namespace tg::onnx {
namespace {

using tracing::Kind;

std::vector<std::string> names_for(std::vector<std::string> given, std::size_t count,
                                   const char* role) {
  if (!given.empty() && given.size() != count) {
    refuse("there are {} {} names for {} {}s", given.size(), role, count, role);
  }
  while (given.size() < count) {
    given.push_back(count == 1 ? role : fmt::format("{}_{}", role, given.size()));
  }
  return given;
}

class Translator {
 public:
  Translator(const tracing::Graph& graph, Writer& w) : graph_(graph), w_(w) {}

  /// The inputs are the first nodes.
  void run(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
    for (const std::string& name : inputs) {
      const tracing::Node& node = graph_.nodes[terms_.size()];
      w_.add_input(terms_.emplace_back(Term{name, node.dtype, node.shape}));
    }
    while (terms_.size() < graph_.nodes.size())
      terms_.push_back(translate(graph_.nodes[terms_.size()]));
    for (std::size_t i = 0; i < outputs.size(); ++i)
      w_.add_output(whole(graph_.outputs[i]), outputs[i]);
  }

 private:
  Term whole(int node) { return w_.expand(terms_[node], graph_.nodes[node].shape); }

  bool is_zero(int position) const {
    const tracing::Node& node = graph_.nodes[position];
    return node.kind == Kind::Fill && node.dtype == kFloat32 && node.number.to<double>() == 0;
  }

  Term translate(const tracing::Node& node) {
    const std::vector<int>& sources = node.sources;
    const Shape units(node.shape.size(), 1);
    switch (node.kind) {
      case Kind::Data: return w_.data(node.data);
      case Kind::Fill: return w_.reshape(w_.number(node.number, node.dtype), units);
      case Kind::Iota: return w_.range(node.shape[0], node.dtype);
      case Kind::Elementwise: return elementwise(node);
      case Kind::Reshape:
        if (count_of(terms_[sources[0]].shape).is_same(1))
          return w_.reshape(terms_[sources[0]], units);
        return w_.reshape(whole(sources[0]), node.shape);
      case Kind::View:
        if (!node.padded) return write_view(w_, terms_[sources[0]], node.maps[0], node.shape);
        return write_view(w_, whole(sources[0]), node.maps[0], node.shape, node.number);
      case Kind::Update:
        return write_update(w_, whole(sources[0]), whole(sources[1]), node.maps[0]);
      case Kind::Reduce: return reduction(node);
      case Kind::Contract: return write_contraction(w_, node, whole(sources[0]), whole(sources[1]));
      case Kind::Gather: return gather(node);
      case Kind::Scatter:
        return w_.node("ScatterElements", {whole(sources[0]), whole(sources[1]), whole(sources[2])},
                       node.dtype, node.shape,
                       {{"axis", node.dims[0]}, {"reduction", node.op == "add" ? "add" : "none"}});
      default: refuse("it has a node that ONNX cannot hold");
    }
  }

  Term elementwise(const tracing::Node& node) {
    // Runtimes fuse a Relu into the product before it.
    if (node.op == "max" && is_zero(node.sources[1]))
      return w_.apply("Relu", {terms_[node.sources[0]]});
    std::vector<Term> operands;
    for (const int source : node.sources) operands.push_back(terms_[source]);
    return write_elementwise(w_, node, operands);
  }

  Term reduction(const tracing::Node& node) {
    const tracing::Node& source = graph_.nodes[node.sources[0]];
    if (source.kind == Kind::View) {
      if (auto pool = write_pool(w_, node, source, whole(source.sources[0]))) return *pool;
    }
    // Runtimes fold only these dtypes, and half types have to add up in float32.
    Term x = whole(node.sources[0]);
    const bool flips_top = x.dtype == kUInt64 && node.op != "sum" && node.op != "prod";
    const auto flipped = [&](const Term& bits) {
      return flips_top ? w_.apply("BitwiseXor", {bits, w_.number(INT64_MIN, kInt64)}) : bits;
    };
    if (x.dtype != kFloat64 && x.dtype != kInt32) {
      x = flipped(w_.cast(x, is_floating_point(x.dtype) ? kFloat32 : kInt64));
    }
    if (node.op.starts_with("arg")) return position_of_best(node, x);
    const std::string type =
        "Reduce" + (static_cast<char>(std::toupper(node.op[0])) + node.op.substr(1));
    const Term axes = w_.sizes({node.dims.begin(), node.dims.end()});
    return w_.cast(flipped(w_.node(type, {x, axes}, x.dtype, node.shape, {{"keepdims", 0}})),
                   node.dtype);
  }

  /// ONNX searches one axis, so the folded ones are first joined at the end.
  Term position_of_best(const tracing::Node& node, const Term& x) {
    Axes places;
    Shape moved(x.shape.size());
    std::size_t kept = 0, folded = node.shape.size();
    for (int dim = 0; dim < std::ssize(x.shape); ++dim) {
      places.push_back(std::ranges::count(node.dims, dim) != 0 ? folded++ : kept++);
      moved[places.back()] = x.shape[dim];
    }
    Shape rows = node.shape;
    rows.push_back(count_of({moved.begin() + std::ssize(node.shape), moved.end()}));
    return w_.node(node.op == "argmax" ? "ArgMax" : "ArgMin",
                   {w_.reshape(write_arranged(w_, x, places, moved), rows)}, kInt64, node.shape,
                   {{"axis", -1}, {"keepdims", 0}});
  }

  Term gather(const tracing::Node& node) {
    const int dim = node.dims[0];
    const Term source = whole(node.sources[0]), &index = terms_[node.sources[1]];
    if (!count_of(index.shape).is_same(index.shape[dim])) {
      return w_.node("GatherElements", {source, whole(node.sources[1])}, node.dtype, node.shape,
                     {{"axis", dim}});
    }
    Shape shape = node.shape;
    shape[dim] = index.shape[dim];
    return w_.node("Gather", {source, w_.reshape(index, {shape[dim]})}, node.dtype, shape,
                   {{"axis", dim}});
  }

  const tracing::Graph& graph_;
  Writer& w_;
  /// One for each node so far.
  std::vector<Term> terms_;
};

}  // namespace

void export_function(const tracing::Function& function, const std::vector<Tensor>& inputs,
                     const std::string& path, const ExportOptions& options) {
  const tracing::Graph graph = tracing::graph_of(function, inputs);
  const auto context = [&] { return fmt::format("cannot export '{}'", path); };
  in_context(context, [&] {
    if (graph.outputs.empty()) refuse("the function returns no tensor");
    const auto input_names = names_for(options.input_names, inputs.size(), "input");
    const auto output_names = names_for(options.output_names, graph.outputs.size(), "output");
    std::set<std::string> taken{""};
    for (const auto* names : {&input_names, &output_names}) {
      for (const std::string& name : *names) {
        if (!taken.insert(name).second) refuse("the name '{}' is empty or used twice", name);
      }
    }
    Writer writer(std::move(taken));
    Translator(graph, writer).run(input_names, output_names);
    writer.save(path, options.external_data);
  });
}

}  // namespace tg::onnx
