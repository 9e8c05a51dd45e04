// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include <dlfcn.h>

#include <cmath>

#include "../../tests/native_kernel.hpp"
#include "fixture.hpp"
#include "native.hpp"

namespace tg::test {

const char* const device_name = "METAL";

namespace {

/// Each group of 64 threads adds up its inputs, and then the scalar.
constexpr std::string_view sound_source = R"(#include <metal_stdlib>
using namespace metal;
kernel void total(device const float* x [[buffer(0)]], device float* y [[buffer(1)]],
                  constant ulong* scalars [[buffer(2)]], uint at [[thread_position_in_grid]],
                  uint3 group [[threadgroup_position_in_grid]]) {
  threadgroup float sums[2];
  sums[at / 32 % 2] = simd_sum(x[at]);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  device float* result = y + group.x;
  if (at % 64 == 0) *result = sums[0] + sums[1] + (float)scalars[0];
})";

conformance::Values run_total(std::string_view old_text = "", std::string_view new_text = "") {
  using conformance::Column;
  std::string source(sound_source);
  source.replace(source.find(old_text), old_text.size(), new_text);
  const ir::Kernel signature{.name = "total",
                             .binding_access = {TG_READ, TG_WRITE},
                             .scalar_count = 1,
                             .group_size = {64, 1, 1}};
  conformance::Values inputs(128, 1);
  inputs.back() = 3;
  return run_source(conformance::Rig("METAL"), "msl", source, signature,
                    {Column::of(kFloat32, inputs), Column::zeros(kFloat32, 2)}, {5}, {2, 1, 1})[1]
      .values();
}

TEST_CASE_METHOD(StandIn, "a user's MSL runs") {
  CHECK(run_total() == conformance::Values{69, 71});
}

TEST_CASE_METHOD(StandIn, "an operator takes its kernel in MSL") {
  check_native_kernel("METAL", "msl", R"(#include <metal_stdlib>
      kernel void offset(device const float* x [[buffer(0)]], device float* y [[buffer(1)]],
                         constant ulong* scalars [[buffer(2)]]) {
        for (int i = 0; i < 3; ++i) y[i] = x[i] + scalars[0];
      })");
}

TEST_CASE_METHOD(StandIn, "the shim refuses what is not MSL") {
  const auto [old_text, new_text, cause] = GENERATE(table<const char*, const char*, const char*>({
      {"(float)scalars", "(double)scalars", "poisoned"},
      {"device float* result", "threadgroup float* result", "cannot initialize"},
      {"device float* result", "float* result", "cannot initialize"},
      {"device const float* x", "const float* x", "needs the address space"},
      {"*result =", "scalars[0] =", "read-only"},
      {"buffer(2)", "buffer(31)", "above 30"},
      {"sums[2]", "sums[8193]", "too much threadgroup memory"},
      {"simd_sum(x[at])", "simd_shuffle_xor(scalars[0], 1)", "does not take this type"},
      {"void total", "void other", "no kernel named total"},
  }));
  CAPTURE(new_text);
  CHECK_THROWS_WITH(run_total(old_text, new_text), ContainsSubstring(cause));
}

TEST_CASE_METHOD(StandIn, "threads that part ways fail their command buffer", "[.misuse]") {
  CHECK_THROWS_WITH(run_total("threadgroup_barrier", "if (at % 64 < 32) threadgroup_barrier"),
                    ContainsSubstring("a command buffer failed"));
  // The second SIMD group has not run when the first reads its sum.
  CHECK(std::isnan(run_total("threadgroup_barrier(mem_flags::mem_threadgroup);", "")[0]));
}

TEST_CASE_METHOD(StandIn, "the runtime counts references, and ignores the dead", "[.misuse]") {
  const auto send = [](void* object, const char* selector) {
    const auto call = [](const char* name, auto... arguments) {
      return reinterpret_cast<void* (*)(decltype(arguments)...)>(dlsym(RTLD_DEFAULT, name))(
          arguments...);
    };
    void* method = call("class_getMethodImplementation", call("object_getClass", object), selector);
    return reinterpret_cast<std::uintptr_t (*)(void*, const char*)>(method)(object, selector);
  };
  void* devices = reinterpret_cast<void* (*)()>(dlsym(RTLD_DEFAULT, "MTLCopyAllDevices"))();
  CHECK(send(devices, "count") == 3);
  CHECK(send(devices, "length") == 0);
  CHECK(stand_in::live_objects() == 4);
  send(devices, "release");
  CHECK(send(devices, "count") == 0);
}

TEST_CASE_METHOD(StandIn, "a command buffer that fails loses the device") {
  check_loss("a kernel faulted");
}

TEST_CASE_METHOD(StandIn, "what cannot work is named") {
  CHECK_THROWS_WITH(device("::gfx90a"), ContainsSubstring("only ARCH is apple7"));
  // The stand-in's third GPU is not Apple's.
  CHECK_FALSE(is_available("MPS:2"));
  check_usable(":1");
  driver.compiles_fail = true;
  CHECK_THROWS_WITH(one_two().abs().realize(), ContainsSubstring("told to fail"));
}

TEST_CASE_METHOD(StandIn, "a replay's kernels share one command buffer") {
  const Tensor x = one_two();
  add_up(x, 2.5);
  const int before = driver.batches;
  const std::int64_t launched = statistics().kernels_launched;
  add_up(x, 2.5);
  CHECK(statistics().kernels_launched >= launched + 21);
  CHECK(driver.batches <= before + 2);
}

TEST_CASE_METHOD(StandIn, "reductions shuffle, and products use a SIMD group's matrices") {
  const DType dtype = GENERATE(kFloat16, kBFloat16, kFloat32);
  std::string source;
  set_log_callback([&](int level, std::string_view text) { source += level == 4 ? text : ""; });
  set_debug(4);
  const Tensor x = ones({64, 64}, TensorOptions(dtype).device(device())).realize();
  CHECK(x.matmul(x).realize().sum().item<float>() == (dtype == kFloat16 ? INFINITY : 64 * 64 * 64));
  CHECK_THAT(source, ContainsSubstring("simdgroup_multiply_accumulate") &&
                         ContainsSubstring("simd_shuffle_xor"));
}

}  // namespace
}  // namespace tg::test
