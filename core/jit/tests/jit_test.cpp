#include <future>
#include <map>
#include <random>

#include "catch.hpp"
#include "tg/tg.hpp"

namespace tg {
namespace {

using Floats = std::vector<float>;

Floats values(const Tensor& x) { return x.to_vector<float>(); }
Tensor number(double value) { return tensor(value); }

struct Checking {
  Checking() { set_jit_check(true); }
  Checking(const Checking&) = delete;
  Checking& operator=(const Checking&) = delete;
  ~Checking() { set_jit_check(false); }
};

TEST_CASE("a replay runs none of the function's code") {
  int runs = 0;
  const auto f = jit([&](const Tensor& a, const Tensor& b) {
    ++runs;
    return a * b + tensor({10.0, 20.0});
  });
  for (const float k : {1.0F, 2.0F, 3.0F}) {
    CHECK(values(f(tensor({k, 1.0F}), full({2}, k))) == Floats{k * k + 10, k + 20});
  }
  CHECK(runs == 1);
  CHECK(f.captures() == 1);
  CHECK(f.replays() == 2);
}

TEST_CASE("no argument is ever stale") {
  SECTION("numbers") {
    const auto f = jit([](const Tensor& x, auto k) { return x * k; });
    for (const int k : {1, 2, 5, 7, 2}) CHECK(f(number(3), k).item<int>() == 3 * k);
    CHECK(f.replays() == 1);
    CHECK(f(tensor(3), 0).dtype() == kInt64);
    CHECK(f(tensor(3), 0.0F).dtype() == kFloat32);
    CHECK((1 / f(number(3), 0.0)).item<float>() > 0);
    CHECK((1 / f(number(3), -0.0)).item<float>() < 0);
  }
  SECTION("tensors in containers") {
    using Named = std::map<std::string, std::vector<Tensor>>;
    const auto f = jit([](const Named& named, const std::optional<Tensor>& bias) {
      const Tensor product = named.at("x")[0] * named.at("x")[1];
      return std::pair(bias ? product + *bias : product, named.size());
    });
    for (const int k : {1, 2, 5, 7}) {
      const Named named{{"x", {number(3), number(k)}}};
      CHECK(f(named, std::optional<Tensor>()).first.item<int>() == 3 * k);
      const auto [sum, size] = f(named, std::optional(number(k)));
      CHECK(sum.item<int>() == 4 * k);
      CHECK(size == 1);
    }
    CHECK(f.captures() == 2);
  }
  SECTION("shapes, strides, dtypes, devices and aliasing") {
    const auto f = jit([](const Tensor& a, const Tensor& b) { return a - 2 * b; });
    const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
    CHECK(values(f(x, x)) == Floats{-1, -2, -3, -4});
    CHECK(values(f(x, ones({2, 2}))) == Floats{-1, 0, 1, 2});
    CHECK(values(f(x, x.t())) == Floats{-1, -4, -1, -4});
    CHECK(values(f(x, ones({1}))) == Floats{-1, 0, 1, 2});
    CHECK(f(x.to(kInt32), x.to(kInt32)).dtype() == kInt32);
    const Device other("REF::basic");
    CHECK(f(x.to(other), x.to(other)).device() == other);
    CHECK(f.replays() == 0);
  }
  SECTION("slices at any offset") {
    const auto f = jit([](const Tensor& rows) { return rows.sum(0); });
    const Tensor data = arange(12.0).reshape({4, 3});
    for (int i = 0; i < 3; ++i) {
      const auto first = static_cast<float>(6 * i + 5);
      CHECK(values(f(data.narrow(0, i, 2).narrow(1, 1, 2))) == Floats{first, first + 2});
    }
    CHECK(f.captures() == 1);
  }
}

TEST_CASE("results belong to the caller") {
  const auto flip = [](const Tensor& x) { return x.index_select(0, tensor({1, 0})) + 1; };
  const auto f = jit(flip);
  f(zeros({2}));
  CHECK(values(f(tensor({1.0, 5.0})) - f(tensor({0.0, 0.0}))) == Floats{5, 1});
  CHECK(values(f(f(tensor({1.0, 5.0})))) == Floats{3, 7});

  const auto constant = jit([] { return tensor({1.0, 2.0}); });
  for (int i = 0; i < 3; ++i) CHECK(values(constant().add_(1)) == Floats{2, 3});
}

TEST_CASE("results alias what they would without jit") {
  const auto f = jit([](const Tensor& x) {
    const Tensor y = x + x;
    return std::tuple(x, x[1], x.clone(), y, y[0], Tensor());
  });
  for (const float k : {1.0F, 2.0F}) {
    const Tensor x = tensor({k, k});
    const auto [same, view, copy, y, y_view, none] = f(x);
    CHECK(same.is_same(x));
    CHECK(!none.defined());
    view.fill_(9);
    y_view.fill_(8);
    CHECK(values(x) == Floats{k, 9});
    CHECK(values(copy) == Floats{k, k});
    CHECK(values(y) == Floats{8, 2 * k});
  }
  CHECK(f.replays() == 1);
}

TEST_CASE("captured tensors are rebound on each call") {
  const Tensor weight = ones({2});
  const Tensor twin = weight.clone();
  const Tensor total = zeros({2});
  const auto f = jit([&](const Tensor& x) { total.add_(x * weight + twin); });
  f(weight);
  const Tensor earlier = total * 1;
  f(tensor({2.0, 3.0}));
  weight.fill_(10);
  f(tensor({2.0, 3.0}));
  CHECK(values(total) == Floats{26, 37});
  CHECK(values(earlier) == Floats{2, 2});
  CHECK(f.captures() == 1);
}

TEST_CASE("a captured tensor that is replaced is captured again") {
  Tensor weight = number(2);
  const auto f = jit([&](const Tensor& x) { return x * weight; });
  CHECK(f(number(3)).item<int>() == 6);
  weight = number(4);
  CHECK(f(number(3)).item<int>() == 12);
  const Tensor old_storage = weight.detach();
  weight.set_data(number(5));
  CHECK(f(number(3)).item<int>() == 15);
}

TEST_CASE("writes reach the arguments") {
  const auto exchange = jit([](const Tensor& a, const Tensor& b) {
    const Tensor old = a.clone();
    a.copy_(b);
    b.copy_(old);
  });
  const Tensor x = tensor({1.0, 2.0, 3.0});
  exchange(x[0], x[1]);
  exchange(x[1], x[2]);
  CHECK(values(x) == Floats{2, 3, 1});
  const Tensor y = zeros({3});
  for (int i = 0; i < 3; ++i) exchange(x, y);
  CHECK(values(x) == Floats{0, 0, 0});
  CHECK(values(y) == Floats{2, 3, 1});
  CHECK(exchange.captures() == 2);
}

TEST_CASE("a write to a part of the state does not copy the rest") {
  const Tensor state = zeros({1 << 16}).realize();
  const auto f = jit([&] { state[7] = 4; });
  f();
  trim();
  const Statistics before = statistics();
  for (int i = 0; i < 3; ++i) f();
  CHECK(statistics().peak_bytes < before.bytes_in_use + 1024);
  CHECK(state.sum().item<float>() == 4);
}

TEST_CASE("random numbers are fresh, and those of the plain function") {
  const Generator other(5);
  const auto mask = [&](const Tensor& x) { return x * rand({256}).lt(0.5) + rand({256}, other); };
  const auto draw_five = [&](const auto& function) {
    manual_seed(7);
    other.set_offset(0);
    std::vector<Floats> masks;
    for (int i = 0; i < 5; ++i) masks.push_back(values(function(ones({256}))));
    return masks;
  };
  const auto f = jit(mask);
  const std::vector<Floats> masks = draw_five(f);
  CHECK(masks == draw_five(mask));
  CHECK(f.replays() == 4);
  for (int i = 1; i < 5; ++i) CHECK(masks[i] != masks[i - 1]);
}

TEST_CASE("symbolic sizes are inputs") {
  const Tensor x = tensor({2.0, 3.0, 7.0});
  const auto size = [](int n) { return SymInt::variable("n", n, 1, 3); };
  const auto by_number = jit([&](const SymInt& n) { return x.narrow(0, 0, n).sum(); });
  const auto by_shape = jit([](const Tensor& part) { return std::pair(part * 2, part.mean()); });
  Floats sums;
  for (const int n : {1, 2, 3}) {
    sums.push_back(by_number(size(n)).item<float>());
    const Tensor part = x.narrow(0, 0, size(n));
    const auto [twice, mean] = by_shape(part);
    CHECK(twice.sym_size(0).is_same(part.sym_size(0)));
    CHECK(twice.sum().item<float>() == 2 * sums.back());
    CHECK(mean.item<float>() == Approx(sums.back() / static_cast<float>(n)));
  }
  CHECK(sums == Floats{2, 5, 12});
  CHECK(by_number.captures() == 1);
  CHECK(by_shape.captures() == 1);
}

TEST_CASE("a decision on a symbolic size is checked on each call") {
  const auto f = jit([](const Tensor& x, const SymInt& n) { return n < 3 ? x + n : x - n; });
  Floats results;
  for (const int n : {1, 4, 2, 3}) {
    results.push_back(f(number(10), SymInt::variable("n", n, 0, 9)).item<float>());
  }
  CHECK(results == Floats{11, 6, 12, 7});
  CHECK(f.captures() == 2);
}

TEST_CASE("a cache is written at a symbolic position, and read up to it") {
  const Tensor cache = zeros({8, 2});
  const auto decode = jit([&](const Tensor& row, const SymInt& position) {
    cache[position] = row;
    return cache.narrow(0, 0, position + 1).sum(0);
  });
  for (int i = 0; i < 8; ++i) {
    const auto k = static_cast<float>(i);
    CHECK(values(decode(tensor({1.0F, k}), SymInt::variable("position", i, 0, 7))) ==
          Floats{k + 1, k * (k + 1) / 2});
  }
  CHECK(decode.captures() == 1);
}

TEST_CASE("what a replay cannot repeat is an error, which changes nothing") {
  const Tensor state = number(1);
  const auto refused = [&](const auto& action, const std::string& cause) {
    CHECK_THROWS_WITH(jit([&] {
                        state.add_(1);
                        return action();
                      })(),
                      ContainsSubstring(cause));
    CHECK(state.item<int>() == 1);
  };
  refused([&] { return state.item<float>(); }, "host read");
  refused([&] { return state.to_vector<float>(); }, "host read");
  refused([] { synchronize(); }, "host read");
  refused([] { manual_seed(1); }, "cannot repeat");
  refused([] { return rand({2}, Generator(1)); }, "cannot repeat");
  refused([&] { state.set_data(number(5)); }, "cannot repeat");

  const Tensor weight = number(2).requires_grad_();
  refused([&] { return weight * 2; }, "a result requires a gradient");
  CHECK_THROWS_WITH(jit([](const Tensor&) {})(weight * 2), ContainsSubstring("has a history"));

  const auto add = jit([&](const Tensor& x) { state.add_(x); });
  CHECK_THROWS_WITH(add(state), ContainsSubstring("shares its storage"));
  add(state.clone());
  CHECK(state.item<int>() == 2);
}

TEST_CASE("a function that cannot be replayed still gives the right values") {
  SECTION("state that is made on the first call") {
    Tensor total;
    const auto f = jit([&](const Tensor& x) {
      if (!total.defined()) total = zeros_like(x);
      return total.add_(x);
    });
    for (int i = 1; i <= 4; ++i) CHECK(f(number(2)).is_alias_of(total));
    CHECK(total.item<int>() == 8);
    CHECK(f.replays() == 2);
  }
  SECTION("a handle that is assigned on every call, with a warning") {
    std::string warnings;
    set_log_callback([&](int /*level*/, std::string_view text) { warnings += text; });
    Tensor total = number(0);
    const auto f = jit([&](const Tensor& x) { total = total + x; });
    for (int i = 1; i <= 20; ++i) f(number(i));
    set_log_callback({});
    CHECK(total.item<int>() == 210);
    CHECK_THAT(warnings, ContainsSubstring("leaves a new tensor in a host variable"));
  }
  SECTION("work on two devices") {
    const auto f = jit([](const Tensor& x) { return (x + x).to("REF") + 1; });
    for (const int k : {1, 2, 3}) CHECK(f(number(k)).item<int>() == 2 * k + 1);
  }
}

TEST_CASE("the checking mode finds each kind of host variable") {
  const Checking checking;
  double scale = 2.5;
  float datum = 1;
  bool negate = false;
  int count = 0;
  const std::array weights{number(1), number(2)};
  std::size_t choice = 0;
  const auto f = jit([&](const Tensor& x) {
    const Tensor y = x * scale * tensor(Floats{datum}) * weights[choice] + rand({1}).floor();
    return std::pair(negate ? -y : y, count);
  });
  for (const int k : {2, 4}) CHECK(f(number(k)).first.item<double>() == 2.5 * k);
  const auto stale = [&](auto& variable, auto value, const std::string& cause) {
    const auto old = std::exchange(variable, value);
    CHECK_THROWS_WITH(f(number(1)), ContainsSubstring(cause));
    variable = old;
  };
  stale(scale, 3.5, "another number");
  stale(datum, 2.0F, "other host data");
  stale(negate, true, "other operations");
  stale(count, 1, "returns something else");
  stale(choice, 1U, "other tensors");
}

TEST_CASE("gradients accumulate as without jit") {
  const Tensor weight = tensor({1.0, 2.0}).requires_grad_();
  const auto f = jit([&](const Tensor& x) { (weight * x).sum().backward(); });
  for (int i = 1; i <= 4; ++i) {
    const Tensor x = full({2}, 1.0 * i).requires_grad_();
    f(x);
    CHECK(values(x.grad()) == Floats{1, 2});
  }
  CHECK(values(weight.grad()) == Floats{10, 10});
  weight.mutable_grad() = Tensor();
  f(ones({2}).requires_grad_());
  CHECK(values(weight.grad()) == Floats{1, 1});
  CHECK(f.replays() >= 2);

  weight.requires_grad_(false);
  f(ones({2}).requires_grad_());
  CHECK(values(weight.grad()) == Floats{1, 1});
}

/// The losses of a few steps with a falling learning rate, and then the outputs in eval mode.
template <typename Wrap>
Floats train(const Wrap& wrap) {
  manual_seed(3);
  nn::Sequential net(nn::Conv2d(1, 2, 3), nn::BatchNorm2d(2), nn::ReLU(), nn::Flatten(),
                     nn::Linear(8, 3));
  optim::SGD optimizer(net->parameters(), optim::SGDOptions(0.1).momentum(0.9));
  const Tensor images = randn({16, 1, 4, 4});
  const Tensor labels = randint(3, {16});
  const auto step = wrap([&] {
    const Tensor batch = randint(16, {8});
    optimizer.zero_grad();
    Tensor loss = nn::functional::cross_entropy(net(images[batch]), labels[batch]);
    loss.backward();
    optimizer.step();
    return loss;
  });
  const auto predict = wrap([&] {
    const NoGradGuard no_grad;
    return net(images)[0];
  });
  Floats results;
  for (int i = 1; i <= 6; ++i) {
    optimizer.set_lr(0.1 / i);
    results.push_back(step().template item<float>());
    net->train(i % 2 == 0);
    for (const float output : values(predict())) results.push_back(output);
    net->train();
  }
  if constexpr (requires { step.replays(); }) {
    CHECK(step.captures() <= 2);
    CHECK(predict.captures() == 2);
  }
  return results;
}

TEST_CASE("a whole training step replays") {
  const Floats plain = train([](auto function) { return function; });
  const auto wrap = [](auto function) { return jit(function); };
  CHECK(tensor(train(wrap)).allclose(tensor(plain), 1e-4, 1e-5));
  const Checking checking;
  CHECK(tensor(train(wrap)).allclose(tensor(plain), 1e-4, 1e-5));
}

TEST_CASE("Adam's steps under jit are PyTorch's") {
  const Tensor x = tensor({1.0, -2.0}).requires_grad_();
  optim::Adam optimizer({x}, 0.1);
  const auto step = jit([&] {
    optimizer.zero_grad();
    x.square().sum().backward();
    optimizer.step();
  });
  for (int i = 0; i < 5; ++i) step();
  CHECK(x.allclose(tensor({0.5079637, -1.5029558}), 1e-5));
  CHECK(step.replays() >= 3);
}

/// A 2 by 2 view of a 4 by 4 tensor, or else a tensor of its own.
Tensor random_part(const Tensor& whole, std::mt19937& random) {
  const auto below = [&](unsigned count) { return static_cast<int>(random() % count); };
  Tensor corner = whole.narrow(0, below(3), 2).narrow(1, below(3), 2);
  switch (below(5)) {
    case 0: return corner.t();
    case 1: return whole[below(4)].view({2, 2});
    case 2: return corner.clone();
    default: return corner;
  }
}

/// All that a few calls of a random function return and leave behind.
template <typename Wrap>
std::vector<Floats> run_random_program(unsigned seed, const Wrap& wrap) {
  const Tensor state = arange(16).reshape({4, 4}).clone();
  const auto f = wrap([&](std::vector<Tensor> pool) {
    std::mt19937 random(seed);
    pool.push_back(random_part(state, random));
    pool.push_back(random_part(state, random));
    for (int i = 0; i < 6; ++i) {
      const Tensor a = pool[random() % pool.size()];
      const Tensor b = pool[random() % pool.size()];
      switch (random() % 8) {
        case 0: a.add_(b); break;
        case 1: a.copy_(b); break;
        case 2: a[1].fill_(i); break;
        case 3: pool.push_back(a.t()); break;
        case 4: pool.push_back(a.clone()); break;
        case 5: pool.push_back(a.maximum(b).realize()); break;
        case 6: pool.push_back(a - tensor({{1, 2}, {3, 4}})); break;
        default: pool.push_back(a - b.sum(0));
      }
    }
    return std::vector(pool.end() - 3, pool.end());
  });
  std::mt19937 random(seed + 1000);
  const std::array given{-arange(16).reshape({4, 4}), full({4, 4}, 7)};
  std::vector<Tensor> kept{state, given[0], given[1]};
  for (int call = 0; call < 6; ++call) {
    const Tensor first = random_part(given[0], random);
    const std::vector<Tensor> results = f(std::vector{first, random_part(given[call % 2], random)});
    results[call % 3].add_(1);
    kept.insert(kept.end(), results.begin(), results.end());
  }
  std::vector<Floats> all;
  for (const Tensor& x : kept) all.push_back(values(x));
  return all;
}

TEST_CASE("random functions of views and writes do the same under jit") {
  const Device usual = default_device();
  set_default_device("REF");
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    CHECK(run_random_program(seed, [](auto function) { return jit(function); }) ==
          run_random_program(seed, [](auto function) { return function; }));
  }
  set_default_device(usual);
}

TEST_CASE("empty tensors pass through") {
  const Tensor none = zeros({0, 3});
  const auto f = jit([&](const Tensor& x) { return std::pair(x + none, (x * 2).sum(0) + 1); });
  for (int i = 0; i < 2; ++i) {
    const auto [empty, sums] = f(ones({0, 3}));
    CHECK(empty.sizes() == std::vector<std::int64_t>{0, 3});
    CHECK(values(sums) == Floats{1, 1, 1});
  }
}

TEST_CASE("an index out of range in a replay is an error at the next read") {
  const auto f = jit([](const Tensor& index) { return tensor({5, 6}).gather(0, index); });
  CHECK(f(tensor({1})).item<int>() == 6);
  CHECK_THROWS_WITH(f(tensor({2})).item<int>(), ContainsSubstring("out of range"));
  CHECK(f(tensor({0})).item<int>() == 5);
}

TEST_CASE("jit nests") {
  const auto twice = jit([](const Tensor& x) { return x + x; });
  const auto outer = jit([&](const Tensor& x) { return twice(twice(x)); });
  for (const int k : {1, 2}) CHECK(outer(twice(number(k))).item<int>() == 8 * k);
}

TEST_CASE("running out of memory in a replay loses no state") {
  const Tensor state = ones({1000}).realize();
  const auto f = jit([&] { return state.add_(1) * 2; });
  f();
  set_memory_limit(state.device(), statistics(state.device()).bytes_in_use);
  CHECK_THROWS_AS(f(), OutOfMemory);
  set_memory_limit(state.device(), 0);
  CHECK(values(f()) == Floats(1000, 6));
}

TEST_CASE("threads share a function") {
  const Tensor weight = full({4}, 3.0);
  const auto f = jit([&](const Tensor& x) { return (x * weight).sum(); });
  const auto work = [&](int k) {
    int total = 0;
    for (int i = 0; i < 50; ++i) total += f(full({4}, 1.0 * k)).item<int>();
    return total;
  };
  std::vector<std::future<int>> totals;
  for (int k = 1; k <= 4; ++k) totals.push_back(std::async(std::launch::async, work, k));
  for (int k = 1; k <= 4; ++k) CHECK(totals[k - 1].get() == 600 * k);
}

TEST_CASE("a thread that reads state sees whole versions while another replays") {
  const Tensor state = zeros({64}).realize();
  const auto f = jit([&](const Tensor& count) { state.narrow(0, 0, 32).fill_(count); });
  f(number(1));
  auto writer = std::async(std::launch::async, [&] {
    for (int i = 2; i <= 3000; ++i) f(number(i));
  });
  bool stable = true;
  while (writer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    const Tensor version = state.clone();
    const Floats first = values(version);
    stable = stable && first[0] == first[31] && values(version) == first;
  }
  writer.get();
  CHECK(stable);
  CHECK(state.sum().item<int>() == 32 * 3000);
}

}  // namespace
}  // namespace tg
