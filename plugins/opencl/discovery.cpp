#include "discovery.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::opencl {
namespace {

template <typename Value>
Value info(cl_device_id device, cl_device_info name) {
  Value value{};
  check(cl().clGetDeviceInfo(device, name, sizeof(Value), static_cast<void*>(&value), nullptr),
        "clGetDeviceInfo");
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

/// Such as "1.2", from "OpenCL 1.2 and the vendor's words".
std::string version_of(cl_device_id device) {
  const std::vector<std::string> words = sdk::split(info_text(device, CL_DEVICE_VERSION), ' ');
  return words.size() > 1 ? words[1] : "";
}

/// Why tg cannot use the device, if so.
std::optional<std::string> obstacle(cl_device_id device) {
  if (version_of(device) < "1.2") return "is older than OpenCL 1.2";
  if (info<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) return "is not available";
  if (info<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "has no compiler";
  if (info<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "is big-endian";
  if (info_text(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !has_extension(device, "cles_khr_int64")) {
    return "has no 64-bit integers";
  }
  // The embedded profile may lack either.
  constexpr cl_device_fp_config ieee = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  if ((info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & ieee) != ieee)
    return "has no infinities, or does not round to nearest";
  return std::nullopt;
}

std::uint32_t narrow(std::size_t value) {
  return static_cast<std::uint32_t>(std::min<std::size_t>(value, INT32_MAX));
}

/// Zero where a subgroup cannot shuffle.
std::uint32_t subgroup_size_of(cl_device_id device) {
  // The loader may have a call that an older driver lacks.
  if (!has_extension(device, "cl_khr_subgroup_shuffle") || version_of(device) < "2.1" ||
      cl().clGetKernelSubGroupInfo == nullptr) {
    return 0;
  }
  // A driver picks the size for each kernel. A larger one serves as well, and `load` checks it.
  constexpr std::uint32_t least_usual = 8;
  if (!has_extension(device, "cl_intel_required_subgroup_size")) return least_usual;
  const auto sizes = info_list<std::size_t>(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL);
  return std::ranges::count(sizes, 16U) > 0 ? 16 : narrow(sizes[0]);
}

/// Groups of threads that share memory.
void describe_as_gpu(cl_device_id device, tg_target& target) {
  // OpenCL reports neither of these two: a 128-bit load, and a modest register file.
  target.vector_bytes = 16;
  target.vector_registers = 128;
  target.subgroup_size = subgroup_size_of(device);
  target.max_group_invocations = narrow(info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  const auto sizes = info_list<std::size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (std::size_t axis = 0; axis < 3; ++axis)
    target.max_group_size[axis] = axis + 1 < sizes.size() ? narrow(sizes[axis]) : 1;
  // A driver may need a little for itself, and one on a CPU reports a whole cache.
  target.shared_bytes =
      std::min<cl_ulong>(info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE), 64 << 10) * 15 / 16;
  target.max_private_bytes = 4 << 10;
}

/// One thread a group, with vector registers and caches.
void describe_as_cpu(cl_device_id device, tg_target& target) {
  const auto floats = info<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  target.vector_bytes = 4 * std::bit_floor(std::clamp<cl_uint>(floats, 4, 16));
  // OpenCL reports no registers, and only the last cache. These are the least that are usual.
  target.vector_registers = target.vector_bytes == 64 ? 32 : 16;
  target.cache_bytes[0] = 32 << 10;
  target.cache_bytes[1] = 512 << 10;
  target.cache_bytes[2] = info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
  target.max_group_invocations = 1;
  std::ranges::fill(target.max_group_size, 1);
  // It lies on the stack of one of the driver's threads.
  target.max_private_bytes = 1 << 20;
}

tg_target target_of(cl_device_id device, const std::string& identity, bool has_groups) {
  const auto floats = info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  // A binding takes a pointer and an offset, and a scalar one word.
  const auto parameter_words =
      std::min<std::size_t>(info<std::size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) / 8, 512);
  tg_target target{
      .size = sizeof(tg_target),
      .flags = ((floats & CL_FP_FMA) != 0 ? std::uint32_t{TG_TARGET_FMA} : 0) |
               ((floats & CL_FP_DENORM) != 0 ? 0 : std::uint32_t{TG_TARGET_FLUSHES_DENORMALS}),
      .index_bits = info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS),
      .cores = info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .cache_line_bytes = info<cl_uint>(device, CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
      // OpenCL reports no limit on groups. This is the least that Vulkan and CUDA promise.
      .max_grid = {65535, 65535, 65535},
      .max_bindings = narrow(parameter_words / 4),
      .max_scalars = narrow(parameter_words / 2),
      // That of the longest vector, and so of every buffer.
      .binding_alignment = sizeof(cl_long16),
      .max_binding_bytes = info<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
  (has_groups ? describe_as_gpu : describe_as_cpu)(device, target);
  sdk::declare_abilities(target, dialect());
  if (!has_extension(device, "cl_khr_fp64")) target.dtypes &= ~sdk::dtype_set(TG_F64);
  sdk::name_target(target, renderer, identity + (has_groups ? ", groups" : ""));
  return target;
}

Found describe_device(cl_device_id device, bool wants_groups) {
  const auto type = info<cl_device_type>(device, CL_DEVICE_TYPE);
  const bool is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  // The question is deprecated since OpenCL 2.0, so a refusal counts as no.
  cl_bool is_unified = CL_FALSE;
  cl().clGetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified,
                       nullptr);
  const bool is_integrated = is_unified == CL_TRUE;
  Found found{.id = device,
              .platform = info<cl_platform_id>(device, CL_DEVICE_PLATFORM),
              .description = info_text(device, CL_DEVICE_NAME) + ", driver " +
                             info_text(device, CL_DRIVER_VERSION),
              .rank = is_cpu          ? TG_RANK_EMULATED
                      : is_integrated ? TG_RANK_INTEGRATED
                                      : TG_RANK_DISCRETE,
              .memory_bytes = info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
              .local_memory_bytes = info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
              .divides_exactly = (info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                                  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
              .subgroup_language = version_of(device) < "3" ? "CL2.0" : "CL3.0"};
  found.target = target_of(device, found.description, wants_groups || !is_cpu);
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
  const std::string arch = request.arch;
  if (!arch.empty() && arch != "groups")
    throw sdk::Failure(TG_INVALID_ARGUMENT, "OPENCL's only ARCH is 'groups', not '" + arch + "'");
  const bool wants_adreno = std::string_view(request.name) == "QCOM";
  std::vector<Found> found;
  std::string reasons;
  for (cl_device_id device : all_devices()) {
    std::string name = "a device";
    try {
      name = info_text(device, CL_DEVICE_NAME);
      const auto reason = wants_adreno && name.find("Adreno") == std::string::npos
                              ? "is not an Adreno"
                              : obstacle(device);
      if (reason) {
        reasons += name + " " + *reason + "; ";
      } else {
        found.push_back(describe_device(device, arch == "groups"));
      }
    } catch (const sdk::Failure& failure) {
      reasons += name + " cannot be described: " + failure.what() + "; ";
    }
  }
  if (found.empty()) {
    throw sdk::Failure(TG_NO_DEVICE,
                       (reasons.empty() ? "no OpenCL driver has a device; " : reasons) +
                           "install your GPU's OpenCL driver, or PoCL (pocl-opencl-icd on Debian) "
                           "to run on the CPU");
  }
  std::ranges::stable_sort(found, std::greater(), &Found::rank);
  return found;
}

}  // namespace tg::opencl
