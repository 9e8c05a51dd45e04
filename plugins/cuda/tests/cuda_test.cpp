// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include <cuda.h>
#include <dlfcn.h>

#include "../../tests/native_kernel.hpp"
#include "fixture.hpp"

namespace tg::test {

const char* const device_name = "NV";

namespace {

TEST_CASE_METHOD(StandIn, "a kernel's fault loses the device, which can be opened again") {
  check_loss("CUDA_ERROR_LAUNCH_FAILED");
}

TEST_CASE_METHOD(StandIn, "PTX that the driver refuses is an error with the cause") {
  driver.compiles_fail = true;
  CHECK_THROWS_WITH(one_two().neg().realize(), ContainsSubstring("the assembler was told to fail"));
  driver = {.newest_code = 80};
  CHECK_THROWS_WITH(one_two(":2").neg().realize(), ContainsSubstring("the driver is older"));
  CHECK(one_two(":2::sm_90").neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(StandIn, "a renderer or ARCH that cannot work is named") {
  CHECK_THROWS_WITH(Device("NV::gfx90a"), ContainsSubstring("sm_120; not 'gfx90a'"));
  CHECK_THROWS_WITH(Device("NV:1::sm_75,tf32"), ContainsSubstring("tf32 needs sm_80"));
  CHECK_THROWS_WITH(Device("NV:HIP"), ContainsSubstring("there are LLVM and CUDA"));
  CHECK_THROWS_WITH(one_two(":1::sm_80"), ContainsSubstring("cannot run code for sm_80"));
  if (dlopen("libnvrtc.so.12", RTLD_LAZY) == nullptr)
    CHECK_THROWS_WITH(Device("NV:CUDA:sm_70"), ContainsSubstring("CUDA 13 dropped sm_70"));
}

TEST_CASE_METHOD(StandIn, "devices pass tensors on, and the thread's context stays as it was") {
  check_passing_on();
  CUcontext context = nullptr;
  REQUIRE(cuCtxGetCurrent(&context) == CUDA_SUCCESS);
  CHECK(context == nullptr);
}

TEST_CASE_METHOD(StandIn, "exported memory comes back with no copy") { check_export(2); }

TEST_CASE_METHOD(StandIn, "a replay is a graph, unless the driver refuses to patch it") {
  check_patched_graph();
}

TEST_CASE_METHOD(StandIn, "half products and attention use tensor cores, and agree with CPU") {
  const auto [rest, dtype] = GENERATE(table<const char*, DType>({{"", kFloat16},
                                                                 {"", kBFloat16},
                                                                 {":1", kFloat16},
                                                                 {":1::sm_70", kFloat16},
                                                                 {"::sm_90,tf32", kFloat32},
                                                                 {":CUDA", kBFloat16},
                                                                 {":1:CUDA", kFloat16}}));
  const bool attends = GENERATE(false, true);
  const std::string code = check_narrow_product(rest, dtype, attends);
  CHECK(code.find("mma.sync.aligned") != std::string::npos);
  const std::string_view name = rest;
  CHECK((code.find("ldmatrix") != std::string::npos) ==
        (dtype != kFloat32 && !name.ends_with("70")));
  CHECK((code.find("cp.async") != std::string::npos) == (name.empty() || dtype == kFloat32));
}

TEST_CASE_METHOD(StandIn, "an operator's own CUDA C runs") {
  check_native_kernel("NV", "cuda", R"(
      extern "C" __global__ void offset(const float* x, float* y, unsigned long long n) {
        for (int i = 0; i < 3; ++i) y[i] = x[i] + n;
      })");
}

}  // namespace
}  // namespace tg::test
