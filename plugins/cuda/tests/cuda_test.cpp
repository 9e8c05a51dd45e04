// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include <cuda.h>
#include <dlfcn.h>

#include "catch.hpp"
#include "stand_in/controls.hpp"
#include "tg/tg.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

struct StandIn {
  StandIn() { set_use_disk(false); }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() {
    set_debug(0);
    set_log_callback({});
    shutdown();
    driver = {};
  }

  static Tensor one_two(const char* device = "NV") { return tensor({1.0, 2.0}, Device(device)); }

  stand_in::Controls& driver = stand_in::controls();
};

TEST_CASE_METHOD(StandIn, "a kernel's fault loses the device, which can be opened again") {
  const Tensor x = one_two();
  driver.kernels_fail = true;
  CHECK_THROWS_WITH(x.neg().to_vector<float>(), ContainsSubstring("CUDA_ERROR_LAUNCH_FAILED"));
  CHECK_THROWS_WITH(x.abs().to_vector<float>(), ContainsSubstring("the device is lost"));
  shutdown();
  driver = {};
  CHECK(one_two().neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(StandIn, "a device that is out of memory stays usable") {
  driver.memory_bytes = 8 << 20;
  CHECK_THROWS_AS(ones({1 << 22}, Device("NV")).realize(), OutOfMemory);
  CHECK(one_two().neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(StandIn, "PTX that the driver refuses is an error with the cause") {
  driver.compiles_fail = true;
  CHECK_THROWS_WITH(one_two().neg().realize(), ContainsSubstring("the assembler was told to fail"));
  driver = {.newest_ptx = 80};
  CHECK_THROWS_WITH(one_two("NV:2").neg().realize(), ContainsSubstring("the driver is older"));
  CHECK(one_two("NV:2::sm_90").neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(StandIn, "a kernel runs with as few threads as the driver allows it") {
  driver.most_threads = 32;
  CHECK(tensor(Floats(4096, 2), Device("NV")).sum().item<float>() == 8192);
  CHECK(driver.largest_block == 32);
}

TEST_CASE_METHOD(StandIn, "a renderer or ARCH that cannot work is named") {
  CHECK_THROWS_WITH(Device("NV::gfx90a"), ContainsSubstring("sm_120; not 'gfx90a'"));
  CHECK_THROWS_WITH(Device("NV:1::sm_75,tf32"), ContainsSubstring("tf32 needs sm_80"));
  CHECK_THROWS_WITH(Device("NV:HIP"), ContainsSubstring("there are LLVM and CUDA"));
  CHECK_THROWS_WITH(one_two("NV:1::sm_80"), ContainsSubstring("cannot run code for sm_80"));
  if (dlopen("libnvrtc.so.12", RTLD_LAZY) == nullptr)
    CHECK_THROWS_WITH(Device("NV:CUDA:sm_70"), ContainsSubstring("CUDA 13 dropped sm_70"));
}

TEST_CASE_METHOD(StandIn, "devices pass tensors on, and the thread's context stays as it was") {
  const Tensor x = one_two().neg().to(Device("NV:1")).mul(3).to(Device("NV:2")).add(1);
  CHECK(x.to_vector<float>() == Floats{-2, -5});
  CHECK(driver.peer_copies == 2);
  CUcontext context = nullptr;
  REQUIRE(cuCtxGetCurrent(&context) == CUDA_SUCCESS);
  CHECK(context == nullptr);
}

TEST_CASE_METHOD(StandIn, "exported memory comes back with no copy") {
  const Tensor x = one_two("NV:1").neg();
  const ForeignMemory memory = export_memory(x);
  CHECK(memory.device_type == 2);
  CHECK(memory.device_index == 1);
  Tensor alias = import_memory(memory, x.sizes(), x.strides(), x.options());
  alias.mul_(4);
  CHECK(x.to_vector<float>() == Floats{-4, -8});
}

TEST_CASE_METHOD(StandIn, "a replay is a graph, unless the driver refuses to patch it") {
  set_fusion(false);
  const Tensor x = one_two();
  const auto round = [&](float factor) {
    Tensor y = x;
    for (int i = 0; i < 20; ++i) y = y + x;
    CHECK((y * factor).to_vector<float>() == Floats{21 * factor, 42 * factor});
  };
  for (int i = 0; i < 4; ++i) round(2.5);
  const int launches = driver.graph_launches;
  round(2.5);
  round(3.5);
  CHECK(driver.graph_launches == launches + 2);
  driver.graph_updates_fail = true;
  round(4.5);
  CHECK(driver.graph_launches == launches + 2);
  driver.graph_updates_fail = false;
  round(4.5);
  CHECK(driver.graph_launches == launches + 3);
  set_fusion(true);
}

TEST_CASE_METHOD(StandIn, "half products and attention use tensor cores, and agree with CPU") {
  const auto [device, dtype] = GENERATE(table<const char*, DType>({{"NV", kFloat16},
                                                                   {"NV", kBFloat16},
                                                                   {"NV:1", kFloat16},
                                                                   {"NV:1::sm_70", kFloat16},
                                                                   {"NV::sm_90,tf32", kFloat32},
                                                                   {"NV:CUDA", kBFloat16},
                                                                   {"NV:1:CUDA", kFloat16}}));
  const bool attends = GENERATE(false, true);
  CAPTURE(device, dtype, attends);
  const auto compute = [&](const Tensor& x) {
    return attends ? scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, true)
                   : x[0].matmul(x[1].transpose(-1, -2)) / 8;
  };
  manual_seed(0);
  const Tensor x = randn({3, 1, 2, 100, 64}, Device("CPU")).to(dtype).realize();
  const Tensor expected = compute(x.to(kFloat32)).realize();
  std::string code;
  set_log_callback([&](int level, std::string_view text) { code += level == 7 ? text : ""; });
  set_debug(7);
  const Tensor actual = compute(x.to(Device(device))).realize();
  set_debug(0);
  set_log_callback({});
  CHECK(code.find("mma.sync.aligned") != std::string::npos);
  const std::string_view name = device;
  CHECK((code.find("ldmatrix") != std::string::npos) ==
        (dtype != kFloat32 && !name.ends_with("70")));
  CHECK((code.find("cp.async") != std::string::npos) == (name == "NV" || dtype == kFloat32));
  // Results reach 4, and are rounded twice. tf32 has the bits of float16.
  CHECK((actual.to(Device("CPU")).to(kFloat32) - expected).abs().max().item<float>() <
        (dtype == kBFloat16 ? 0x1p-5 : 0x1p-8));
}

/// For workloads.sh, under which nothing runs.
TEST_CASE_METHOD(StandIn, "large half products", "[.gather]") {
  const TensorOptions options = TensorOptions(kFloat16).device(Device("NV"));
  const Tensor a = ones({1024, 1024}, options).realize();
  const Tensor q = ones({1, 12, 1024, 64}, options).realize();
  const std::int64_t before = statistics(a.device()).kernels_compiled;
  a.matmul(a.clone().realize()).realize();
  scaled_dot_product_attention(q, q, q, {}, 0, true).realize();
  CHECK(statistics(a.device()).kernels_compiled >= before + 2);
}

}  // namespace
}  // namespace tg::test
