#include "target.hpp"

#include <algorithm>
#include <array>

#include "tg/sdk/discovery.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::amd {
namespace {

/// A code object runs only on the very chip that it names.
constexpr auto chips = std::to_array<Chip>({
    {"gfx90a", Family::Cdna, 4, 104, 8 << 20},              // MI210
    {"gfx942", Family::Cdna, 5, 304, 32 << 20},             // MI300X
    {"gfx950", Family::Cdna, 5, 256, 32 << 20, 160 << 10},  // MI355X
    {"gfx1030", Family::Rdna2, 4, 40, 4 << 20},             // RX 6900 XT
    {"gfx1031", Family::Rdna2, 4, 20, 3 << 20},             // RX 6700 XT
    {"gfx1032", Family::Rdna2, 4, 16, 2 << 20},             // RX 6600 XT
    {"gfx1100", Family::Rdna3, 4, 48, 6 << 20},             // RX 7900 XTX
    {"gfx1101", Family::Rdna3, 4, 30, 4 << 20},             // RX 7800 XT
    {"gfx1102", Family::Rdna3, 4, 16, 2 << 20},             // RX 7600
    {"gfx1103", Family::Rdna3, 4, 6, 2 << 20},              // Radeon 780M
    {"gfx1150", Family::Rdna3, 5, 8, 2 << 20},              // Radeon 890M
    {"gfx1151", Family::Rdna3, 5, 20, 2 << 20},             // Radeon 8060S
    {"gfx1200", Family::Rdna4, 5, 16, 4 << 20},             // RX 9060 XT
    {"gfx1201", Family::Rdna4, 5, 32, 8 << 20},             // RX 9070 XT
});

constexpr std::uint32_t most_threads = 1024;

}  // namespace

const Chip* find_chip(std::string_view arch) {
  const auto* const found = std::ranges::find(chips, arch, &Chip::name);
  return found != chips.end() ? found : nullptr;
}

const Chip& chip_named(std::string_view arch) {
  if (const Chip* chip = find_chip(arch)) return *chip;
  std::string names;
  for (const Chip& chip : chips) names.append(names.empty() ? "" : ", ").append(chip.name);
  throw sdk::Failure(TG_INVALID_ARGUMENT,
                     "AMD's ARCH is one of " + names + "; not '" + std::string(arch) + "'");
}

tg_target target_of(const Chip& chip) {
  tg_target target{.size = sizeof(tg_target),
                   .flags = TG_TARGET_FMA,
                   .dtypes = sdk::all_dtypes,
                   .index_bits = 64,
                   .cores = chip.multiprocessors,
                   .vector_bytes = memory_alignment,
                   .vector_registers = 256,
                   .cache_bytes = {32 << 10, chip.l2_bytes / chip.multiprocessors},
                   .cache_line_bytes = 128,
                   .subgroup_size = chip.wave_size(),
                   .max_group_invocations = most_threads,
                   .max_group_size = {most_threads, most_threads, most_threads},
                   // The hardware counts a grid's threads in 32 bits.
                   .max_grid = {UINT32_MAX / most_threads, 65535, 65535},
                   // Together they fill the 4096 bytes of a kernel's arguments.
                   .max_bindings = 256,
                   .max_scalars = 256,
                   .binding_alignment = memory_alignment,
                   // The rest is for the gaps that align one array after another.
                   .shared_bytes = chip.shared_bytes - 512,
                   // The driver reserves it for every thread that the device can hold.
                   .max_private_bytes = 4 << 10};
  if (chip.family == Family::Rdna2) {
    target.dtypes &= ~sdk::dtype_set(TG_BF16);
  } else {
    for (const std::uint8_t input : {TG_F16, TG_BF16})
      target.fragments[target.fragment_count++] = {16, 16, 16, input, TG_F32};
  }
  sdk::name_target(target, "LLVM", chip.name);
  return target;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  sdk::require_renderer(*request, "LLVM");
  const tg_target target = target_of(chip_named(request->arch));
  sdk::describe_absent_gpu(*devices, target);
}

}  // namespace tg::amd
