// What a healthy driver never shows. tg-conformance checks the rest.
#include <cstdlib>

#include "../../tests/native_kernel.hpp"
#include "catch.hpp"
#include "layer/faults.hpp"
#include "tg/tg.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

struct Layered {
  Layered() { setenv("OPENCL_LAYERS", TG_LAYER, 1); }
  Layered(const Layered&) = delete;
  Layered& operator=(const Layered&) = delete;
  ~Layered() {
    shutdown();
    faults = {};
  }

  OpenClFaults& faults = opencl_faults();
};

TEST_CASE_METHOD(Layered, "a failed command loses the device, which can be opened again") {
  const Tensor x = tensor({1.0, 2.0}, Device("CL"));
  const Tensor sent = x.neg().realize();
  faults.commands_fail = true;
  CHECK_THROWS_WITH(synchronize(x.device()), ContainsSubstring("the device is lost"));
  CHECK_THROWS_WITH(sent.to_vector<float>(), ContainsSubstring("the device is lost"));
  CHECK_THROWS_WITH(x.neg().to_vector<float>(), ContainsSubstring("the device is lost"));
  shutdown();
  faults = {};
  CHECK(tensor({1.0, 2.0}, Device("CL")).neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(Layered, "a kernel runs with as few threads as its driver allows") {
  faults.most_threads = 32;
  const Tensor x = tensor(Floats(4096, 2), Device("CL::groups"));
  CHECK(x.sum().item<float>() == 8192);
  CHECK(faults.largest_group == 32);
}

TEST_CASE_METHOD(Layered, "groups have threads on request, and an unknown ARCH is named") {
  tensor(Floats(4096, 2), Device("CL")).sum().realize();
  faults.largest_group = 0;
  tensor(Floats(4096, 2), Device("CL::groups")).sum().realize();
  CHECK(faults.largest_group > 1);
  CHECK_THROWS_WITH(Device("CL::gfx90a"), ContainsSubstring("'groups', not 'gfx90a'"));
}

TEST_CASE_METHOD(Layered, "a device need not answer a deprecated question, but must the others") {
  constexpr unsigned host_unified_memory = 0x1035, max_compute_units = 0x1002;
  shutdown();
  faults.refused_question = max_compute_units;
  CHECK_THROWS_WITH(Device("CL"), ContainsSubstring("cannot be described: clGetDeviceInfo"));
  faults.refused_question = host_unified_memory;
  CHECK(tensor({1.0, 2.0}, Device("CL")).neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE("an operator's own OpenCL C runs, with threads even on a processor") {
  const char* source = R"(
      kernel void offset(global const float* x, global float* y, ulong n) {
        y[get_local_id(0)] = x[get_local_id(0)] + n;
      })";
  check_native_kernel("CL", "opencl", source, 3);
}

}  // namespace
}  // namespace tg::test
