#include <thread>

#include "sketch.hpp"
#include "tg/operators.hpp"

namespace tg::onnx {
namespace {

/// Attention over tokens, with the shape arithmetic that exporters write.
struct Encoder : Sketch {
  Encoder() {
    input("ids", {"batch", "length"}, int64);
    weight("table", table);
    weight("w", w);
    for (const int i : {0, 1}) weight("at" + std::to_string(i), tensor({i}));
    weight("heads", tensor({2, -1}));
    node("Gather", {"table", "ids"}, {"tokens"});
    node("Transpose", {"w"}, {"wt"});
    node("MatMul", {"tokens", "wt"}, {"mixed"});
    node("Shape", {"mixed"}, {"shape"});
    node("Gather", {"shape", "at0"}, {"batch"});
    node("Gather", {"shape", "at1"}, {"length"});
    node("Concat", {"batch", "length", "heads"}, {"split_shape"}).integer("axis", 0);
    node("Reshape", {"mixed", "split_shape"}, {"split"});
    node("Softmax", {"split"}, {"shares"}).integer("axis", 1);
    node("Reshape", {"shares", "shape"}, {"y"});
    outputs({"y"});
  }

  /// The same, in plain loops.
  test::Numbers expected(const Sizes& ids, std::int64_t length) const {
    const test::Numbers rows = test::values(table), weights = test::values(w);
    test::Numbers y(4 * ids.size()), totals(4 * ids.size() / length);
    for (std::size_t i = 0; i < y.size(); ++i) {
      for (int k = 0; k < 4; ++k) y[i] += rows[4 * ids[i / 4] + k] * weights[4 * (i % 4) + k];
      y[i] = std::exp(y[i]);
      totals[4 * (i / 4 / length) + i % 4] += y[i];
    }
    for (std::size_t i = 0; i < y.size(); ++i) y[i] /= totals[4 * (i / 4 / length) + i % 4];
    return y;
  }

