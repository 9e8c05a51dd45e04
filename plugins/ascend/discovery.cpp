#include "chips.hpp"
#include "device.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::ascend {

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, "ASCENDC");
  const Chip* wanted = *request.arch != '\0' ? &chip_named(request.arch) : nullptr;
  const Driver& driver = acl();
  std::uint32_t count = 0;
  std::string name;
  const Chip* chip = nullptr;
  try {
    const Result started = driver.aclInit.unchecked(nullptr);
    if (started != api::already_started) check(started, driver.aclInit.name);
    driver.aclrtGetDeviceCount(&count);
    const char* soc = count > 0 ? driver.aclrtGetSocName() : nullptr;
    if (soc == nullptr) throw sdk::Failure(TG_NO_DEVICE, "AscendCL has no device");
    chip = &chip_named(name = soc);
  } catch (const sdk::Failure& failure) {
    throw sdk::Failure(TG_NO_DEVICE, std::string(failure.what()) + "; see what npu-smi info says");
  }
  if (wanted != nullptr && &wanted->core != &chip->core)
    throw sdk::Failure(TG_NO_DEVICE, name + " cannot run code for the " + request.arch);
  std::vector<Found> found(count);
  for (int ordinal = 0; Found& device : found) {
    device = {.ordinal = ordinal++,
              .description = name,
              .target = target_of(wanted != nullptr ? *wanted : *chip)};
  }
  return found;
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  sdk::require_renderer(*request, "ASCENDC");
  const tg_target target = target_of(chip_named(request->arch));
  const tg_device_info info{sizeof info, TG_RANK_DISCRETE, "an NPU that ARCH describes", 0,
                            &target};
  devices->add(devices->context, &info);
}

}  // namespace tg::ascend
