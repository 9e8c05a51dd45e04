// Each rule, alone, on a graph that it matches: the value must be what the interpreter gives for
// the graph as it was.
#include "graph/rewrite.hpp"

#include <bit>
#include <map>
#include <random>

#include "catch.hpp"
#include "runtime/realize.hpp"
#include "tg/runtime.hpp"

namespace {

using namespace tg;
using namespace tg::graph;

class Sketch {
 public:
  int add(Op op, const std::vector<std::int64_t>& sizes, std::vector<int> sources = {},
          DType dtype = DType::Float32) {
    FlatNode& node = graph.emplace_back(
        FlatNode{.op = std::move(op), .dtype = dtype, .sources = std::move(sources)});
    for (const std::int64_t size : sizes) node.shape.push_back({size});
    return static_cast<int>(graph.size()) - 1;
  }
  int input() { return add(op::Input{}, {6, 6}); }
  int number(float value) { return add(op::Const{std::bit_cast<std::uint32_t>(value)}, {6, 6}); }
  int alu(Alu alu, std::vector<int> sources) {
    return add(op::Elementwise{alu}, {6, 6}, std::move(sources));
  }

  FlatGraph graph;
};

/// For each rule, a graph whose last node it rewrites.
const std::map<std::string_view, void (*)(Sketch&)> examples{
    {"drop_identity_view",
     [](Sketch& s) { s.add(op::View{{{{1, 0}}, {{0, 1}}}}, {6, 6}, {s.input()}); }},
    {"view_constant", [](Sketch& s) { s.add(op::Reshape{}, {4, 9}, {s.number(-0.0F)}); }},
    {"join_reshapes",
     [](Sketch& s) { s.add(op::Reshape{}, {4, 9}, {s.add(op::Reshape{}, {2, 18}, {s.input()})}); }},
    {"join_views",
     [](Sketch& s) {
       const int flipped = s.add(op::View{{{{0, -1}, 5}, {{2, 0}, 1}}}, {3, 6}, {s.input()});
       s.add(op::View{{{{1, 0}, 1}, {{1, 2}, 1}}}, {2, 2}, {flipped});
     }},
    {"drop_factor_one", [](Sketch& s) { s.alu(Alu::Mul, {s.number(1), s.input()}); }},
    {"divide_by_root",
     [](Sketch& s) {
       // The roots are 2 and 4, so that no step rounds.
       const int is_negative =
           s.add(op::Elementwise{Alu::Lt}, {6, 6}, {s.input(), s.number(0)}, DType::Bool);
       const int root =
           s.alu(Alu::Sqrt, {s.alu(Alu::Select, {is_negative, s.number(4), s.number(16)})});
       s.alu(Alu::Mul, {s.input(), s.alu(Alu::Div, {s.number(1), root})});
     }},
    {"drop_identity_cast", [](Sketch& s) { s.alu(Alu::Cast, {s.input()}); }},
    {"cancel_negations", [](Sketch& s) { s.alu(Alu::Neg, {s.alu(Alu::Neg, {s.input()})}); }},
    {"settle_select",
     [](Sketch& s) {
       s.alu(Alu::Select, {s.add(op::Const{0}, {6, 6}, {}, DType::Bool), s.input(), s.input()});
     }},
    {"find_contraction",
     [](Sketch& s) {
       const int a = s.add(op::View{{{{0, 1, 0}, 1}, {{1, 0, 0}}}}, {6, 5, 4}, {s.input()});
       const int b = s.add(op::View{{{{0, 0, 1}, 2}, {{0, -1, 0}, 4}}}, {6, 5, 4}, {s.input()});
       s.add(op::Reduce{Fold::Sum, {1}}, {6, 4},
             {s.add(op::Elementwise{Alu::Mul}, {6, 5, 4}, {a, b})});
     }},
};

/// The bits of the last node, on random small integers, with no rule applied on the way.
std::vector<std::uint32_t> evaluate(const FlatGraph& graph, unsigned seed) {
  const auto shape_of = [](const std::vector<Extent>& extents) {
    Shape shape;
    for (const Extent& extent : extents) shape.emplace_back(extent.max);
    return shape;
  };
  std::mt19937 random(seed);
  std::vector<NodeRef> nodes;
  for (const FlatNode& flat : graph) {
    if (flat.is<op::Input>()) {
      std::vector<float> data(numel(flat.shape));
      for (float& value : data) value = static_cast<float>(random() % 41) - 20;
      nodes.push_back(
          runtime::upload(std::as_bytes(std::span(data)), flat.dtype, shape_of(flat.shape), "REF"));
      continue;
    }
    std::vector<NodeRef> sources;
    for (const int source : flat.sources) sources.push_back(nodes[source]);
    const auto node =
        std::make_shared<Node>(flat.op, flat.dtype, shape_of(flat.shape), Device("REF"), sources);
    node->reduced = shape_of(flat.reduced);
    nodes.push_back(node);
  }
  std::vector<std::uint32_t> bits(numel(graph.back().shape));
  set_fusion(false);
  runtime::download(nodes.back(), std::as_writable_bytes(std::span(bits)));
  set_fusion(true);
  return bits;
}

bool changes(const FlatGraph& before, const FlatGraph& after) {
  return before.back().op != after.back().op || before.back().sources != after.back().sources;
}

}  // namespace

TEST_CASE("every rule applies to its example, and keeps the value") {
  for (const Rule& rule : rewrite_rules()) {
    INFO(rule.name);
    REQUIRE(examples.contains(rule.name));
    Sketch sketch;
    examples.at(rule.name)(sketch);
    const FlatGraph rewritten = rewrite(sketch.graph, {&rule, 1});
    CHECK(changes(sketch.graph, rewritten));
    for (unsigned seed = 0; seed < 4; ++seed)
      CHECK(evaluate(rewritten, seed) == evaluate(sketch.graph, seed));
  }
}

TEST_CASE("what would change a NaN or a zero's sign is left alone") {
  for (const auto& [alu, number] :
       {std::pair{Alu::Mul, 0.0F}, {Alu::Add, 0.0F}, {Alu::Div, 1.0F}}) {
    Sketch sketch;
    sketch.alu(alu, {sketch.number(number), sketch.input()});
    CHECK_FALSE(changes(sketch.graph, rewrite(sketch.graph)));
  }
}

TEST_CASE("equal nodes are merged, and inputs never are") {
  Sketch sketch;
  const int x = sketch.input();
  const int y = sketch.input();
  const int first = sketch.alu(Alu::Exp, {x});
  const int other = sketch.alu(Alu::Exp, {y});
  const int sum = sketch.alu(Alu::Add, {sketch.alu(Alu::Exp, {x}), other});
  CHECK(rewrite(sketch.graph)[sum].sources == std::vector{first, other});
}
