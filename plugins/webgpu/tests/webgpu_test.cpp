// Tensors that WebGPU's limits would seem to rule out.
#include <dlfcn.h>

#include <numeric>
#include <tg/tg.hpp>

#include "catch.hpp"

namespace tg {
namespace {

struct OnWebGpu {
  OnWebGpu() { set_default_device("WEBGPU"); }
};

std::int64_t launches() { return statistics().kernels_launched; }

}  // namespace

TEST_CASE_METHOD(OnWebGpu, "a sum of 40 buffers is fused as far as 8 bindings allow") {
  std::vector<Tensor> terms;
  for (int i = 1; i <= 40; ++i) terms.push_back((arange(3, kFloat32) + i).realize());
  const std::int64_t before = launches();
  const Tensor sum = std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
  CHECK(sum.to_vector<float>() == std::vector<float>{820, 860, 900});
  // A kernel reads 6 buffers: the other bindings are kept for its result and the status word.
  CHECK(launches() - before == 8);
  CHECK(cat(terms).sum().item<float>() == 2580);
  CHECK(stack(terms).sum(0).to_vector<float>() == std::vector<float>{820, 860, 900});
}

TEST_CASE_METHOD(OnWebGpu, "a tensor of 2^24 + 1 elements is whole") {
  constexpr std::int64_t size = (1 << 24) + 1;
  const Tensor x = arange(size, kInt32).realize();
  std::vector<std::int32_t> expected(size);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK((x.to_vector<std::int32_t>() == expected));
  CHECK(x.sum().item<std::int64_t>() == size * (size - 1) / 2);
  CHECK(x.argmax().item<std::int64_t>() == size - 1);
  const Tensor bytes = (x + 1).to(kUInt8).realize();
  CHECK(bytes.sum().item<std::int64_t>() == (size / 256) * (255 * 256 / 2) + 1);
}

TEST_CASE_METHOD(OnWebGpu, "int64 keeps all its bits") {
  using Longs = std::vector<std::int64_t>;
  constexpr std::int64_t large = (std::int64_t{1} << 53) + 1;
  const Tensor x = tensor(Longs{large, -large, 0xFFFFFFFF}).realize();
  CHECK((x * 3 + large).to_vector<std::int64_t>() ==
        Longs{4 * large, -2 * large, large + 3 * 0xFFFFFFFFLL});
  CHECK((x > large - 1).to_vector<int>() == std::vector{1, 0, 0});
  CHECK(x.max().item<std::int64_t>() == large);
  CHECK(x.to(kFloat32).to_vector<float>() == std::vector{0x1p53F, -0x1p53F, 0x1p32F});
}

TEST_CASE_METHOD(OnWebGpu, "uint8, bool and bfloat16 elements leave their neighbours alone") {
  const DType dtype = GENERATE(kUInt8, kBool, kBFloat16);
  constexpr int size = 1001;
  std::vector<float> expected(size);
  for (int i = 0; i < size; ++i) expected[i] = static_cast<float>(i % (dtype == kBool ? 2 : 251));
  const Tensor x = tensor(expected).to(dtype).realize();
  x.slice(0, 1, size, 3).fill_(1);
  for (int i = 1; i < size; i += 3) expected[i] = 1;
  CHECK(x.to_vector<float>() == expected);
  CHECK(x.to(kInt32).sum().item<float>() ==
        std::accumulate(expected.begin(), expected.end(), 0.0F));
}

TEST_CASE_METHOD(OnWebGpu, "narrow types wrap and round") {
  const Tensor bytes = tensor(std::vector<std::uint8_t>{200, 100, 3}).realize();
  CHECK((bytes + bytes).to_vector<int>() == std::vector{144, 200, 6});
  CHECK((bytes > 99).realize().logical_not().to_vector<int>() == std::vector{0, 0, 1});
  const Tensor halves = bytes.to(kBFloat16).realize();
  CHECK((halves + 157).to_vector<float>() == std::vector<float>{356, 256, 160});
  const Tensor square = ones({65, 65}, kBFloat16).realize();
  CHECK(square.matmul(square).to_vector<float>() == std::vector<float>(65 * 65, 65));
}

TEST_CASE_METHOD(OnWebGpu, "float64 and too large a tensor are refused by name") {
  CHECK_THROWS_WITH((ones({3}, kFloat64) * 2).realize(), ContainsSubstring("float64"));
  CHECK_THROWS_WITH(arange(1 << 29, kInt32).realize(),
                    ContainsSubstring("maxStorageBufferBindingSize"));
  CHECK(ones({3}).sum().item<float>() == 3);
}

// It needs a process of its own, in which the driver has not started.
TEST_CASE("a lost device is an error from then on", "[.][lost]") {
  void* library = dlopen(TG_LOSING_WGPU, RTLD_NOW);
  REQUIRE(library != nullptr);
  set_default_device("WEBGPU");
  const Tensor x = arange(4, kFloat32).realize();
  REQUIRE(x.sum().item<float>() == 6);
  reinterpret_cast<void (*)()>(dlsym(library, "lose_next_submission"))();
  CHECK_THROWS_WITH(x.to_vector<float>(), ContainsSubstring("device is lost: unplugged"));
  CHECK_THROWS_WITH((x + 1).to_vector<float>(), ContainsSubstring("lost"));
}

}  // namespace tg
