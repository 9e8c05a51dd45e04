// Attention with a running softmax, against the plain formula in doubles on the host.
#include <cmath>
#include <random>

#include "catch.hpp"
#include "tg/tg.hpp"

namespace {

struct Heads {
  std::int64_t count, queries, keys, depth, features;
};

class Attending {
 public:
  /// The numbers are multiples of 1/8, which every float type holds.
  explicit Attending(const Heads& heads) : heads(heads), bias(heads.queries * heads.keys) {
    std::mt19937 random(static_cast<unsigned>(heads.keys));
    const auto numbers = [&](std::int64_t count) {
      std::vector<float> values(count);
      for (float& value : values) value = static_cast<float>(random() % 33) / 8 - 2;
      return values;
    };
    query = numbers(heads.count * heads.queries * heads.depth);
    key = numbers(heads.count * heads.keys * heads.depth);
    value = numbers(heads.count * heads.keys * heads.features);
  }

  void hide_future() {
    for (std::int64_t i = 0; i < std::ssize(bias); ++i) {
      if (i % heads.keys > i / heads.keys) bias[i] = -INFINITY;
    }
  }

  using Function = std::function<tg::Tensor(const tg::Tensor&, const tg::Tensor&, const tg::Tensor&,
                                            const tg::Tensor& bias)>;

  /// Returns the number of kernels. A row that is all hidden should give `hidden`.
  std::int64_t check(const char* device, tg::DType dtype, const Function& attend,
                     double hidden = 0) const {
    INFO(device << ", " << tg::to_string(dtype) << ", " << heads.keys << " keys");
    const auto tensor = [&](const std::vector<float>& data,
                            const std::vector<std::int64_t>& shape) {
      return tg::from_bytes(std::as_bytes(std::span(data)), shape, tg::Device(device))
          .to(dtype)
          .realize();
    };
    const tg::Tensor result = attend(tensor(query, {heads.count, heads.queries, heads.depth}),
                                     tensor(key, {heads.count, heads.keys, heads.depth}),
                                     tensor(value, {heads.count, heads.keys, heads.features}),
                                     tensor(bias, {heads.queries, heads.keys}));
    const std::int64_t before = tg::statistics(device).kernels_launched;
    result.realize();
    const std::int64_t kernels = tg::statistics(device).kernels_launched - before;
    const std::vector<float> actual = result.to_vector<float>();
    // A weight and the result are each rounded once, and no value is above 2.
    const double tolerance = dtype == tg::kFloat16    ? 0x1p-9
                             : dtype == tg::kBFloat16 ? 0x1p-6
                                                      : 1e-5;
    for (std::int64_t row = 0; row < heads.count * heads.queries; ++row) {
      const std::vector<double> expected = on_host(row, hidden);
      for (std::int64_t i = 0; i < heads.features; ++i) {
        const double got = actual[row * heads.features + i];
        if (std::isnan(expected[i]) ? std::isnan(got) : std::abs(got - expected[i]) <= tolerance)
          continue;
        FAIL("row " << row << ", feature " << i << " is " << got << ", not " << expected[i]);
      }
    }
    return kernels;
  }

  Heads heads;
  std::vector<float> query, key, value, bias;

 private:
  std::vector<double> on_host(std::int64_t row, double hidden) const {
    const std::int64_t first = row / heads.queries * heads.keys;
    std::vector<double> scores(heads.keys);
    for (std::int64_t j = 0; j < heads.keys; ++j) {
      for (std::int64_t i = 0; i < heads.depth; ++i)
        scores[j] += query[row * heads.depth + i] * key[(first + j) * heads.depth + i];
      scores[j] = scores[j] / std::sqrt(heads.depth) + bias[row % heads.queries * heads.keys + j];
    }
    std::vector<double> sums(heads.features);
    if (std::ranges::count(scores, -INFINITY) == heads.keys) {
      std::ranges::fill(sums, hidden);
      return sums;
    }
    const double peak = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - peak);
    for (std::int64_t j = 0; j < heads.keys; ++j) {
      for (std::int64_t i = 0; i < heads.features; ++i)
        sums[i] += scores[j] / total * value[(first + j) * heads.features + i];
    }
    return sums;
  }
};

tg::Tensor with_bias(const tg::Tensor& q, const tg::Tensor& k, const tg::Tensor& v,
                     const tg::Tensor& bias) {
  return tg::scaled_dot_product_attention(q, k, v, bias);
}

tg::Tensor spelled_out(const tg::Tensor& q, const tg::Tensor& k, const tg::Tensor& v,
                       const tg::Tensor& bias) {
  return (q.matmul(k.transpose(1, 2)) / std::sqrt(q.size(2)) + bias).softmax(-1).matmul(v);
}

constexpr std::array attention_poses{"REF::h100", "REF::h100,cores=1,shared=49152",
                                     "REF::groups,v16",
                                     "REF::groups,scalar,subgroup=0,nomath,loops=65535,bindings=8"};

}  // namespace

