// The functions that kernels call, and the file around them.
#include "source.hpp"

#include <algorithm>

#include "tg/sdk/entry.hpp"

namespace tg::ascend {
namespace {

struct Helper {
  /// A source that holds this text needs it.
  std::string_view call;
  std::string_view definition;
  /// The property of the cores that it is for, if not for all, and its value.
  bool Core::* property = nullptr;
  bool value = true;
};

/// Each calls only those after it.
constexpr auto helpers = std::to_array<Helper>({
    {"tg_copy_out(", R"(
__aicore__ inline void tg_copy_out(GM_ADDR to, const LocalTensor<uint8_t>& from, uint32_t bytes) {
DataCopyPad(tg_global(to), from, DataCopyExtParams(1, bytes, 0, 0, 0));
})",
     &Core::is_split},
    {"tg_copy_out(", R"(
// Copies move whole blocks. The rest is patched into the aligned blocks that hold it, which lie in
// lines that no other core writes.
__aicore__ inline void tg_copy_out(GM_ADDR to, const LocalTensor<uint8_t>& from, uint32_t bytes,
const LocalTensor<uint8_t>& edge) {
const uint32_t whole = bytes / 32 * 32;
if (whole > 0) DataCopy(tg_global(to), from, whole);
if (whole == bytes) return;
const uint32_t skipped = (uint64_t)to % 32;
const uint32_t span = (skipped + bytes - whole + 31) / 32 * 32;
const GlobalTensor<uint8_t> blocks = tg_global(to + whole - skipped);
PipeBarrier<PIPE_ALL>();
DataCopy(edge, blocks, span);
PipeBarrier<PIPE_ALL>();
for (uint32_t i = whole; i < bytes; ++i) edge.SetValue(skipped + i - whole, from.GetValue(i));
PipeBarrier<PIPE_ALL>();
DataCopy(blocks, edge, span);
PipeBarrier<PIPE_ALL>();
})",
     &Core::is_split, false},
    {"tg_copy_in(", R"(
// Each of `count` runs starts a block of its own.
__aicore__ inline void tg_copy_in(const LocalTensor<uint8_t>& to, GM_ADDR from, uint32_t bytes,
uint16_t count = 1, uint32_t gap = 0) {
DataCopyPad(to, tg_global(from), DataCopyExtParams(count, bytes, gap, 0, 0),
DataCopyPadExtParams<uint8_t>(false, 0, 0, 0));
})",
     &Core::is_split},
    {"tg_copy_in(", R"(
// An allocation has a block to spare at its end.
__aicore__ inline void tg_copy_in(const LocalTensor<uint8_t>& to, GM_ADDR from, uint32_t bytes) {
DataCopy(to, tg_global(from), (bytes + 31) / 32 * 32);
})",
     &Core::is_split, false},
    {"tg_global(", R"(
__aicore__ inline GlobalTensor<uint8_t> tg_global(GM_ADDR address) {
GlobalTensor<uint8_t> tensor;
tensor.SetGlobalBuffer(address);
return tensor;
})"},
    {"tg_compare(", R"(
template <typename T>
__aicore__ inline void tg_compare(const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a,
const LocalTensor<T>& b, CMPMODE mode, int32_t n) {
Compare(mask, a, b, mode, (n + 127) / 128 * 128);
})",
     &Core::selects_tiles},
    {"tg_select(", R"(
template <typename T>
__aicore__ inline void tg_select(const LocalTensor<T>& to, const LocalTensor<uint8_t>& mask,
const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t n) {
Select(to, mask, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, n);
})",
     &Core::selects_tiles},
    {"tg_compare(", R"(
// The mask of each 256 bytes starts a block.
template <typename T>
__aicore__ inline void tg_compare(const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a,
const LocalTensor<T>& b, CMPMODE mode, int32_t n) {
constexpr int32_t step = 256 / sizeof(T);
for (int32_t i = 0; i < n; i += step) Compare(mask[i / step * 32], a[i], b[i], mode, step);
})",
     &Core::selects_tiles, false},
    {"tg_select(", R"(
template <typename T>
__aicore__ inline void tg_select(const LocalTensor<T>& to, const LocalTensor<uint8_t>& mask,
const LocalTensor<T>& a, const LocalTensor<T>& b, int32_t n) {
constexpr int32_t step = 256 / sizeof(T);
for (int32_t i = 0; i < n; i += step) {
Select(to[i], mask[i / step * 32], a[i], b[i], SELMODE::VSEL_CMPMASK_SPR, step);
}
})",
     &Core::selects_tiles, false},
    {"tg_sync<", R"(
template <HardEvent event>
__aicore__ inline void tg_sync(TPipe& pipe) {
const event_t id = static_cast<event_t>(pipe.FetchEventID(event));
SetFlag<event>(id);
WaitFlag<event>(id);
})"},
    {"tg_least(", R"(
__aicore__ inline int64_t tg_least(int64_t a, int64_t b) { return a < b ? a : b; })"},
    {"tg_from_u64(", R"(
__aicore__ inline float tg_from_u64(uint64_t x) {
return (int64_t)x >= 0 ? (float)(int64_t)x : (float)(int64_t)(x >> 1 | (x & 1)) * 2.0f;
})"},
    {"tg_truncate(", R"(
__aicore__ inline uint64_t tg_truncate(float x) {
if (tg_abs(x) < 0x1p63f) return (int64_t)x;
return x > 0 && x < 0x1p64f ? (uint64_t)(int64_t)(x * 0.5f) << 1 : 1ull << 63;
})"},
    {"tg_to_bf16(", R"(
__aicore__ inline uint16_t tg_to_bf16(float x) {
const uint32_t bits = tg_bits<uint32_t>(x);
return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
})"},
    {"tg_floor(", R"(
__aicore__ inline float tg_floor(float x) {
const float nearest = tg_rint(x);
return nearest > x ? nearest - 1.0f : nearest;
})"},
    {"tg_rint(", R"(
__aicore__ inline float tg_rint(float x) {
if (!(tg_abs(x) < 0x1p23f)) return x;
const float whole = (tg_abs(x) + 0x1p23f) - 0x1p23f;
return tg_bits<float>(tg_bits<uint32_t>(whole) | (tg_bits<uint32_t>(x) & 0x80000000u));
})"},
    {"tg_abs(", R"(
__aicore__ inline float tg_abs(float x) { return tg_bits<float>(tg_bits<uint32_t>(x) << 1 >> 1); })"},
    {"tg_bits<", R"(
template <typename To, typename From>
__aicore__ inline To tg_bits(From from) {
To to;
__builtin_memcpy(&to, &from, sizeof to);
return to;
})"},
});

