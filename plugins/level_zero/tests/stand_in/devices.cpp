// The driver, its devices, contexts and memory.
#include <bit>
#include <cstdio>

#include "state.hpp"

namespace stand_in {
namespace {

/// They have the limits of the three ARCHs.
std::array<Gpu, 3> gpus{{{"Stand-in pvc", 1, 1024, 128 << 10, true},
                         {"Stand-in dg2", 2, 1024, 64 << 10, false},
                         {"Stand-in tgllp", 3, 256, 64 << 10, false, true}}};

void start(ze_init_flags_t /*flags*/) {}

void list_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
  answer(count, drivers, std::array{reinterpret_cast<ze_driver_handle_t>(&gpus)});
}

void describe_driver(ze_driver_handle_t /*driver*/, ze_driver_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
  properties->driverVersion = controls().driver_version;
}

void list_devices(ze_driver_handle_t /*driver*/, std::uint32_t* count,
                  ze_device_handle_t* devices) {
  std::vector<ze_device_handle_t> all;
  for (Gpu& gpu : gpus) all.push_back(reinterpret_cast<ze_device_handle_t>(&gpu));
  answer(count, devices, all);
}

void describe_device(ze_device_handle_t device, ze_device_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  const Gpu& gpu = gpu_of(device);
  *properties = {.stype = properties->stype,
                 .type = ZE_DEVICE_TYPE_GPU,
                 .deviceId = gpu.id,
                 .flags = gpu.is_integrated ? unsigned{ZE_DEVICE_PROPERTY_FLAG_INTEGRATED} : 0U,
                 .maxMemAllocSize = largest_usual_allocation,
                 .physicalEUSimdWidth = gpu.has_f64 ? 16U : 8U,
                 .numSubslicesPerSlice = 4,
                 .numSlices = 2,
                 .timerResolution = nanoseconds_per_tick,
                 .timestampValidBits = timestamp_bits};
  std::snprintf(properties->name, sizeof properties->name, "%s", gpu.name);
}

void describe_compute(ze_device_handle_t device, ze_device_compute_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  const std::uint32_t threads = gpu_of(device).most_threads;
  *properties = {properties->stype,
                 nullptr,
                 threads,
                 threads,
                 threads,
                 threads,
                 UINT32_MAX,
                 UINT32_MAX,
                 UINT32_MAX,
                 gpu_of(device).shared_bytes,
                 2,
                 {16, 32}};
}

void describe_modules(ze_device_handle_t device, ze_device_module_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  *properties = {.stype = properties->stype,
                 .spirvVersionSupported = ZE_MAKE_VERSION(1, 2),
                 .flags = ZE_DEVICE_MODULE_FLAG_FP16 |
                          (gpu_of(device).has_f64 ? unsigned{ZE_DEVICE_MODULE_FLAG_FP64} : 0U),
                 .fp32flags = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_FMA |
                              ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
                 .maxArgumentsSize = 2048};
}

void describe_memory(ze_device_handle_t /*device*/, std::uint32_t* count,
                     ze_device_memory_properties_t* kinds) {
  constexpr auto type = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
  if (kinds != nullptr) require_type(kinds, type);
  answer(count, kinds, {{{.stype = type, .totalSize = Controls().memory_bytes}}});
}

void describe_caches(ze_device_handle_t /*device*/, std::uint32_t* count,
                     ze_device_cache_properties_t* caches) {
  constexpr auto type = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
  if (caches != nullptr) require_type(caches, type);
  answer(count, caches, {{{.stype = type, .cacheSize = 16 << 20}}});
}

/// The first group only copies.
void describe_queues(ze_device_handle_t /*device*/, std::uint32_t* count,
                     ze_command_queue_group_properties_t* groups) {
  constexpr auto type = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
  constexpr std::uint32_t copies = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  if (groups != nullptr) require_type(groups, type);
  answer(count, groups,
         {{{type, nullptr, copies, 4, 1},
           {type, nullptr, copies | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, 4, 1}}});
}

void create_context(ze_driver_handle_t /*driver*/, const ze_context_desc_t* description,
                    ze_context_handle_t* context) {
  require_type(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  add<Context>(context);
}

void destroy_context(ze_context_handle_t context) {
  require(find<Context>(context)->memory.empty() && find<Context>(context)->host.empty(),
          "a context's memory is freed before it");
  destroy<Context>(context);
}

void allocate_on_device(ze_context_handle_t handle, const ze_device_mem_alloc_desc_t* description,
                        std::size_t bytes, std::size_t /*alignment*/, ze_device_handle_t device,
                        void** pointer) {
  require(description->stype == ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
          "a struct has its own type");
  const auto* relaxed =
      static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(description->pNext);
  if (relaxed != nullptr)
    require_type(relaxed, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  require(
      bytes <= largest_usual_allocation ||
          (relaxed != nullptr && relaxed->flags == ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE),
      "a large allocation relaxes the limit", ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  const auto context = find<Context>(handle);
  context->use(device);
  *pointer = std::bit_cast<void*>(context->memory.allocate(bytes));
}

void allocate_on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description,
                      std::size_t bytes, std::size_t /*alignment*/, void** pointer) {
  require_type(description, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  *pointer = std::bit_cast<void*>(find<Context>(context)->host.allocate(bytes));
}

void free_memory(ze_context_handle_t context, void* pointer) {
  find<Context>(context)->memory_at(address_of(pointer)).free(address_of(pointer));
}

}  // namespace

const Vendor vendor{"Level Zero",
                    ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
                    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                    ZE_RESULT_ERROR_DEVICE_LOST,
                    ZE_RESULT_NOT_READY};

Objects& objects() {
  // They outlive the destructors of a program's globals.
  static auto& all = *new Objects;
  return all;
}

const Gpu& gpu_of(ze_device_handle_t device) {
  const auto* gpu = reinterpret_cast<const Gpu*>(device);
  require(gpu >= gpus.data() && gpu <= &gpus.back(), "the device exists");
  return *gpu;
}

void Context::use(ze_device_handle_t device) {
  require_alive();
  require(gpu == nullptr || gpu == &gpu_of(device), "a context of several devices is implemented");
  gpu = &gpu_of(device);
}

void Context::require_alive() const {
  if (fault != 0) throw Status{fault};
}

ze_dditable_t all_tables() {
  ze_dditable_t tables{};
  tables.Global.pfnInit = entry<start>;
  tables.Driver.pfnGet = entry<list_drivers>;
  tables.Driver.pfnGetProperties = entry<describe_driver>;
  tables.Device.pfnGet = entry<list_devices>;
  tables.Device.pfnGetProperties = entry<describe_device>;
  tables.Device.pfnGetComputeProperties = entry<describe_compute>;
  tables.Device.pfnGetModuleProperties = entry<describe_modules>;
  tables.Device.pfnGetMemoryProperties = entry<describe_memory>;
  tables.Device.pfnGetCacheProperties = entry<describe_caches>;
  tables.Device.pfnGetCommandQueueGroupProperties = entry<describe_queues>;
  tables.Context.pfnCreate = entry<create_context>;
  tables.Context.pfnDestroy = entry<destroy_context>;
  tables.Mem.pfnAllocDevice = entry<allocate_on_device>;
  tables.Mem.pfnAllocHost = entry<allocate_on_host>;
  tables.Mem.pfnFree = entry<free_memory>;
  add_modules(tables);
  add_commands(tables);
  return tables;
}

}  // namespace stand_in
