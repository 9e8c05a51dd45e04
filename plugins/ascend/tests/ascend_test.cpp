// Which unit does the work, by the model's counters. tg-conformance checks the rest.
#include <algorithm>

#include "support.hpp"
#include "tg/dsl.hpp"
#include "workload.hpp"

namespace tg::test {
namespace {

using Tensors = std::vector<Tensor>;

/// It checks its own answer.
void run_workload(const std::string& name) {
  const std::vector<bench::Workload> workloads = bench::operation_workloads();
  std::ranges::find(workloads, name, &bench::Workload::name)->prepare();
}

/// Compares with CPU, on the same inputs.
void check_like_cpu(const std::function<Tensor(const Tensors&)>& function, const Tensors& inputs,
                    double tolerance) {
  Tensors moved;
  for (const Tensor& input : inputs) moved.push_back(input.realize().to(Device("NPU")).realize());
  const Tensor actual = function(moved).to(Device("CPU")).to(kFloat64);
  CHECK(actual.allclose(function(inputs).to(kFloat64), tolerance, tolerance));
}

Tensor drawn(const SymIntArrayRef& size, DType dtype, double scale = 1) {
  return (randn(size, Device("CPU")) * scale).to(dtype);
}

TEST_CASE_METHOD(Npu, "tg-bench's maps and reductions run on the vector unit, double-buffered") {
  const auto [name, elements] = GENERATE(table<const char*, std::int64_t>({{"softmax", 1 << 22},
                                                                           {"layernorm", 1 << 22},
                                                                           {"gelu_chain", 1 << 22},
                                                                           {"sum", 1 << 24},
                                                                           {"transpose", 1 << 22},
                                                                           {"gemv_4096", 1 << 24},
                                                                           {"tiny_add", 16}}));
  CAPTURE(name);
  run_workload(name);
  CHECK(counters.vector_lanes >= elements);
  CHECK(counters.scalar_accesses <= elements / 200);
  CHECK(counters.double_buffered_bytes >= 4 * elements);
  CHECK(counters.single_buffered_bytes == 0);
  if (elements == 16) return;
  CHECK(counters.most_cores >= 16);
  // A tile has at most 2048 lanes.
  CHECK(counters.overlapped_copies >= elements / 2048 * 9 / 10);
}

TEST_CASE_METHOD(Npu, "tg-bench's products run on the cube") {
  const bool convolves = GENERATE(false, true);
  const bool is_half = GENERATE(false, true);
  CAPTURE(convolves, is_half);
  manual_seed(0);
  if (!is_half) {
    run_workload(convolves ? "conv3x3" : "gemm_1024");
  } else if (convolves) {
    check_like_cpu([](const Tensors& x) { return conv2d(x[0], x[1], {}, 1, 1); },
                   {drawn({8, 64, 56, 56}, kFloat16), drawn({64, 64, 3, 3}, kFloat16)}, 0x1p-10);
  } else {
    check_like_cpu([](const Tensors& x) { return x[0].matmul(x[1]); },
                   {drawn({1024, 1024}, kFloat16), drawn({1024, 1024}, kFloat16)}, 0x1p-10);
  }
  const std::int64_t products = convolves ? 8 * 64 * 56 * 56 * 64 * 9 : 1 << 30;
  CHECK(counters.cube_products >= products);
  CHECK(counters.cube_products <= products * 11 / 10);
  CHECK(counters.half_products == (is_half ? counters.cube_products : 0));
  CHECK(counters.scalar_accesses == 0);
  CHECK(counters.single_buffered_bytes == 0);
}

// The figures are ub_size and the count of cores in CANN's platform files, which omit the 310.
TEST_CASE("get_soc_spec gives a chip's unified buffer as its nearest cache") {
  const auto [dev, bytes, cores] = GENERATE(table<const char*, std::int64_t, std::int64_t>({
      {"NPU::310p", 262144, 8},
      {"NPU::910", 262144, 32},
      {"NPU::910b1", 196608, 48},
      {"NPU::910b3", 196608, 40},
  }));
  CAPTURE(dev);
  const dsl::SocSpec spec = dsl::get_soc_spec(dev);
  CHECK(spec.cache_bytes.at(0) == bytes);
  CHECK(spec.cores == cores);
}

TEST_CASE_METHOD(Npu, "every chip multiplies halves on its cube", "[chips]") {
  manual_seed(1);
  const auto check = [&](const auto& function, const Tensors& inputs, std::int64_t products) {
    counters = {};
    check_like_cpu(function, inputs, 0x1p-9);
    CHECK(counters.half_products >= products);
  };
  check([](const Tensors& x) { return x[0].matmul(x[1]).relu(); },
        {drawn({2, 131, 150}, kFloat16), drawn({2, 150, 137}, kFloat16)}, 2 * 131 * 150 * 137);
  const Tensors layer{drawn({2, 20, 9, 11}, kFloat16), drawn({20, 20, 3, 2}, kFloat16)};
  check([](const Tensors& x) { return conv2d(x[0], x[1], {}, 1, 2, 2); }, layer, 2 * 400 * 99 * 6);
  check([](const Tensors& x) { return conv2d(x[0], x[1], {}, 2); }, layer, 2 * 400 * 20 * 6);
  check([](const Tensors& x) { return conv_transpose2d(x[0], x[1]); }, layer, 2 * 400 * 99 * 6);
}

TEST_CASE_METHOD(Npu, "every chip handles tails, and casts for a dtype that it lacks", "[chips]") {
  const DType dtype = GENERATE(kInt8, kFloat16);
  const std::int64_t length = GENERATE(3, 1031);
  CAPTURE(dtype, length);
  manual_seed(2);
  // No chip compares or selects bytes. Each row is a view of its own, so that each has a tail.
  check_like_cpu(
      [&](const Tensors& x) {
        const Tensor a = x[0].narrow(1, 0, length);
        return where(a < x[1], maximum(a, x[2]), x[1]);
      },
      {drawn({67, length + 2}, dtype, 20), drawn({67, length}, dtype, 20),
       drawn({length}, dtype, 20)},
      0);
  CHECK(counters.vector_lanes >= 67 * length);
  // At most a block of each row is read and written by the scalar unit.
  CHECK(counters.scalar_accesses <= 67 * 2 * 32);
}

}  // namespace
}  // namespace tg::test
