#include "discovery.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::webgpu {
namespace {

/// Lavapipe leaves an invocation's loops, with no error, after 65535 iterations in all. Some go
/// to clearing shared memory, which WGSL demands.
constexpr std::uint64_t lavapipe_iterations = 65535 - 2048;
/// WebGPU does not report a device's cores. This is a middling GPU's number.
constexpr std::uint32_t assumed_cores = 32;

tg_target target_of(const WGPULimits& limits, bool is_cpu, bool is_lavapipe) {
  const std::uint32_t groups =
      std::min<std::uint32_t>(limits.maxComputeWorkgroupsPerDimension, INT32_MAX);
  tg_target target{
      .size = sizeof(tg_target),
      .flags = TG_TARGET_FLUSHES_DENORMALS | TG_TARGET_EXCLUSIVE_BINDINGS,
      .index_bits = 32,
      .cores = is_cpu ? 4 : assumed_cores,
      .vector_bytes = 16,
      // Large register tiles take a CPU long to compile, and do not fit it.
      .vector_registers = is_cpu ? 32U : 128U,
      .max_group_invocations = limits.maxComputeInvocationsPerWorkgroup,
      .max_group_size = {limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY,
                         limits.maxComputeWorkgroupSizeZ},
      .max_grid = {groups, groups, groups},
      .max_bindings = std::min(limits.maxStorageBuffersPerShaderStage, most_bindings),
      .max_scalars = most_scalars,
      .binding_alignment = limits.minStorageBufferOffsetAlignment,
      // A byte's position has to fit 32 bits.
      .max_binding_bytes = std::min({limits.maxStorageBufferBindingSize, limits.maxBufferSize,
                                     std::uint64_t{INT32_MAX}}) /
                           4 * 4,
      // The rest is for the gaps that align one array after another.
      .shared_bytes = limits.maxComputeWorkgroupStorageSize - 512,
      .max_private_bytes = 1 << 10,
      .max_loop_iterations = is_lavapipe ? lavapipe_iterations : 0};
  sdk::declare_abilities(target, dialect());
  sdk::name_target(target, renderer, "");
  return target;
}

/// Whether the adapter answered.
bool examine(Found& found) {
  WGPUAdapterInfo info{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is filled in
  if (gpu().wgpuAdapterGetLimits(found.adapter, &found.limits) != WGPUStatus_Success ||
      gpu().wgpuAdapterGetInfo(found.adapter, &info) != WGPUStatus_Success)
    return false;
  found.description.append(to_text(info.device)).append(", ").append(to_text(info.description));
  const bool is_cpu = info.adapterType == WGPUAdapterType_CPU;
  found.rank = is_cpu                                            ? TG_RANK_EMULATED
               : info.adapterType == WGPUAdapterType_DiscreteGPU ? TG_RANK_DISCRETE
                                                                 : TG_RANK_INTEGRATED;
  found.target = target_of(found.limits, is_cpu, found.description.starts_with("llvmpipe"));
  gpu().wgpuAdapterInfoFreeMembers(info);
  return true;
}

/// wgpu-native always asks Vulkan for windows, so Mesa looks for a Wayland display when it lists
/// devices. Where there can be none, as in a container, libwayland prints errors that mean nothing.
class QuietWayland {
 public:
  QuietWayland() {
    if (std::getenv("XDG_RUNTIME_DIR") != nullptr || std::getenv("WAYLAND_DISPLAY") != nullptr)
      return;
    void* library = dlopen("libwayland-client.so.0", RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) return;
    set_log_ = reinterpret_cast<decltype(set_log_)>(dlsym(library, "wl_log_set_handler_client"));
    if (set_log_ != nullptr) set_log_([](const char*, std::va_list) {});
  }
  QuietWayland(const QuietWayland&) = delete;
  QuietWayland& operator=(const QuietWayland&) = delete;
  ~QuietWayland() {
    if (set_log_ != nullptr)
      set_log_(
          [](const char* format, std::va_list values) { std::vfprintf(stderr, format, values); });
  }

 private:
  void (*set_log_)(void (*)(const char*, std::va_list)) = nullptr;
};

std::vector<Found> list_adapters() {
  const auto enumerate = gpu().wgpuInstanceEnumerateAdapters;
  const QuietWayland quiet;
  std::vector<WGPUAdapter> adapters(enumerate(gpu().instance, nullptr, nullptr));
  if (!adapters.empty()) adapters.resize(enumerate(gpu().instance, nullptr, adapters.data()));
  std::vector<Found> usable;
  for (WGPUAdapter adapter : adapters) {
    if (Found found{adapter}; examine(found)) usable.push_back(std::move(found));
  }
  std::ranges::stable_sort(usable, std::greater(), &Found::rank);
  return usable;
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, renderer);
  if (*request.arch != '\0')
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "WEBGPU takes no ARCH: its driver compiles for the device");
  // Never destroyed: a device may be opened from the destructor of a global.
  static const std::vector<Found>& usable = *new std::vector(list_adapters());
  if (usable.empty()) {
    throw sdk::Failure(TG_NO_DEVICE,
                       "wgpu-native finds no adapter; install the Vulkan loader and your GPU's "
                       "driver, or mesa-vulkan-drivers to run on the CPU");
  }
  return usable;
}

}  // namespace tg::webgpu
