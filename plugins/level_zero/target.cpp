#include "target.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "tg/sdk/discovery.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::level_zero {

namespace {

struct Field {
  std::string_view name;
  std::uint32_t Chip::* member;
  std::uint32_t least;
  std::uint32_t most;
};

constexpr auto fields = std::to_array<Field>({{"cores", &Chip::cores, 1, 1 << 16},
                                              {"lanes", &Chip::lanes, 8, 16},
                                              {"cache_kib", &Chip::cache_kib, 0, UINT32_MAX},
                                              {"threads", &Chip::threads, subgroup_size, 1024},
                                              {"shared_bytes", &Chip::shared_bytes, 0, UINT32_MAX},
                                              {"f64", &Chip::f64, 0, 1},
                                              {"f16", &Chip::f16, 0, 1},
                                              {"subgroups", &Chip::subgroups, 0, 1},
                                              {"fma", &Chip::fma, 0, 1},
                                              {"denormals", &Chip::denormals, 0, 1},
                                              {"argument_bytes", &Chip::argument_bytes, 256, 4096},
                                              {"groups", &Chip::groups, 1, INT32_MAX}});
constexpr std::size_t first_ability = 3;

/// Takes such as "cores=8".
bool set_field(Chip& chip, std::string_view word) {
  const std::size_t equals = word.find('=');
  const auto* const field = std::ranges::find(fields, word.substr(0, equals), &Field::name);
  if (equals == std::string_view::npos || field == fields.end()) return false;
  std::uint32_t& value = chip.*field->member;
  const auto [end, error] = std::from_chars(word.begin() + equals + 1, word.end(), value);
  return error == std::errc() && end == word.end() && value >= field->least && value <= field->most;
}

std::string arch_of(const Chip& chip) {
  std::string arch;
  for (const Field& field : fields) {
    arch.append(arch.empty() ? "" : ",").append(field.name).append("=");
    arch += std::to_string(chip.*field.member);
  }
  return arch;
}

}  // namespace

Chip Chip::parse(std::string_view arch) {
  if (arch == "tgllp") return {6, 8, 3840, 256};                      // Iris Xe
  if (arch == "dg2") return {32, 8, 16 << 10};                        // Arc A770
  if (arch == "pvc") return {56, 16, 108 << 10, 1024, 128 << 10, 1};  // Max 1100
  Chip chip;
  const auto words = sdk::split(arch.substr(0, arch.find(identity_mark)));
  const auto is_set = [&](const std::string& word) { return set_field(chip, word); };
  if (!words.empty() && std::ranges::all_of(words, is_set)) return chip;
  throw sdk::Failure(
      TG_INVALID_ARGUMENT,
      "LEVEL_ZERO's ARCH is an arch that tg-devices shows, or one of tgllp, dg2, pvc; not '" +
          std::string(arch) + "'");
}

bool Chip::covers(const Chip& other) const {
  return std::ranges::all_of(std::span(fields).subspan(first_ability), [&](const Field& field) {
    return this->*field.member >= other.*field.member;
  });
}

tg_target target_of(const Chip& chip, const std::string& identity) {
  const std::uint32_t threads = chip.threads;
  const std::uint32_t words = chip.argument_bytes / 8;
  tg_target target{
      .size = sizeof(tg_target),
      .flags = chip.fma * TG_TARGET_FMA | (1 - chip.denormals) * TG_TARGET_FLUSHES_DENORMALS,
      .dtypes = sdk::all_dtypes & ~sdk::dtype_set(TG_BF16),
      .index_bits = 64,
      .cores = chip.cores,
      .vector_bytes = 16,
      .vector_registers = 128 * chip.lanes / subgroup_size,
      .cache_bytes = {chip.shared_bytes, (std::uint64_t{chip.cache_kib} << 10) / chip.cores},
      .cache_line_bytes = 64,
      .subgroup_size = chip.subgroups * subgroup_size,
      .max_group_invocations = threads,
      .max_group_size = {threads, threads, threads},
      // The hardware counts a grid's threads in 32 bits.
      .max_grid = {std::min(chip.groups, UINT32_MAX / threads), std::min(chip.groups, 65535U),
                   std::min(chip.groups, 65535U)},
      .max_bindings = words / 2,
      .max_scalars = words / 2,
      .binding_alignment = 16,
      // The rest is for the gaps that align one array after another.
      .shared_bytes = chip.shared_bytes - std::min(chip.shared_bytes, 512U),
      .max_private_bytes = 4 << 10};
  if (chip.f16 == 0) target.dtypes &= ~sdk::dtype_set(TG_F16);
  if (chip.f64 == 0) target.dtypes &= ~sdk::dtype_set(TG_F64);
  sdk::name_target(target, "LLVM", arch_of(chip) + identity);
  return target;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  sdk::require_renderer(*request, "LLVM");
  sdk::describe_absent_gpu(*devices, target_of(Chip::parse(request->arch)));
}

}  // namespace tg::level_zero
