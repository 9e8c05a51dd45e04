// A user's own Ascend C, and with it that the model refuses what a chip would get wrong.
#include <cstdlib>

#include "../../tests/native_kernel.hpp"
#include "native.hpp"
#include "support.hpp"

namespace tg::test {
namespace {

using conformance::Column;

/// Each core adds the scalar to 16 floats.
constexpr std::string_view sound_source = R"(#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void shift(GM_ADDR x, GM_ADDR y, uint64_t amount) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * 16);
  to.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * 16);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  pipe.InitBuffer(inputs, 1, 128);
  pipe.InitBuffer(outputs, 1, 128);
  LocalTensor<float> in = inputs.AllocTensor<float>();
  DataCopy(in, from, 16);
  inputs.EnQue(in); in = inputs.DeQue<float>();
  LocalTensor<float> out = outputs.AllocTensor<float>();
  Adds(out, in, (float)(int64_t)amount, 16);
  inputs.FreeTensor(in);
  outputs.EnQue(out); out = outputs.DeQue<float>();
  DataCopy(to, out, 16);
  outputs.FreeTensor(out);
})";

conformance::Values run_shift(std::string_view old_text, std::string_view new_text) {
  std::string source(sound_source);
  source.replace(source.find(old_text), old_text.size(), new_text);
  const ir::Kernel signature{
      .name = "shift", .binding_access = {TG_READ, TG_WRITE}, .scalar_count = 1};
  return run_source(conformance::Rig("NPU"), "ascendc", source, signature,
                    {Column::of(kFloat32, conformance::Values(48, 2)), Column::zeros(kFloat32, 48)},
                    {5}, {3, 1, 1})[1]
      .values();
}

TEST_CASE_METHOD(Npu, "a user's Ascend C runs on as many cores as its grid says", "[chips]") {
  const bool is_split = conformance::Rig("NPU").target.cache_bytes[0] == 192 << 10;
  const char* kind = "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);";
  CHECK(run_shift(kind, is_split ? kind : "") == conformance::Values(48, 7));
  CHECK(counters.most_cores == 3);
  CHECK(counters.single_buffered_bytes == 2 * 48 * 4);
  CHECK(counters.double_buffered_bytes == 0);
  CHECK_THROWS_WITH(run_shift("Adds", "Addz"), ContainsSubstring("'Addz'"));
}

TEST_CASE_METHOD(Npu, "an operator takes its kernel in Ascend C") {
  check_native_kernel("NPU", "ascendc", R"(#include "kernel_operator.h"
      using namespace AscendC;
      extern "C" __global__ __aicore__ void offset(GM_ADDR x, GM_ADDR y, uint64_t n) {
        KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
        GlobalTensor<float> from, to;
        from.SetGlobalBuffer((__gm__ float*)x);
        to.SetGlobalBuffer((__gm__ float*)y);
        for (int i = 0; i < 3; ++i) to.SetValue(i, from.GetValue(i) + (int64_t)n);
        DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(to);
      })");
}

TEST_CASE_METHOD(Npu, "a user's kernel that asks for threads is refused") {
  const ir::Kernel signature{.name = "shift", .group_size = {64, 1, 1}};
  CHECK_THROWS_WITH(run_source(conformance::Rig("NPU"), "ascendc", std::string(sound_source),
                               signature, {}, {}, {1, 1, 1}),
                    ContainsSubstring("a block has no threads"));
}

TEST_CASE_METHOD(Npu, "an older chip says which compiler it lacks") {
  driver.soc = "Ascend310P3";
  const char* chosen = std::getenv("ASCEND_HOME_PATH");
  const std::string home = chosen != nullptr ? chosen : "";
  setenv("ASCEND_HOME_PATH", "/absent", 1);
  CHECK_THROWS_WITH(tensor({1.0}, Device("NPU")).neg().item<float>(),
                    ContainsSubstring("needs /absent/compiler/ccec_compiler/bin/ccec"));
  setenv("ASCEND_HOME_PATH", home.c_str(), 1);
}

TEST_CASE_METHOD(Npu, "the model refuses what a chip would get wrong") {
  driver.reports_faults = false;
  const auto [old_text, new_text, rule] = GENERATE(table<const char*, const char*, const char*>({
      {"Adds(out, in,", "Adds(out, in[1],", "not aligned to 32"},
      {"from, 16)", "from, 15)", "not of whole blocks"},
      {"from, 16)", "from, 40)", "overflow a buffer of 128"},
      {"inputs, 1, 128", "inputs, 2, 100000", "overflow a memory"},
      {"(to, out", "(to[1 << 20], out", "outside the kernel's allocations"},
      {"inputs.EnQue(in); in = inputs.DeQue<float>();", "", "V uses a buffer, but has not waited"},
      {"inputs.EnQue(in);", "", "DeQue finds the queue empty"},
      {"in = inputs.DeQue<float>();", "", "while it is queued"},
      {"DataCopy(in,", "inputs.AllocTensor<float>(); DataCopy(in,", "no free buffer"},
      {"inputs.FreeTensor(in);", "", "has not freed"},
      {"(float)(int64_t)amount", "in.GetValue(0)", "S uses a buffer, but has not waited"},
      {"Adds(out, in, (float)(int64_t)amount,",
       "Adds(out.ReinterpretCast<int64_t>(), in.ReinterpretCast<int64_t>(), (int64_t)1,",
       "lacks this instruction for i64"},
      {"y + GetBlockIdx() * 16", "y + GetBlockIdx() * 16 + 8", "write one line"},
      {"DataCopy(to, out, 16);", "to.SetValue(0, 1);", "has not flushed"},
      {"AIV_ONLY", "AIC_ONLY", "this kind of core lacks that memory"},
      {"(float)(int64_t)", "(float)(double)", "poisoned"},
  }));
  CAPTURE(new_text);
  CHECK_THROWS_WITH(run_shift(old_text, new_text), ContainsSubstring(rule));
}

TEST_CASE_METHOD(Npu, "a full device stays usable, and an ARCH that cannot work is named") {
  driver.memory_bytes = 8 << 20;
  CHECK_THROWS_AS(ones({1 << 22}, Device("NPU")).realize(), OutOfMemory);
  CHECK(tensor({1.0}, Device("NPU:1::910b1")).neg().item<float>() == -1);
  CHECK_THROWS_WITH(Device("NPU::950"), ContainsSubstring("910b4; not '950'"));
  CHECK_THROWS_WITH(Device("NPU::310p"), ContainsSubstring("Ascend910B3 cannot run code for"));
  // With no digit, it is of the first generation.
  CHECK(std::string(conformance::described_target("NPU::Ascend910B").arch) == "910");
}

}  // namespace
}  // namespace tg::test