std::string indented(const std::string& code) {
  std::string text;
  std::int64_t depth = 0;
  bool continues = false;
  for (std::string line : sdk::split(code, '\n')) {
    line.erase(0, line.find_first_not_of(' '));
    text.append(2 * (depth - (line.starts_with('}') ? 1 : 0)) + (continues ? 4 : 0), ' ');
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
    continues = line.ends_with(',') || line.ends_with('(');
    text.append(line).append(depth == 0 && line.ends_with('}') ? "\n\n" : "\n");
  }
  return text;
}

std::string parameters_of(const tg_kernel& kernel) {
  std::string list;
  for (std::uint32_t i = 0; i < kernel.binding_count; ++i) list += fmt::format("GM_ADDR b{}, ", i);
  for (std::uint32_t i = 0; i < kernel.scalar_count; ++i) list += fmt::format("uint64_t s{}, ", i);
  return fmt::format("{}GM_ADDR b{}, int64_t groups0, int64_t groups1, int64_t groups2", list,
                     kernel.binding_count);
}

}  // namespace

std::string source_of(const std::vector<Phase>& phases, Unit unit, const tg_kernel& kernel,
                      const Chip& chip) {
  std::string code;
  for (const Phase& phase : phases) {
    if (phase.unit != unit) continue;
    add_line(code, "extern \"C\" __global__ __aicore__ void {}(\n{}) {{", phase.name,
             parameters_of(kernel));
    if (chip.core.is_split)
      add_line(code, "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AI{}_ONLY);",
               unit == Unit::Cube ? 'C' : 'V');
    code += phase.body + "}\n";
  }
  for (const Helper& helper : helpers) {
    const bool applies = helper.property == nullptr || chip.core.*helper.property == helper.value;
    if (applies && code.find(helper.call) != std::string::npos)
      code.insert(0, std::string(helper.definition) + '\n');
  }
  return fmt::format(
      "// For the Ascend {}\n#include \"kernel_operator.h\"\n"
      "using namespace AscendC;\n\n{}",
      chip.name, indented(code));
}

}  // namespace tg::ascend
