#include "program.hpp"

#include "tg/sdk/entry.hpp"

namespace tg::level_zero {
namespace {

std::string text_of(ze_module_build_log_handle_t log) {
  if (log == nullptr) return "";
  const auto owner = sdk::own(log, ze().zeModuleBuildLogDestroy);
  std::size_t size = 0;
  ze().zeModuleBuildLogGetString(log, &size, nullptr);
  std::string text(size + 1, '\0');
  ze().zeModuleBuildLogGetString(log, &size, text.data());
  return text.erase(text.find('\0'));
}

Owned<ze_module_handle_t> build(const Found& found, const Context& context, std::string_view code) {
  // Without the first, the compiler may take every offset into a buffer for 32 bits.
  const std::string options =
      std::string("-ze-opt-greater-than-4GB-buffer-required") +
      (found.divides_exactly ? " -ze-fp32-correctly-rounded-divide-sqrt" : "");
  const ze_module_desc_t description{
      .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
      .format = code.starts_with("\x03\x02\x23\x07") ? ZE_MODULE_FORMAT_IL_SPIRV
                                                     : ZE_MODULE_FORMAT_NATIVE,
      .inputSize = code.size(),
      .pInputModule = reinterpret_cast<const std::uint8_t*>(code.data()),
      .pBuildFlags = options.c_str()};
  ze_module_handle_t module = nullptr;
  ze_module_build_log_handle_t log = nullptr;
  const auto& call = ze().zeModuleCreate;
  const ze_result_t result =
      call.unchecked(context.get(), context.device, &description, &module, &log);
  auto owned = result == ZE_RESULT_SUCCESS ? sdk::own(module, ze().zeModuleDestroy) : nullptr;
  check_explaining(result, call.name, text_of(log));
  return owned;
}

}  // namespace

std::string native_binary(const Found& found, std::string_view spirv) {
  const Context context(found.driver, found.device);
  const auto module = build(found, context, spirv);
  std::size_t size = 0;
  ze().zeModuleGetNativeBinary(module.get(), &size, nullptr);
  std::string binary(size, '\0');
  ze().zeModuleGetNativeBinary(module.get(), &size, reinterpret_cast<std::uint8_t*>(binary.data()));
  return binary;
}

}  // namespace tg::level_zero

tg_program::tg_program(const tg::level_zero::Found& found, const tg::level_zero::Context& context,
                       std::string_view blob) {
  using namespace tg::level_zero;
  // The copy is aligned.
  module = build(found, context, std::string(blob));
  ze_kernel_desc_t description{ZE_STRUCTURE_TYPE_KERNEL_DESC};
  // A driver may add kernels of its own.
  for (const char* name :
       list_of<const char*>(ze().zeModuleGetKernelNames, nullptr, module.get())) {
    if (std::string_view(name).starts_with("tg_")) description.pKernelName = name;
  }
  if (description.pKernelName == nullptr)
    throw tg::sdk::Failure(TG_INVALID_ARGUMENT, "a compiled kernel has no entry");
  kernel = create(ze().zeKernelCreate, ze().zeKernelDestroy, module.get(), &description);
  ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  ze().zeKernelGetProperties(kernel.get(), &properties);
  argument_count = properties.numKernelArgs;
  ze().zeKernelSetGroupSize(kernel.get(), properties.requiredGroupSizeX, 1, 1);
}
