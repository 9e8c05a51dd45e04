// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include <hip/hip_runtime_api.h>

#include "fixture.hpp"

namespace tg::test {

const char* const device_name = "AMD";

namespace {

TEST_CASE_METHOD(StandIn, "a kernel's fault loses the device, which can be opened again") {
  check_loss("hipErrorLaunchFailure");
}

TEST_CASE_METHOD(StandIn, "a code object that the runtime refuses is an error with the cause") {
  driver.compiles_fail = true;
  CHECK_THROWS_WITH(one_two().neg().realize(), ContainsSubstring("hipErrorNoBinaryForGpu"));
  CHECK(hipGetLastError() == hipSuccess);
}

TEST_CASE_METHOD(StandIn, "asking after unfinished work leaves no error for another library") {
  for (int i = 0; i < 3; ++i) one_two().neg().realize();
  CHECK(hipGetLastError() == hipSuccess);
}

TEST_CASE_METHOD(StandIn, "the chips of ROCm 5 get code objects that it knows") {
  driver.newest_code = 4;
  for (const char* index : {":1", ":3", ":5"}) check_usable(index);
}

TEST_CASE_METHOD(StandIn, "a renderer, ARCH or chip that cannot work is named") {
  CHECK_THROWS_WITH(device("::sm_90"), ContainsSubstring("gfx1201; not 'sm_90'"));
  CHECK_THROWS_WITH(device(":CUDA"), ContainsSubstring("LLVM"));
  CHECK_THROWS_WITH(one_two("::gfx1100"), ContainsSubstring("cannot run code for gfx1100"));
  CHECK_THROWS_WITH(one_two(":6"), ContainsSubstring("is a chip that tg has no code for"));
  check_usable(":1::gfx1100");
}

TEST_CASE_METHOD(StandIn, "devices pass tensors on, and the thread's own device stays as it was") {
  check_usable();
  REQUIRE(hipSetDevice(4) == hipSuccess);
  check_passing_on();
  int ordinal = 0;
  CHECK((hipGetDevice(&ordinal) == hipSuccess && ordinal == 4));
}

TEST_CASE_METHOD(StandIn, "exported memory comes back with no copy") { check_export(10); }

TEST_CASE_METHOD(StandIn, "a replay is a graph, unless the runtime refuses to patch it") {
  check_patched_graph();
}

TEST_CASE_METHOD(StandIn, "a graph that has been patched many times is made afresh") {
  const Tensor x = one_two();
  const auto round = [&](int number) {
    set_fusion(false);
    Tensor y = x;
    for (int i = 0; i < 256; ++i) y = y + (number + 0.5);
    REQUIRE(y[0].item<float>() == 1 + 256 * (number + 0.5));
  };
  for (int number = 0; number < 8; ++number) round(number);
  const int graphs = driver.graphs;
  for (int number = 8; number < 400; ++number) round(number);
  CHECK(driver.graphs == graphs + 1);
}

TEST_CASE_METHOD(StandIn, "half products and attention use matrix units, and agree with CPU") {
  const auto [index, dtype, instruction] = GENERATE(
      table<const char*, DType, const char*>({{":0", kFloat16, "v_mfma_f32_16x16x16_f16"},
                                              {":0", kBFloat16, "v_mfma_f32_16x16x16_bf16"},
                                              {":1", kFloat16, "v_wmma_f32_16x16x16_f16"},
                                              {":2", kBFloat16, "v_wmma_f32_16x16x16_bf16"}}));
  const bool attends = GENERATE(false, true);
  CHECK(check_narrow_product(index, dtype, attends).find(instruction) != std::string::npos);
}

}  // namespace
}  // namespace tg::test
