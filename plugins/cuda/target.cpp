#include "target.hpp"

#include <array>

#include "nvrtc.hpp"
#include "tg/sdk/discovery.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::cuda {
namespace {

constexpr std::array<Chip, 8> chips{{
    {70, 80, 80, 96 << 10, 6 << 20},       // V100
    {75, 80, 40, 64 << 10, 4 << 20},       // T4
    {80, 80, 108, 163 << 10, 40 << 20},    // A100
    {86, 80, 82, 99 << 10, 6 << 20},       // RTX 3090
    {89, 80, 128, 99 << 10, 72 << 20},     // RTX 4090
    {90, 80, 132, 227 << 10, 50 << 20},    // H100
    {100, 86, 148, 227 << 10, 126 << 20},  // B200
    {120, 87, 170, 99 << 10, 96 << 20},    // RTX 5090
}};

constexpr const char* tf32_suffix = ",tf32";

/// The version of NVRTC is a part of it, since the code depends on that.
std::string full_arch(const Chip& chip, std::string_view renderer) {
  if (chip.allows_tf32 && (chip.capability < ampere || renderer != llvm_renderer))
    throw sdk::Failure(TG_INVALID_ARGUMENT, "tf32 needs sm_80 or later, and the renderer LLVM");
  if (renderer == llvm_renderer) return chip.name() + (chip.allows_tf32 ? tf32_suffix : "");
  if (renderer == source_renderer) return chip.name() + ",nvrtc=" + nvrtc_version_for(chip);
  throw sdk::Failure(TG_INVALID_ARGUMENT,
                     "unknown renderer '" + std::string(renderer) + "': there are LLVM and CUDA");
}

}  // namespace

Chip chip_named(std::string_view arch) {
  arch = arch.substr(0, arch.find(",nvrtc="));
  std::string names;
  for (Chip chip : chips) {
    chip.allows_tf32 = arch == chip.name() + tf32_suffix;
    if (chip.name() == arch || chip.allows_tf32) return chip;
    names += (names.empty() ? "" : ", ") + chip.name();
  }
  throw sdk::Failure(TG_INVALID_ARGUMENT,
                     "CUDA's ARCH is one of " + names + "; not '" + std::string(arch) + "'");
}

const Chip* chip_for(int capability) {
  const Chip* newest = nullptr;
  for (const Chip& chip : chips) {
    if (chip.capability <= capability) newest = &chip;
  }
  return newest;
}

tg_target target_of(const Chip& chip, std::string_view renderer) {
  if (renderer.empty()) renderer = llvm_renderer;
  tg_target target{.size = sizeof(tg_target),
                   .flags = TG_TARGET_FMA,
                   .dtypes = sdk::all_dtypes,
                   .index_bits = 64,
                   .cores = chip.multiprocessors,
                   .vector_bytes = memory_alignment,
                   .vector_registers = 255,
                   // The nearest cache and shared memory are one store.
                   .cache_bytes = {chip.shared_bytes, chip.l2_bytes / chip.multiprocessors},
                   .cache_line_bytes = 128,
                   .subgroup_size = warp_size,
                   .max_group_invocations = 1024,
                   .max_group_size = {1024, 1024, 64},
                   .max_grid = {INT32_MAX, 65535, 65535},
                   // Together they fill the 4096 bytes of a kernel's parameters.
                   .max_bindings = 256,
                   .max_scalars = 256,
                   .binding_alignment = memory_alignment,
                   // The rest is for the gaps that align one array after another.
                   .shared_bytes = chip.shared_bytes - 512,
                   // The driver reserves it for every thread that the device can hold.
                   .max_private_bytes = 4 << 10};
  const bool has_llvm = renderer == llvm_renderer;
  if (chip.capability >= ampere && has_llvm) sdk::add_op(target, TG_OP_STAGE);
  if (chip.allows_tf32) target.fragments[target.fragment_count++] = {16, 16, 8, TG_F32, TG_F32};
  if (chip.capability >= turing || has_llvm)
    target.fragments[target.fragment_count++] = {16, 16, 16, TG_F16, TG_F32};
  if (chip.capability >= ampere) {
    target.fragments[target.fragment_count++] = {16, 16, 16, TG_BF16, TG_F32};
  } else {
    target.dtypes &= ~sdk::dtype_set(TG_BF16);
  }
  sdk::name_target(target, renderer, full_arch(chip, renderer));
  return target;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  const tg_target target = target_of(chip_named(request->arch), request->renderer);
  sdk::describe_absent_gpu(*devices, target);
}

}  // namespace tg::cuda