  Tensor table = randn({7, 4}, Generator(1)), w = randn({4, 4}, Generator(2));
};

Sizes some_ids(std::int64_t count) {
  Sizes ids;
  for (std::int64_t i = 0; i < count; ++i) ids.push_back((i * i + count) % 7);
  return ids;
}

Tensor as_batch(const Sizes& ids, std::int64_t length) {
  return from_bytes(std::as_bytes(std::span(ids)), {std::ssize(ids) / length, length}, kInt64);
}

/// Doubles x in each round, and collects it. It goes on while x < 100, or for `trips` rounds.
void add_doubling_loop(const Sketch& s, const std::string& trips, const std::string& condition) {
  s.input("x", {});
  s.weight("limit", tensor(100.F));
  const GraphSketch body(s.node("Loop", {trips, condition, "x"}, {"last", "all"}), "body");
  body.input("round", {}, int64);
  body.input("going", {}, boolean);
  body.input("state", {});
  body.node("Add", {"state", "state"}, {"next"});
  body.node("Less", {"next", "limit"}, {"goes_on"});
  body.outputs({"goes_on", "next", "state"});
  s.outputs({"last", "all"});
}

}  // namespace

TEST_CASE("a second run replays, and builds no graph") {
  const Encoder encoder;
  const Model model = encoder.load();
  int captures = 0;
  set_log_callback(
      [&](int /*level*/, std::string_view text) { captures += text.starts_with("jit:") ? 1 : 0; });
  set_debug(1);
  model({as_batch(some_ids(6), 3)});
  const Statistics before = statistics();
  const Sizes ids{6, 5, 4, 3, 2, 1};
  check_values(model({as_batch(ids, 3)})[0], encoder.expected(ids, 3), 1e-5);
  set_debug(0);
  set_log_callback({});
  CHECK(captures == 1);
  CHECK(statistics().plans_made == before.plans_made);
}

TEST_CASE("a varying batch and length cause a bounded number of compiles") {
  const Encoder encoder;
  const Model model = encoder.load();
  const auto run = [&](std::int64_t batch, std::int64_t length) {
    CAPTURE(batch, length);
    const Sizes ids = some_ids(batch * length);
    const Tensor y = model({as_batch(ids, length)})[0];
    CHECK(y.sym_sizes()[1].is_same(length));
    check_values(y, encoder.expected(ids, length), 1e-5);
  };
  run(1, 2);
  for (const int batch : {1, 5}) {
    for (const int length : {17, 33}) run(batch, length);
  }
  const std::int64_t plans = statistics().plans_made;
  for (const int batch : {1, 5, 6, 7, 8}) {
    for (int length = 17; length <= 64; ++length) run(batch, length);
  }
  CHECK(statistics().plans_made == plans);
}

TEST_CASE("threads share a model and its weights") {
  const Encoder encoder;
  const Model model = encoder.load();
  std::vector<std::vector<test::Numbers>> results(4);
  std::vector<std::thread> threads;
  for (auto& own : results) {
    threads.emplace_back([&own, model] {
      for (int length = 5; length <= 16; ++length) {
        own.push_back(test::values(model({as_batch(some_ids(length), length)})[0]));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const auto& own : results) {
    for (int length = 5; length <= 16; ++length) {
      test::check_close(own[length - 5], encoder.expected(some_ids(length), length), 1e-5);
    }
  }
}

TEST_CASE("a model can be traced by jit, with symbolic sizes too") {
  const Encoder encoder;
  const Model model = encoder.load();
  const auto traced = jit([&](const Tensor& ids) { return model({ids})[0]; });
  for (const int length : {3, 4, 5}) {
    const Sizes ids = some_ids(2 * length);
    const Tensor given =
        with_sizes(as_batch(ids, length), {2, SymInt::variable("n", length, 2, 9)});
    check_values(traced(given), encoder.expected(ids, length), 1e-5);
  }
  CHECK(traced.captures() == 1);
}

TEST_CASE("constants are folded once, and the rest fuses") {
  const Sketch s;
  s.input("x", {"1", "40"});
  s.weight("w", full({40, 40}, 0.5));
  s.node("MatMul", {"w", "w"}, {"squared"});
  s.node("MatMul", {"x", "squared"}, {"product"});
  s.node("Sqrt", {"product"}, {"root"});
  s.node("Relu", {"root"}, {"y"});
  s.outputs({"y"});
  const Model model = s.load();
  const Tensor x = ones({1, 40}).realize();
  const std::int64_t launches = statistics().kernels_launched;
  check_values(model({x})[0], test::Numbers(40, 20), 1e-6);
  CHECK(statistics().kernels_launched == launches + 1);
}

TEST_CASE("a write to an output changes nothing else") {
  const Sketch s;
  s.input("x", {"2"});
  s.weight("w", tensor({1.F, 2.F}));
  s.node("Identity", {"x"}, {"y"});
  s.outputs({"w", "y"});
  const Model model = s.load();
  const Tensor x = tensor({3.F, 4.F});
  for (int round = 0; round < 3; ++round) {
    const Tensors outputs = model({x});
    check_values(cat(outputs), {1, 2, 3, 4});
    for (const Tensor& output : outputs) output[0] += 10;
  }
}

TEST_CASE("an imported model can be fine-tuned") {
  const Sketch s;
  s.input("x", {"batch", "1"});
  s.weight("fc.weight", tensor({{-1.F}}));
  for (const char* name : {"gain", "variance"}) s.weight(name, ones({1}));
  for (const char* name : {"shift", "mean"}) s.weight(name, zeros({1}));
  s.node("Neg", {"fc.weight"}, {"negated"});
  s.node("MatMul", {"x", "negated"}, {"product"});
  s.node("BatchNormalization", {"product", "gain", "shift", "mean", "variance"}, {"y"})
      .real("epsilon", 0);
  s.outputs({"y"});
  const Model model = s.load({.trainable = true});
  const nn::StateDict state = model.state_dict();
  REQUIRE(state.size() == 3);
  CHECK(!state.contains("variance"));

  const Tensor x = tensor({{1.F}, {2.F}}), target = tensor({{3.F}, {5.F}});
  const auto predict = [&] {
    const NoGradGuard no_grad;
    return model({x})[0];
  };
  check_values(predict(), {1, 2});
  model({x})[0].sum().backward();
  check_values(cat({model.parameters()[0].grad()[0], model.parameters()[2].grad()}), {-3, 2});
  optim::Adam optimizer(model.parameters(), 0.1);
  const auto step = jit([&] {
    optimizer.zero_grad();
    mse_loss(model({x})[0], target).backward();
    optimizer.step();
  });
  for (int i = 0; i < 1000; ++i) step();
  check_values(predict(), {3, 5}, 1e-2);
  model.load_state_dict({{"gain", zeros({1})}, {"shift", full({1}, 7.0)}}, false);
  check_values(predict(), {7, 7});
}

TEST_CASE("unknown nodes resolve through the registry, and export as their definitions") {
  const auto scaled = [](double sign) {
    return [sign](const OperatorCall& call) {
      return Tensors{call.inputs[0] * (sign * call.attribute("by", 1.0))};
    };
  };
  register_operator({.name = "Scale", .definition = scaled(1)});
  register_operator({.name = "vendor::Scale", .definition = scaled(-1)});
  const Sketch s;
  s.input("x", {"1"});
  s.node("vendor::Scale", {"x"}, {"by_domain"}).real("by", 2);
  s.node("other::Scale", {"x"}, {"by_type"}).integer("by", 3);
  s.node("Scale", {"x"}, {"by_default"});
  s.outputs({"by_domain", "by_type", "by_default"});
  const Model model = s.load();
  check_values(cat(model({tensor({5.F})})), {-10, 15, 5});
  const Folder folder;
  export_function(model, {zeros({1})}, folder / "m.onnx");
  for (const char* name : {"Scale", "vendor::Scale"}) unregister_operator(name);
  check_values(cat(Model(folder / "m.onnx")({tensor({5.F})})), {-10, 15, 5});
}

TEST_CASE("If follows its data on every run") {
  const Sketch s;
  s.input("x", {});
  s.weight("zero", tensor(0.F));
  s.node("Less", {"x", "zero"}, {"is_negative"});
  const NodeSketch choice = s.node("If", {"is_negative"}, {"y"});
  for (const auto& [name, type] :
       {std::pair{"then_branch", "Neg"}, std::pair{"else_branch", "Sqrt"}}) {
    const GraphSketch branch(choice, name);
    branch.node(type, {"x"}, {"result"});
    branch.outputs({"result"});
  }
  s.outputs({"y"});
  const Model model = s.load();
  for (const auto& [x, y] : {std::pair{-2.F, 2.0}, {9.F, 3.0}, {-5.F, 5.0}})
    check_values(model({tensor(x)})[0], {y});
  CHECK_THROWS_WITH(jit([&](const Tensor& x) { return model({x}); })(tensor(1.F)),
                    ContainsSubstring("host read"));
}

TEST_CASE("Loop runs by its condition or its count") {
  const Sketch s;
  s.input("go", {}, boolean);
  SECTION("a condition") {
    add_doubling_loop(s, "", "go");
    const Model model = s.load({.max_loop_iterations = 50});
    check_values(model({tensor(true), tensor(20.F)})[1], {20, 40, 80});
    check_values(model({tensor(true), tensor(60.F)})[0], {120});
    CHECK(model({tensor(false), tensor(1.F)})[1].sizes() == Sizes{0});
    CHECK_THROWS_WITH(model({tensor(true), tensor(0.F)}),
                      ContainsSubstring("max_loop_iterations, which is 50"));
  }
  SECTION("a count") {
    const int trips = GENERATE(3, 70);
    s.weight("trips", tensor(trips));
    add_doubling_loop(s, "trips", "");
    const Tensors outputs = s.load()({tensor(false), tensor(1.F)});
    check_values(outputs[0], {std::ldexp(1, trips)});
    CHECK(outputs[1].sizes() == Sizes{trips});
  }
}

TEST_CASE("shape arithmetic on the host gives what a kernel gives") {
  const std::string type = GENERATE("Add", "Mul", "Div", "Mod", "Max", "LessOrEqual");
  const Tensor a = tensor(Sizes{-9, 9, 7, type == "Div" ? 0 : INT64_MAX}), b = tensor({4, 4, 7, 2});
  const Sketch s;
  s.input("x", {"4"}, int64);
  s.weight("a", a);
  s.weight("b", b);
  s.node(type, {"a", "b"}, {"folded"});
  s.node(type, {"x", "b"}, {"computed"});
  s.outputs({"folded", "computed"});
  const Tensors outputs = s.load()({a});
  CHECK(outputs[0].dtype() == outputs[1].dtype());
  CHECK(outputs[0].to_vector<std::int64_t>() == outputs[1].to_vector<std::int64_t>());
  if (type == "Div") check_values(outputs[0], {-2, 2, 1, 0});
}

}  // namespace tg::onnx
