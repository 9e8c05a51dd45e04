// The figures are those of the toolkit's platform files, but for the 310, which has none.
#include "chips.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "tg/sdk/entry.hpp"

namespace tg::ascend {
namespace {

constexpr Core mini_core() {
  constexpr std::uint64_t half = sdk::dtype_set(TG_F16), both = sdk::dtype_set(TG_F16, TG_F32);
  Core core{.name = "dav-m100",
            .arithmetic = both | sdk::dtype_set(TG_I32),
            .with_scalar = both,
            .abs = both,
            .choice = half,
            .sum = both,
            .cube = half};
  core.casts[TG_U8] = core.casts[TG_I8] = core.casts[TG_F32] = half;
  core.casts[TG_F16] = sdk::dtype_set(TG_U8, TG_I8, TG_F32);
  return core;
}

constexpr Core cloud_core() {
  Core core = mini_core();
  core.name = "dav-c100";
  core.division = core.choice = sdk::dtype_set(TG_F16, TG_F32);
  core.casts[TG_I32] = sdk::dtype_set(TG_F32);
  core.casts[TG_F32] |= sdk::dtype_set(TG_I32);
  return core;
}

constexpr Core inference_core() {
  Core core = cloud_core();
  core.name = "dav-m200";
  core.selects_tiles = core.flushes_scalar_cache = true;
  core.arithmetic = core.with_scalar = sdk::dtype_set(TG_F16, TG_F32, TG_I16, TG_I32);
  core.gather = core.arithmetic;
  return core;
}

constexpr Core split_core() {
  Core core = inference_core();
  core.name = "dav-c220";
  core.is_split = true;
  core.shift = sdk::dtype_set(TG_U16, TG_I16, TG_U32, TG_I32);
  core.extreme = core.sum;
  core.cube = sdk::dtype_set(TG_F16, TG_BF16, TG_F32);
  core.casts[TG_BF16] = core.casts[TG_I16] = core.casts[TG_I64] = sdk::dtype_set(TG_F32);
  core.casts[TG_F32] |= sdk::dtype_set(TG_BF16, TG_I16, TG_I64, TG_F32);
  core.casts[TG_I32] |= sdk::dtype_set(TG_I64);
  return core;
}

constexpr Core m100 = mini_core(), c100 = cloud_core(), m200 = inference_core(),
               c220 = split_core();

constexpr std::array<Chip, 7> chips{{{"310", m100, 2, 2, 248, 1024, 64, 256, 8 << 10},
                                     {"310p", m200, 8, 8, 256, 1024, 64, 256, 16 << 10},
                                     {"910", c100, 32, 32, 256, 1024, 64, 256, 32 << 10},
                                     {"910b1", c220, 48, 24, 192, 512, 64, 128, 192 << 10},
                                     {"910b2", c220, 48, 24, 192, 512, 64, 128, 192 << 10},
                                     {"910b3", c220, 40, 20, 192, 512, 64, 128, 192 << 10},
                                     {"910b4", c220, 40, 20, 192, 512, 64, 128, 96 << 10}}};

/// A 910B with no digit is of the first generation.
constexpr std::array<std::array<std::string_view, 2>, 11> variants{{{"310p1", "310p"},
                                                                    {"310p3", "310p"},
                                                                    {"310p5", "310p"},
                                                                    {"310p7", "310p"},
                                                                    {"910a", "910"},
                                                                    {"910b", "910"},
                                                                    {"910proa", "910"},
                                                                    {"910prob", "910"},
                                                                    {"910premiuma", "910"},
                                                                    {"910b2c", "910b2"},
                                                                    {"910b4-1", "910b4"}}};

}  // namespace

const Chip& chip_named(std::string_view name) {
  std::string key(name);
  for (char& letter : key) letter = std::tolower(static_cast<unsigned char>(letter));
  if (key.starts_with("ascend")) key.erase(0, 6);
  for (const auto& [variant, chip] : variants) {
    if (key == variant) key = chip;
  }
  const auto* found = std::ranges::find(chips, key, &Chip::name);
  if (found != chips.end()) return *found;
  std::string known;
  for (const Chip& chip : chips) known.append(known.empty() ? "" : ", ").append(chip.name);
  throw sdk::Failure(TG_INVALID_ARGUMENT,
                     "the known chips are " + known + "; not '" + std::string(name) + "'");
}

tg_target target_of(const Chip& chip) {
  const auto bytes = [](std::int64_t kib) { return static_cast<std::uint64_t>(kib) << 10; };
  tg_target target{.size = sizeof target,
                   .dtypes = sdk::all_dtypes & ~sdk::dtype_set(TG_F64),
                   .index_bits = 64,
                   .cores = static_cast<std::uint32_t>(chip.vector_cores),
                   .vector_registers = 32,
                   .cache_bytes = {bytes(chip.unified_buffer), bytes(chip.l1), bytes(chip.l2)},
                   .cache_line_bytes = line_bytes,
                   .max_group_invocations = 1,
                   .max_group_size = {1, 1, 1},
                   .max_bindings = 32,
                   .max_scalars = 64,
                   .binding_alignment = line_bytes,
                   // Half of a function's stack on the chips that have the least.
                   .max_private_bytes = 8000};
  if (chip.core.casts[TG_BF16] == 0) target.dtypes &= ~sdk::dtype_set(TG_BF16);
  sdk::name_target(target, "ASCENDC", chip.name);
  return target;
}

}  // namespace tg::ascend
