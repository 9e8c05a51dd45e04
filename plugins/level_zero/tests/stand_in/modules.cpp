// Modules and kernels. A native binary is a mark, the SPIR-V, and the OpenCL runtime's binary.
#include <cstring>
#include <stdexcept>

#include "state.hpp"

namespace stand_in {
namespace {

struct BuildLog : Counted {
  std::string text;
};

struct BinaryMark {
  std::uint32_t device;
  std::uint32_t driver_version;
  std::uint64_t spirv_bytes;
};

void build(Module& module, const ze_module_desc_t& description) {
  std::string_view code(reinterpret_cast<const char*>(description.pInputModule),
                        description.inputSize);
  const Gpu& gpu = *module.context->gpu;
  const bool is_spirv = description.format == ZE_MODULE_FORMAT_IL_SPIRV;
  if (is_spirv) {
    if (controls().compiles_fail) throw std::runtime_error("the compiler was told to fail");
    ++controls().compiles;
    module.spirv = code;
  } else {
    BinaryMark mark{};
    std::memcpy(&mark, code.data(), std::min(code.size(), sizeof mark));
    require(mark.device == gpu.id && mark.driver_version == controls().driver_version,
            "a native binary is this device's and this driver's",
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    module.spirv = code.substr(sizeof mark, mark.spirv_bytes);
    code.remove_prefix(sizeof mark + mark.spirv_bytes);
  }
  module.entry = Entry::read(module.spirv);
  const Entry& entry = module.entry;
  require((gpu.has_f64 || !entry.has_f64) && entry.shared_bytes <= gpu.shared_bytes &&
              8 * entry.is_address.size() <= 2048 && entry.subgroup_size % 16 == 0,
          "the kernel suits the device");
  const std::string_view options = description.pBuildFlags;
  require(options.find("-ze-opt-greater-than-4GB-buffer-required") != std::string_view::npos,
          "a kernel may get a large buffer");
  gather(entry.name, ".spv", module.spirv);
  if (is_gathering()) return;
  module.program.emplace(
      code, is_spirv, entry.name,
      options.find("-ze-fp32-correctly-rounded-divide-sqrt") != std::string_view::npos);
}

void create_module(ze_context_handle_t context, ze_device_handle_t device,
                   const ze_module_desc_t* description, ze_module_handle_t* module,
                   ze_module_build_log_handle_t* log) {
  require_type(description, ZE_STRUCTURE_TYPE_MODULE_DESC);
  find<Context>(context)->use(device);
  std::string& text = add<BuildLog>(log).text;
  try {
    build(add_to<Module>(find<Context>(context), module), *description);
  } catch (const std::runtime_error& error) {
    text = error.what();
    destroy<Module>(*module);
    throw Status{ZE_RESULT_ERROR_MODULE_BUILD_FAILURE};
  } catch (const Status&) {
    destroy<Module>(*module);
    throw;
  }
}

void read_log(ze_module_build_log_handle_t log, std::size_t* size, char* text) {
  const std::string& whole = find<BuildLog>(log)->text;
  answer(size, text, {whole.c_str(), whole.size() + 1});
}

void read_binary(ze_module_handle_t handle, std::size_t* size, std::uint8_t* bytes) {
  const auto module = find<Module>(handle);
  const BinaryMark mark{module->context->gpu->id, controls().driver_version, module->spirv.size()};
  const std::string binary = std::string(reinterpret_cast<const char*>(&mark), sizeof mark) +
                             module->spirv + (module->program ? module->program->binary() : "");
  answer(size, reinterpret_cast<char*>(bytes), binary);
}

void list_kernels(ze_module_handle_t module, std::uint32_t* count, const char** names) {
  answer(count, names, std::array{find<Module>(module)->entry.name.c_str()});
}

void create_kernel(ze_module_handle_t handle, const ze_kernel_desc_t* description,
                   ze_kernel_handle_t* result) {
  require_type(description, ZE_STRUCTURE_TYPE_KERNEL_DESC);
  const auto module = find<Module>(handle);
  require(module->entry.name == description->pKernelName, "the module has the kernel",
          ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
  auto& kernel = add_to<Kernel>(module->context, result);
  kernel.module = module;
  kernel.arguments.resize(module->entry.is_address.size());
}

void describe_kernel(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
  require_type(properties, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
  const Entry& entry = find<Kernel>(kernel)->module->entry;
  properties->numKernelArgs = entry.is_address.size();
  properties->requiredGroupSizeX = entry.group_size[0];
  properties->requiredGroupSizeY = entry.group_size[1];
  properties->requiredGroupSizeZ = entry.group_size[2];
}

void set_group_size(ze_kernel_handle_t handle, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  const auto kernel = find<Kernel>(handle);
  require(Extent{x, y, z} == kernel->module->entry.group_size &&
              x * y * z <= kernel->context->gpu->most_threads,
          "the group is the kernel's own, and fits the device");
  if (static_cast<int>(x * y * z) > controls().most_threads)
    throw Status{ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION};
  kernel->group_size = {x, y, z};
}

void set_argument(ze_kernel_handle_t handle, std::uint32_t index, std::size_t size,
                  const void* value) {
  auto& arguments = find<Kernel>(handle)->arguments;
  require(index < arguments.size() && size == 8, "an argument is one of the kernel's words");
  std::memcpy(&arguments[index].emplace(), value, size);
}

}  // namespace

void add_modules(ze_dditable_t& tables) {
  tables.Module.pfnCreate = entry<create_module>;
  tables.Module.pfnDestroy = entry<destroy<Module, ze_module_handle_t>>;
  tables.Module.pfnGetNativeBinary = entry<read_binary>;
  tables.Module.pfnGetKernelNames = entry<list_kernels>;
  tables.ModuleBuildLog.pfnGetString = entry<read_log>;
  tables.ModuleBuildLog.pfnDestroy = entry<destroy<BuildLog, ze_module_build_log_handle_t>>;
  tables.Kernel.pfnCreate = entry<create_kernel>;
  tables.Kernel.pfnDestroy = entry<destroy<Kernel, ze_kernel_handle_t>>;
  tables.Kernel.pfnGetProperties = entry<describe_kernel>;
  tables.Kernel.pfnSetGroupSize = entry<set_group_size>;
  tables.Kernel.pfnSetArgumentValue = entry<set_argument>;
}

}  // namespace stand_in
