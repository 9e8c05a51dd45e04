#include "discovery.hpp"

#include <algorithm>
#include <optional>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::opencl {
namespace {

template <typename Value>
Value info(cl_device_id device, cl_device_info name) {
  Value value{};
  check(cl().clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
  return value;
}

template <typename Item>
std::vector<Item> info_list(cl_device_id device, cl_device_info name) {
  std::size_t bytes = 0;
  check(cl().clGetDeviceInfo(device, name, 0, nullptr, &bytes), "clGetDeviceInfo");
  std::vector<Item> items(bytes / sizeof(Item) + 1);
  check(cl().clGetDeviceInfo(device, name, bytes, items.data(), nullptr), "clGetDeviceInfo");
  return items;
}

std::string info_text(cl_device_id device, cl_device_info name) {
  return info_list<char>(device, name).data();
}

bool has_extension(cl_device_id device, const char* name) {
  return std::ranges::count(sdk::split(info_text(device, CL_DEVICE_EXTENSIONS), ' '), name) > 0;
}

/// Why tg cannot use the device, if so.
std::optional<std::string> obstacle(cl_device_id device) {
  const std::string version = info_text(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
    return "is older than OpenCL 1.2";
  if (info<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) return "is not available";
  if (info<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "has no compiler";
  if (info<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "is big-endian";
  if (info_text(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !has_extension(device, "cles_khr_int64")) {
    return "has no 64-bit integers";
  }
  return std::nullopt;
}

tg_target target_of(cl_device_id device, const std::string& identity) {
  const auto floats = info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  // A binding takes a pointer and an offset, and a scalar one word.
  const auto parameter_words =
      std::min<std::size_t>(info<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) / 8, 512);
  const auto narrow = [](std::size_t value) {
    return static_cast<std::uint32_t>(std::min<std::size_t>(value, INT32_MAX));
  };
  tg_target target{
      .size = sizeof(tg_target),
      .flags = ((floats & CL_FP_FMA) != 0 ? std::uint32_t{TG_TARGET_FMA} : 0) |
               ((floats & CL_FP_DENORM) != 0 ? 0 : std::uint32_t{TG_TARGET_FLUSHES_DENORMALS}),
      .index_bits = info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS),
      .cores = info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      // OpenCL reports neither of these two: a 128-bit load, and a modest register file.
      .vector_bytes = 16,
      .vector_registers = 128,
      .cache_line_bytes = info<cl_uint>(device, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
      .max_group_invocations = narrow(info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
      .max_bindings = narrow(parameter_words / 4),
      .max_scalars = narrow(parameter_words / 2),
      .binding_alignment = 8,
      .max_binding_bytes = info<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      // A driver may need a little for itself, and one on a CPU reports a whole cache.
      .shared_bytes =
          std::min<cl_ulong>(info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE), 64 << 10) * 15 / 16,
      .max_private_bytes = 4 << 10};
  const auto sizes = info_list<std::size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    target.max_group_size[axis] = axis + 1 < sizes.size() ? narrow(sizes[axis]) : 1;
    // OpenCL reports no limit on groups. This is the least that Vulkan and CUDA promise.
    target.max_grid[axis] = 65535;
  }
  sdk::declare_abilities(target, dialect());
  if (!has_extension(device, "cl_khr_fp64")) target.dtypes &= ~sdk::dtype_set(TG_F64);
  sdk::name_target(target, renderer, identity);
  return target;
}

Found describe_device(cl_device_id device) {
  Found found{.id = device,
              .description = info_text(device, CL_DEVICE_NAME) + ", driver " +
                             info_text(device, CL_DRIVER_VERSION),
              .rank = TG_RANK_DISCRETE,
              .memory_bytes = info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
              .build_options = "-cl-std=CL1.2 -w"};
  if (info<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE)
    found.rank = TG_RANK_INTEGRATED;
  if ((info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0)
    found.rank = TG_RANK_EMULATED;
  if ((info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    found.build_options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  found.target = target_of(device, found.description);
  return found;
}

/// A platform whose driver fails has no devices, and hides no other's.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  if (cl().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  check(cl().clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<cl_device_id> all;
  for (cl_platform_id platform : platforms) {
    if (cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    std::vector<cl_device_id> devices(count);
    if (cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr) !=
        CL_SUCCESS)
      continue;
    all.insert(all.end(), devices.begin(), devices.end());
  }
  return all;
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, renderer);
  if (*request.arch != '\0')
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "OPENCL takes no ARCH: its driver compiles for the device");
  const bool wants_adreno = std::string_view(request.name) == "QCOM";
  std::vector<Found> found;
  std::string reasons;
  for (cl_device_id device : all_devices()) {
    const std::string name = info_text(device, CL_DEVICE_NAME);
    const auto reason = wants_adreno && name.find("Adreno") == std::string::npos
                            ? "is not an Adreno"
                            : obstacle(device);
    if (reason) {
      reasons += name + " " + *reason + "; ";
    } else {
      found.push_back(describe_device(device));
    }
  }
  if (found.empty()) {
    throw sdk::Failure(
        TG_NO_DEVICE, (reasons.empty() ? "no OpenCL driver has a device; " : reasons) +
                          "install your GPU's OpenCL driver, or pocl-opencl-icd to run on the CPU");
  }
  std::ranges::stable_sort(found, std::greater(), &Found::rank);
  return found;
}

}  // namespace tg::opencl
