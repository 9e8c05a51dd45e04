#include "soc.hpp"

#include <cstdlib>

#include "controls.hpp"

namespace model {
namespace {

constexpr std::uint32_t set_of(auto... dtypes) { return ((1U << dtypes) | ...); }
constexpr std::uint32_t floats = set_of(f16, f32), shorts = set_of(u16, i16),
                        words = set_of(u32, i32);

void grant(Soc& soc, std::uint32_t dtypes, std::initializer_list<Op> ops) {
  for (const Op op : ops) soc.dtypes[op] |= dtypes;
}

/// The toolkit takes the last 8 KiB of the unified buffer for itself.
void size_memories(Soc& soc, std::uint32_t unified, std::uint32_t l1, std::uint32_t l0c) {
  soc.memory = {unified - 8, unified - 8, unified - 8, l1, l1, 64, 64, l0c, unified - 8};
  for (std::uint32_t& size : soc.memory) size <<= 10;
}

Soc ascend_310() {
  Soc soc{"dav-m100"};
  size_memories(soc, 248, 1024, 256);
  grant(soc, floats | set_of(i32), {add, sub, mul, max, min});
  grant(soc, floats, {adds, muls, abs, fold_sum});
  grant(soc, set_of(f16), {relu, compare, select, mmad});
  grant(soc, shorts, {bit_and, bit_or, bit_not});
  grant(soc, floats | shorts | words, {duplicate});
  soc.conversions[f16] = set_of(f32, i8, u8);
  soc.conversions[f32] = soc.conversions[i8] = soc.conversions[u8] = set_of(f16);
  return soc;
}

Soc ascend_910() {
  Soc soc = ascend_310();
  soc.core = "dav-c100";
  size_memories(soc, 256, 1024, 256);
  grant(soc, floats, {div, sqrt, compare, select});
  soc.conversions[f16] |= set_of(i32);
  soc.conversions[f32] |= set_of(i32);
  soc.conversions[i32] = set_of(f32);
  return soc;
}

Soc ascend_310p() {
  Soc soc = ascend_910();
  soc.core = "dav-m200";
  soc.buffers_per_position = 8;
  soc.has_moving_masks = soc.has_cache_flush = true;
  grant(soc, floats | set_of(i16, i32), {add, sub, mul, max, min, adds, muls, count_up});
  grant(soc, floats | set_of(i32), {relu});
  grant(soc, floats | shorts | words, {gather});
  return soc;
}

Soc ascend_910b() {
  Soc soc = ascend_310p();
  soc.core = "dav-c220";
  soc.is_split = true;
  size_memories(soc, 192, 512, 128);
  grant(soc, shorts | words, {shift_left, shift_right});
  grant(soc, floats, {fold_max, fold_min});
  grant(soc, set_of(bf16, f32), {mmad});
  soc.conversions[f32] |= set_of(f32, bf16, i16, i64);
  soc.conversions[i32] |= set_of(i16, i64);
  soc.conversions[i16] = floats;
  soc.conversions[i64] = soc.conversions[bf16] = set_of(f32, i32);
  return soc;
}

}  // namespace

Controls& controls() {
  static Controls& shared = *new Controls;
  return shared;
}

std::string soc_name() {
  if (!controls().soc.empty()) return controls().soc;
  const char* chosen = std::getenv("TG_STAND_IN_SOC");
  return chosen != nullptr ? chosen : "Ascend910B3";
}

const Soc& soc() {
  static const std::array socs{ascend_310(), ascend_310p(), ascend_910(), ascend_910b()};
  const std::string name = soc_name();
  if (name.starts_with("Ascend310")) return socs[name.starts_with("Ascend310P") ? 1 : 0];
  return socs[name.starts_with("Ascend910B") && name != "Ascend910B" ? 3 : 2];
}

}  // namespace model