TEST_CASE("attention of any size is one kernel, causal or not") {
  for (const Heads& heads :
       {Heads{2, 64, 128, 16, 16}, {3, 37, 75, 13, 7}, {1, 5, 3, 2, 40}, {1, 70, 33, 24, 20}}) {
    for (const bool is_causal : {false, true}) {
      Attending problem(heads);
      if (is_causal) problem.hide_future();
      const auto attend = [&](const auto& q, const auto& k, const auto& v, const auto&) {
        return tg::scaled_dot_product_attention(q, k, v, {}, 0, is_causal);
      };
      for (const char* device : attention_poses) {
        CHECK(problem.check(device, tg::kFloat32, attend) == 1);
        CHECK(problem.check(device, is_causal ? tg::kFloat16 : tg::kBFloat16, attend) == 1);
      }
    }
  }
}

TEST_CASE("a running softmax keeps hidden rows, NaN and steep scores right") {
  constexpr std::int64_t keys = 150;
  Attending problem({2, 9, keys, 8, 8});
  const auto row = [&](int number) { return std::span(problem.bias).subspan(number * keys, keys); };
  std::ranges::fill(row(0), -INFINITY);
  std::ranges::fill(row(1).first(140), -INFINITY);
  std::ranges::fill(row(2).last(149), -INFINITY);
  row(3)[70] = NAN;
  row(4)[3] = INFINITY;
  // The peak rises with each block, and would overflow or vanish unless it were subtracted.
  for (int key = 0; key < keys; ++key) row(5)[key] = static_cast<float>(key - 200);
  row(6)[149] = 128;
  problem.query[(9 + 7) * 8] = NAN;
  problem.value[(keys + 100) * 8 + 5] = NAN;
  // In the second head, that NaN would reach the hidden row too.
  Attending first_head = problem;
  first_head.heads.count = 1;
  first_head.query.resize(9 * 8);
  first_head.key.resize(keys * 8);
  first_head.value.resize(keys * 8);
  for (const char* device : attention_poses) {
    CHECK(first_head.check(device, tg::kFloat32, with_bias) == 1);
    CHECK(first_head.check(device, tg::kFloat16, with_bias) == 1);
    CHECK(problem.check(device, tg::kFloat32, spelled_out, NAN) == 1);
  }
}

TEST_CASE("attention takes a mask of booleans") {
  Attending problem({2, 12, 70, 8, 8});
  for (std::size_t i = 0; i < problem.bias.size(); ++i) {
    if (i * i % 7 < 2 || i / 70 == 3) problem.bias[i] = -INFINITY;
  }
  const auto attend = [](const auto& q, const auto& k, const auto& v, const tg::Tensor& bias) {
    return tg::scaled_dot_product_attention(q, k, v, (bias == 0).realize());
  };
  for (const char* device : attention_poses)
    CHECK(problem.check(device, tg::kFloat32, attend) == 1);
}

TEST_CASE("attention that does not fit a Target runs stage by stage") {
  const Attending problem({2, 16, 200, 32, 32});
  for (const char* device :
       {"REF::groups,shared=512", "REF::groups,loops=300", "REF::groups,bindings=4"})
    CHECK(problem.check(device, tg::kFloat32, with_bias) > 1);
}

TEST_CASE("weights that another result needs are stored") {
  const Attending problem({1, 8, 40, 8, 8});
  const auto attend = [](const auto& q, const auto& k, const auto& v, const tg::Tensor&) {
    const tg::Tensor weights = (q.matmul(k.transpose(1, 2)) / std::sqrt(8)).softmax(-1);
    return weights.matmul(v) + (weights.amax(-1, true) > 1);
  };
  CHECK(problem.check("REF::h100", tg::kFloat32, attend) > 1);
}

TEST_CASE("heads that are interleaved, and that share their keys, are one kernel") {
  Attending problem({4, 20, 24, 8, 8});
  for (std::vector<float>* data : {&problem.key, &problem.value}) {
    for (const int head : {1, 3})
      std::copy_n(data->begin() + (head - 1) * 24 * 8, 24 * 8, data->begin() + head * 24 * 8);
  }
  const auto attend = [](const tg::Tensor& q, const auto& k, const auto& v, const auto& bias) {
    const auto shared = [](const tg::Tensor& x) {
      return x.view({2, 2, 24, 8}).narrow(1, 0, 1).expand({2, 2, 24, 8}).reshape({1, 4, 24, 8});
    };
    const tg::Tensor interleaved = q.transpose(0, 1).contiguous().realize().transpose(0, 1);
    return tg::scaled_dot_product_attention(interleaved.unsqueeze(0), shared(k), shared(v), bias, 0,
                                            false, 1 / std::sqrt(8));
  };
  CHECK(problem.check("REF::h100", tg::kFloat32, attend) == 1);
  CHECK(problem.check("REF::h100", tg::kFloat16, attend) == 1);
}

TEST_CASE("causal attention on cores leaves out the keys that a tile of rows cannot see") {
  for (const Heads& heads : {Heads{2, 256, 256, 8, 8}, {1, 203, 331, 5, 19}, {1, 290, 150, 3, 4}}) {
    Attending problem(heads);
    problem.hide_future();
    for (const char* device : {"CPU", "REF::cores=2"}) {
      // Were it read, the last value would make every row NaN.
      const auto attend = [&](const auto& q, const auto& k, const tg::Tensor& v, const auto&) {
        if (heads.keys > heads.queries) v.select(1, -1).fill_(NAN);
        return tg::scaled_dot_product_attention(q, k, v.realize(), {}, 0, true);
      };
      CHECK(problem.check(device, tg::kFloat32, attend) == 1);
    }
  }
}
