// Faults that tensor libraries are known for. The expected values are PyTorch's or NumPy's.

#include <bit>
#include <cmath>

#include "support.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

/// Folding and kernels are separate code, so each case runs on buffers and on lazy constants.
struct Inputs {
  bool are_buffers = GENERATE(true, false);
  OnDevice device{GENERATE("REF", "CPU")};

  Tensor t(const Numbers& numbers, DType dtype = kFloat32) const {
    if (are_buffers) return tensor(numbers, dtype);
    Tensors parts;
    for (const double number : numbers) {
      parts.push_back(constant_pad_nd(zeros({0}, dtype), {0, 1}, number));
    }
    return cat(parts);
  }

  Tensor filled(const Sizes& sizes, double number, DType dtype = kFloat32) const {
    const Tensor constant = t({number}, dtype).expand(sizes);
    return are_buffers ? constant.contiguous().realize() : constant;
  }

  template <typename Loss>
  Tensor gradient(const Numbers& at, const Loss& loss) const {
    const Tensor x = t(at).requires_grad_();
    return grad({loss(x).sum()}, {x})[0];
  }
};

TEST_CASE_METHOD(Inputs, "NaN and infinity survive") {
  for (int position = 0; position < 3; ++position) {
    Numbers numbers{4, 1, 9};
    numbers[position] = nan;
    const auto [value, index] = t(numbers).max(0);
    check_values(value, {nan});
    CHECK(index.item<int>() == position);
  }
  for (const int n : {3, 63, 64, 65}) check_values(filled({n}, -inf).softmax(0), Numbers(n, nan));
  check_values(t({-inf, -inf, 0, 0}).softmax(0), {0, 0, 0.5, 0.5});
  check_values(t({inf, 5, -inf}).gather(0, t({1, 1}, kInt64)), {5, 5});
  check_values(t({inf, nan, 2}) * 0, {nan, nan, 0});
  check_values(t({inf, nan, 2}) * zeros({3}), {nan, nan, 0});
  check_values(gelu(t({-30, 30}), "tanh"), {0, 30});
  check_values(t({-200, 200}).tanh(), {-1, 1});
}

TEST_CASE_METHOD(Inputs, "Masks hide what they should, and no more") {
  const Tensor x = filled({1, 1, 2, 2}, 1);
  check_values(scaled_dot_product_attention(x, x, x, t({1, 1, 0, 0}, kBool).view({2, 2})),
               {1, 1, 0, 0});
  check_values(t({0, 0, nan}).masked_fill(t({0, 0, 1}, kBool), -inf).softmax(0), {0.5, 0.5, 0});
  check_values(gradient({-9, 4}, [](auto& v) { return where(v > 0, v.sqrt(), 3 * v); }),
               {nan, 0.25});
  check_values(
      gradient({-9, 4}, [](auto& v) { return where(v > 0, where(v > 0, v, 1.0).sqrt(), 3 * v); }),
      {3, 0.25});
  const auto options = nn::functional::CrossEntropyFuncOptions().label_smoothing(0.1);
  check_values(
      nn::functional::cross_entropy(filled({3, 4}, 0), t({2, -100, -100}, kInt64), options),
      {1.3862944}, 1e-6);
}

TEST_CASE_METHOD(Inputs, "Casts wrap, narrow and round") {
  const Tensor nines = t({-9, 9}, kInt64), fours = t({4, -4}, kInt64);
  check_values(nines.floor_divide(fours), {-3, -3});
  check_values(nines % fours, {3, -3});
  check_values(nines.floor_divide(4), {-3, 2});
  check_values(nines % 4, {3, 1});
  check_values(nines.div(fours, "trunc"), {-2, -2});
  check_values((t({200}, kUInt8) + 100).floor_divide(2), {22});
  check_values(t({70000, 2049}).to(kFloat16).to(kFloat32), {inf, 2048});
  check_values(t({37, 0}).to(kBool).to(kFloat32), {1, 0});
  check_values(t({1 + 3.0 / 256, 1 + 1.0 / 256}).to(kBFloat16).to(kFloat32), {1.015625, 1});
  CHECK(std::bit_cast<std::uint32_t>((t({1}) * (1 + 0x1p-23)).item<float>()) == 0x3f800001);
  check_values(where(t({1, 0}, kBool), 2.0, nan), {2, nan});
  for (const double zero : {0.0, -0.0}) {
    CHECK(std::signbit((t({3}) * zero).item<float>()) == std::signbit(zero));
    check_values(copysign(t({3}), zero), {std::signbit(zero) ? -3.0 : 3.0});
  }
}

TEST_CASE_METHOD(Inputs, "Precision is kept") {
  check_values(filled({4096}, 100, kFloat16).mean(), {100});
  const Tensor equals = filled({1 << 17}, 1, kFloat16).requires_grad_();
  CHECK(values(grad({equals.max()}, {equals})[0]) == Numbers(1 << 17, 0x1p-17));
  check_values(layer_norm(t({29999, 30001}), 2), {-0.999995, 0.999995}, 1e-6);
  check_values(t({0x1p27, 0x1p35}).sin(), {-0.76340324, -0.64443034}, 1e-6);
  check_values((t({21}) / t({7})).ceil(), {3});
  check_values((t({21}) / 7).ceil(), {3});
  const nn::BatchNorm1d norm(1);
  norm(t({1, 5}).view({2, 1}));
  check_values(norm->running_var, {1.7}, 1e-6);
}

