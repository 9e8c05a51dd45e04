#include "target.hpp"

#include <algorithm>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

std::string arch_of(const Traits& traits) {
  std::string arch;
  const auto add = [&](bool is_present, const std::string& word) {
    if (is_present) arch += (arch.empty() ? "" : ",") + word;
  };
  add(traits.has_float16, "f16");
  add(traits.keeps_float16_denormals, "f16-denormals");
  add(traits.has_float64, "f64");
  add(traits.subgroup_size > 0, "subgroups=" + std::to_string(traits.subgroup_size));
  add(!traits.fragments.empty(), "matrices");
  return arch;
}

void add_feature(Traits& traits, const std::string& word) {
  constexpr std::uint32_t largest_subgroup = 128;
  for (std::uint32_t size = 2; size <= largest_subgroup; size *= 2) {
    if (word != "subgroups=" + std::to_string(size)) continue;
    traits.subgroup_size = size;
    return;
  }
  if (word == "f16") {
    traits.has_float16 = true;
  } else if (word == "f16-denormals") {
    traits.has_float16 = traits.keeps_float16_denormals = true;
  } else if (word == "f64") {
    traits.has_float64 = true;
  } else if (word == "matrices") {
    traits.fragments = {{16, 16, 16, TG_F16, TG_F32}, {16, 16, 16, TG_F16, TG_F16}};
  } else {
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "VULKAN's ARCH lists f16, f16-denormals, f64, matrices and subgroups=N, for "
                       "a power of two up to 128; not '" +
                           word + "'");
  }
}

Traits traits_of(std::string_view arch) {
  Traits traits{.limits = {.maxStorageBufferRange = 1U << 30,
                           .maxPerStageDescriptorStorageBuffers = 32,
                           .maxDescriptorSetStorageBuffers = 32,
                           .maxComputeSharedMemorySize = 32 << 10,
                           .maxComputeWorkGroupCount = {65535, 65535, 65535},
                           .maxComputeWorkGroupInvocations = 1024,
                           .maxComputeWorkGroupSize = {1024, 1024, 64},
                           .minStorageBufferOffsetAlignment = 256}};
  for (const std::string& word : sdk::split(arch)) add_feature(traits, word);
  if (traits.fragments.empty()) return traits;
  if (!traits.has_float16 || traits.subgroup_size == 0)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "an ARCH with matrices needs f16 and subgroups=N too");
  if (!compiles_matrices())
    throw sdk::Failure(TG_INVALID_ARGUMENT, "matrices need a build with glslang 13 or later");
  return traits;
}

}  // namespace

tg_target target_of(const Traits& traits) {
  const VkPhysicalDeviceLimits& limits = traits.limits;
  constexpr VkDeviceSize longest_vector = 4 * sizeof(double);
  tg_target target{.size = sizeof(tg_target),
                   .flags = TG_TARGET_FLUSHES_DENORMALS,
                   .index_bits = 32,
                   .cores = traits.cores,
                   .vector_bytes = 16,
                   .vector_registers = traits.registers,
                   .subgroup_size = traits.subgroup_size,
                   .max_group_invocations = limits.maxComputeWorkGroupInvocations,
                   // One is kept for scalars that do not fit in the push constants.
                   .max_bindings = std::min({limits.maxPerStageDescriptorStorageBuffers,
                                             limits.maxDescriptorSetStorageBuffers, 65U}) -
                                   1,
                   .binding_alignment = static_cast<std::uint32_t>(
                       std::max(limits.minStorageBufferOffsetAlignment, longest_vector)),
                   .max_binding_bytes = limits.maxStorageBufferRange,
                   // The rest is for the gaps that align one array after another.
                   .shared_bytes = limits.maxComputeSharedMemorySize - 512,
                   .max_private_bytes = 4 << 10,
                   .max_loop_iterations = traits.max_loop_iterations,
                   .fragment_count = static_cast<std::uint32_t>(
                       std::min(traits.fragments.size(), std::size(target.fragments)))};
  std::copy_n(traits.fragments.begin(), target.fragment_count, target.fragments);
  for (int axis = 0; axis < 3; ++axis) {
    target.max_group_size[axis] = limits.maxComputeWorkGroupSize[axis];
    target.max_grid[axis] =
        std::min<std::uint32_t>(limits.maxComputeWorkGroupCount[axis], INT32_MAX);
  }
  sdk::declare_abilities(target, dialect());
  if (!traits.has_float16) target.dtypes &= ~sdk::dtype_set(TG_F16);
  if (!traits.has_float64) target.dtypes &= ~sdk::dtype_set(TG_F64);
  sdk::name_target(target, renderer, arch_of(traits));
  return target;
}

bool keeps_float16_denormals(const tg_target& target) {
  return std::ranges::count(sdk::split(target.arch), "f16-denormals") > 0;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  sdk::require_renderer(*request, renderer);
  const tg_target target = target_of(traits_of(request->arch));
  const tg_device_info info{sizeof info, TG_RANK_DISCRETE, "a GPU that ARCH describes", 0, &target};
  devices->add(devices->context, &info);
}

}  // namespace tg::vulkan
