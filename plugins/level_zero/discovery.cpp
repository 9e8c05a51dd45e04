#include "discovery.hpp"

#include <algorithm>
#include <span>

#include "tg/sdk/discovery.hpp"

namespace tg::level_zero {
namespace {

template <typename Properties, typename Handle>
Properties query(const sdk::DriverCall<check, ze_result_t(Handle, Properties*)>& call,
                 Handle handle, ze_structure_type_t type) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it
  Properties properties{type};
  call(handle, &properties);
  return properties;
}

/// A new driver thus gets new native code.
std::string identity_of(const Found& found, std::uint32_t driver_version,
                        const ze_native_kernel_uuid_t& format) {
  std::string identity = std::string(identity_mark) + std::to_string(found.properties.vendorId) +
                         "-" + std::to_string(found.properties.deviceId) + "-" +
                         std::to_string(driver_version) + "-";
  for (const std::uint8_t byte : format.id) {
    for (const int digit : {byte / 16, byte % 16}) identity += "0123456789abcdef"[digit];
  }
  return identity;
}

Chip chip_of(const Found& found, const ze_device_module_properties_t& module) {
  const auto compute = query(ze().zeDeviceGetComputeProperties, found.device,
                             ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  const std::span sizes(compute.subGroupSizes,
                        std::min<std::size_t>(compute.numSubGroupSizes, ZE_SUBGROUPSIZE_COUNT));
  Chip chip{
      .cores = std::max(found.properties.numSlices * found.properties.numSubslicesPerSlice, 1U),
      .lanes = std::clamp(found.properties.physicalEUSimdWidth, 8U, 16U),
      .threads = std::clamp(std::min(compute.maxTotalGroupSize, compute.maxGroupSizeX),
                            subgroup_size, 1024U),
      .shared_bytes = compute.maxSharedLocalMemory,
      .f64 = (module.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0,
      .f16 = (module.flags & ZE_DEVICE_MODULE_FLAG_FP16) != 0,
      .subgroups = std::ranges::count(sizes, subgroup_size) > 0,
      .fma = (module.fp32flags & ZE_DEVICE_FP_FLAG_FMA) != 0,
      .denormals = (module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM) != 0,
      .argument_bytes = std::min(module.maxArgumentsSize, 4096U),
      .groups = std::min(
          {compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ, Chip().groups})};
  for (const auto& cache : list_of(
           ze().zeDeviceGetCacheProperties,
           ze_device_cache_properties_t{ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES}, found.device))
    chip.cache_kib = std::max<std::uint32_t>(chip.cache_kib, cache.cacheSize >> 10);
  return chip;
}

Found examine(ze_driver_handle_t driver, ze_device_handle_t device, const std::string& arch) {
  Found found{driver, device,
              query(ze().zeDeviceGetProperties, device, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES)};
  const std::uint32_t version =
      query(ze().zeDriverGetProperties, driver, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES).driverVersion;
  found.properties.name[ZE_MAX_DEVICE_NAME - 1] = '\0';
  found.description = std::string(found.properties.name) + ", driver " +
                      std::to_string(version >> 24) + "." + std::to_string(version >> 16 & 255) +
                      "." + std::to_string(version & 65535);
  // Allocations go to the first kind of memory.
  const auto memories =
      list_of(ze().zeDeviceGetMemoryProperties,
              ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES}, device);
  found.memory_bytes = memories.empty() ? found.properties.maxMemAllocSize : memories[0].totalSize;

  const auto module =
      query(ze().zeDeviceGetModuleProperties, device, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  found.divides_exactly = (module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT) != 0;
  const Chip chip = chip_of(found, module);
  found.target = arch.empty()
                     ? target_of(chip, identity_of(found, version, module.nativeKernelSupported))
                     : target_of(Chip::parse(arch));

  const auto groups =
      list_of(ze().zeDeviceGetCommandQueueGroupProperties,
              ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
              device);
  constexpr std::uint32_t needed =
      ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  while (found.queue_group < groups.size() && (groups[found.queue_group].flags & needed) != needed)
    ++found.queue_group;

  if (found.queue_group == groups.size() || module.spirvVersionSupported < ZE_MAKE_VERSION(1, 2)) {
    found.obstacle = found.description + " runs no kernels of SPIR-V 1.2";
  } else if (!arch.empty() && !chip.covers(Chip::parse(arch))) {
    found.obstacle = found.description + " cannot run code for " + arch;
  }
  const bool is_integrated = (found.properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0;
  found.rank = !found.obstacle.empty() ? TG_RANK_INTERPRETER
               : is_integrated         ? TG_RANK_INTEGRATED
                                       : TG_RANK_DISCRETE;
  return found;
}

std::vector<Found> all_devices(const std::string& arch) {
  const auto& start = ze().zeInit;
  constexpr const char* remedy =
      "install Intel's compute runtime, and see that this user may open /dev/dri/renderD*";
  try {
    check_explaining(start.unchecked(ZE_INIT_FLAG_GPU_ONLY), start.name, remedy);
  } catch (const sdk::Failure& failure) {
    throw sdk::Failure(TG_NO_DEVICE, failure.what());
  }
  std::vector<Found> found;
  for (auto* driver : list_of(ze().zeDriverGet, ze_driver_handle_t{})) {
    for (auto* device : list_of(ze().zeDeviceGet, ze_device_handle_t{}, driver)) {
      // Another library may have started the loader for every kind of device.
      if (query(ze().zeDeviceGetProperties, device, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES).type ==
          ZE_DEVICE_TYPE_GPU)
        found.push_back(examine(driver, device, arch));
    }
  }
  if (found.empty()) throw sdk::Failure(TG_NO_DEVICE, std::string("there is no GPU; ") + remedy);
  return found;
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, "LLVM");
  // A wrong one is refused whether or not there is a driver.
  if (*request.arch != '\0') Chip::parse(request.arch);
  return sdk::with_one_that_opens(all_devices(request.arch));
}

std::optional<Found> device_of(const tg_target& target) try {
  const std::string_view arch = target.arch;
  if (arch.find(identity_mark) == std::string_view::npos) return std::nullopt;
  for (Found& found : all_devices("")) {
    if (found.target.arch == arch) return std::move(found);
  }
  return std::nullopt;
} catch (const sdk::Failure& failure) {
  if (failure.status() != TG_NO_DEVICE) throw;
  return std::nullopt;
}

}  // namespace tg::level_zero
