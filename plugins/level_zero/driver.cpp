#include "driver.hpp"

#include <array>
#include <charconv>

#include "tg/sdk/entry.hpp"

namespace tg::level_zero {
namespace {

constexpr std::size_t allocation_alignment = 64;

Driver open_driver() {
  const sdk::DriverLibrary library("libze_loader.so.1",
                                   "install Level Zero's loader, and Intel's compute runtime");
  Driver driver;
#define TG_FIND(name) library.find(driver.name);
  TG_ZE_CALLS(TG_FIND)
#undef TG_FIND
  return driver;
}

std::pair<tg_status, std::string> meaning_of(ze_result_t code) {
#define TG_MEANS(name, status) \
  case name: return {status, #name};
  switch (code) {
    TG_MEANS(ZE_RESULT_ERROR_DEVICE_LOST, TG_DEVICE_LOST)
    TG_MEANS(ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET, TG_DEVICE_LOST)
    TG_MEANS(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, TG_OUT_OF_MEMORY)
    TG_MEANS(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, TG_OUT_OF_MEMORY)
    TG_MEANS(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, TG_OUT_OF_MEMORY)
    TG_MEANS(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, TG_TOO_FEW_RESOURCES)
    TG_MEANS(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, TG_ERROR)
    TG_MEANS(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, TG_ERROR)
    TG_MEANS(ZE_RESULT_ERROR_INVALID_ARGUMENT, TG_ERROR)
    TG_MEANS(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, TG_ERROR)
    TG_MEANS(ZE_RESULT_ERROR_UNINITIALIZED, TG_ERROR)
    TG_MEANS(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, TG_ERROR)
    default: {
      std::array<char, 9> digits{};
      std::to_chars(digits.data(), &digits.back(), static_cast<std::uint32_t>(code), 16);
      return {TG_ERROR, std::string("error 0x") + digits.data()};
    }
  }
#undef TG_MEANS
}

std::shared_ptr<void> own_memory(const Owned<ze_context_handle_t>& context, void* memory) {
  return {memory, [context, call = ze().zeMemFree.unchecked](void* dead) {
            if (!sdk::is_forked_from_driver()) call(context.get(), dead);
          }};
}

}  // namespace

const Driver& ze() {
  sdk::require_no_fork("Level Zero");
  static const Driver driver = open_driver();
  return driver;
}

void check(ze_result_t code, std::string_view call) { check_explaining(code, call, ""); }

void check_explaining(ze_result_t code, std::string_view call, const std::string& detail) {
  if (code == ZE_RESULT_SUCCESS) return;
  const auto [status, name] = meaning_of(code);
  throw sdk::Failure(
      status, std::string(call) + " failed with " + name + (detail.empty() ? "" : ": " + detail));
}

Context::Context(ze_driver_handle_t driver, ze_device_handle_t device_handle)
    : device(device_handle) {
  const ze_context_desc_t description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  owned = create(ze().zeContextCreate, ze().zeContextDestroy, driver, &description);
}

std::shared_ptr<void> Context::device_memory(std::uint64_t bytes, bool is_large) const {
  const ze_relaxed_allocation_limits_exp_desc_t relaxed{
      ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, nullptr,
      ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const ze_device_mem_alloc_desc_t description{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                               is_large ? &relaxed : nullptr};
  void* memory = nullptr;
  const auto& call = ze().zeMemAllocDevice;
  check_explaining(
      call.unchecked(get(), &description, bytes, allocation_alignment, device, &memory), call.name,
      std::to_string(bytes) + " bytes are wanted");
  return own_memory(owned, memory);
}

std::shared_ptr<void> Context::host_memory(std::uint64_t bytes) const {
  const ze_host_mem_alloc_desc_t description{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* memory = nullptr;
  ze().zeMemAllocHost(get(), &description, bytes, allocation_alignment, &memory);
  return own_memory(owned, memory);
}

}  // namespace tg::level_zero