TEST_CASE_METHOD(Inputs, "Padding and empty sums") {
  check_values(addmm(filled({1, 3}, 1), ones({1, 0}), ones({0, 3}), 5), {5, 5, 5});
  check_values(ones({1, 0}).mm(ones({0, 3})), {0, 0, 0});
  check_values(linear(ones({1, 0}), ones({3, 0}), filled({3}, 5)), {5, 5, 5});
  check_values(constant_pad_nd(t({2, 4}).reciprocal(), {1, 1}), {0, 0.5, 0.25, 0});
  check_values(constant_pad_nd(t({0}).exp(), {1, 2}).reshape({2, 2}), {0, 1, 0, 0});
  check_values(constant_pad_nd(t({1, 2, 3, 4}), {-1, 2}, -7), {2, 3, 4, -7, -7});
  check_values(gradient({1, 2, 3, 4}, [](auto& v) { return constant_pad_nd(v, {-1, 2}, -7); }),
               {0, 1, 1, 1});
  check_values(max_pool1d(t({-1, -2, -3}).view({1, 1, 3}), 2, 2, 1, 1, true), {-1, -2});
  const Tensor huge = t({1, 2, 3}, kInt8).view({3, 1}).expand({3, 1 << 30});
  check_values(huge.reshape({-1})[(std::int64_t{1} << 31) + 4], {3});
}

TEST_CASE_METHOD(Inputs, "Ties follow each operation's own convention") {
  const Numbers ties{5, 5, 1, 5};
  check_values(gradient(ties, [](auto& v) { return max_pool1d(v.view({1, 1, 4}), 4); }),
               {1, 0, 0, 0});
  check_values(gradient(ties, [](auto& v) { return std::get<0>(v.max(0)); }), {1, 0, 0, 0});
  check_values(gradient(ties, [](auto& v) { return v.amax(); }), {1. / 3, 1. / 3, 0, 1. / 3}, 1e-7);
}

TEST_CASE_METHOD(Inputs, "A write changes no earlier read") {
  for (const int n : {2, 64}) {
    const Tensor a = arange(n * n).view({n, n}).clone();
    if (are_buffers) a.realize();
    a.add_(a.t());
    Numbers expected;
    for (int i = 0; i < n * n; ++i) {
      const int mirrored = i % n * n + i / n;
      expected.push_back(i + mirrored);
    }
    check_values(a, expected);
  }
  const Tensor x = t({3, 4});
  const Tensor doubled = x * 2;
  x.slice(0, 1).fill_(0);
  check_values(x, {3, 0});
  check_values(doubled, {6, 8});
}

TEST_CASE_METHOD(Inputs, "A graph that is run again takes its new numbers") {
  for (const int k : {1, 2, 5, 7}) check_values(t({3}) * k, {3.0 * k});
  Numbers sums;
  for (const int n : {1, 2, 3}) {
    sums.push_back(t({2, 3, 7}).slice(0, 0, SymInt::variable("n", n, 1, 3)).sum().item<double>());
  }
  CHECK(sums == Numbers{2, 5, 12});
  const Tensor x = filled({256}, 1);
  CHECK(values(dropout(x, 0.5, true)) != values(dropout(x, 0.5, true)));
  Tensor total = zeros({2});
  for (int i = 0; i < 40; ++i) total = total + filled({2}, i);
  check_values(total, {780, 780});
}

TEST_CASE_METHOD(Inputs, "A replay is never stale, and its results are the caller's") {
  auto scale = jit([](const Tensor& x, int k) { return x * k; });
  for (const int k : {1, 2, 5, 7}) check_values(scale(t({3}), k), {3.0 * k});
  auto f = jit([](const Tensor& x) { return x.flip(0) + 1; });
  f(t({0, 0}));
  check_values(f(t({1, 5})) - f(t({0, 0})), {5, 1});
  check_values(f(f(t({1, 5}))), {3, 7});

  const Tensor x = filled({256}, 1);
  auto mask = jit([](const Tensor& all) { return dropout(all, 0.5, true); });
  std::vector<Numbers> masks;
  manual_seed(3);
  for (int i = 0; i < 5; ++i) masks.push_back(values(mask(x)));
  manual_seed(3);
  for (const Numbers& replayed : masks) {
    CHECK(std::ranges::count(masks, replayed) == 1);
    CHECK(replayed == values(dropout(x, 0.5, true)));
  }
}

TEST_CASE_METHOD(Inputs, "Unwritten slots of a cache, which hold NaN, stay out of attention") {
  const Tensor keys = filled({4, 2}, nan).clone(), stored = filled({4, 2}, nan).clone();
  for (int length = 1; length <= 2; ++length) {
    const SymInt n = SymInt::variable("n", length, 1, 4);
    keys[n - 1] = 0;
    stored[n - 1] = 2 * length;
    check_values(
        scaled_dot_product_attention(filled({1, 2}, 1), keys.slice(0, 0, n), stored.slice(0, 0, n)),
        {length + 1.0, length + 1.0});
  }
}

TEST_CASE_METHOD(Inputs, "A file keeps every bit, even when it is saved over its own tensors") {
  const TempFolder folder;
  const std::string path = folder.path() / "weights.safetensors";
  save_safetensors({{"w", t({8, 9})}, {"h", t({1 + 3.0 / 256, 1 + 1.0 / 256}).to(kBFloat16)}},
                   path);
  const auto loaded = load_safetensors(path);
  save_safetensors(loaded, path);
  for (const auto& tensors : {loaded, load_safetensors(path)}) {
    check_values(tensors.at("w"), {8, 9});
    check_values(tensors.at("h"), {1.015625, 1});
  }
}

}  // namespace
}  // namespace tg::test
