#include "discovery.hpp"

#include <algorithm>
#include <optional>

#include "driver.hpp"
#include "target.hpp"
#include "tg/sdk/discovery.hpp"

namespace tg::cuda {
namespace {

int attribute_of(int device, int attribute) {
  int value = 0;
  cu().cuDeviceGetAttribute(&value, attribute, device);
  return value;
}

std::string description_of(int device, int capability) {
  std::array<char, 256> name{};
  cu().cuDeviceGetName(name.data(), name.size() - 1, device);
  int version = 0;
  cu().cuDriverGetVersion(&version);
  return std::string(name.data()) + ", sm_" + std::to_string(capability) + ", CUDA " +
         std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

/// `wanted` is null if the request has no ARCH.
Found examine(int ordinal, const Chip* wanted, std::string_view renderer) {
  Found found{.ordinal = ordinal};
  cu().cuDeviceGet(&found.device, ordinal);
  const auto attribute = [&](int name) { return attribute_of(found.device, name); };
  const int capability = 10 * attribute(api::major_capability) + attribute(api::minor_capability);
  found.description = description_of(found.device, capability);
  found.rank = attribute(api::is_integrated) != 0 ? TG_RANK_INTEGRATED : TG_RANK_DISCRETE;
  std::size_t bytes = 0;
  cu().cuDeviceTotalMem_v2(&bytes, found.device);
  found.memory_bytes = bytes;

  const Chip* known = wanted != nullptr ? wanted : chip_for(capability);
  Chip chip = known != nullptr ? *known : chip_named("sm_70");
  if (chip.capability > capability) {
    found.obstacle = found.description + " cannot run code for " + chip.name();
  } else {
    chip.multiprocessors = attribute(api::multiprocessors);
    chip.l2_bytes = attribute(api::l2_bytes);
    chip.shared_bytes = found.shared_bytes = attribute(api::most_shared_bytes);
    if (wanted != nullptr) chip.shared_bytes = std::min(chip.shared_bytes, wanted->shared_bytes);
  }
  try {
    found.target = target_of(chip, renderer);
  } catch (const sdk::Failure& failure) {
    // An NVRTC that lacks this chip may yet serve the others.
    if (failure.status() != TG_NO_DEVICE) throw;
    found.target = target_of(chip, llvm_renderer);
    if (found.obstacle.empty()) found.obstacle = failure.what();
  }
  if (!found.obstacle.empty()) found.rank = TG_RANK_INTERPRETER;
  return found;
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  std::optional<Chip> wanted;
  if (*request.arch != '\0') wanted = chip_named(request.arch);
  const Driver& driver = cu();
  int count = 0;
  try {
    driver.cuInit(0);
    driver.cuDeviceGetCount(&count);
  } catch (const sdk::Failure& failure) {
    throw sdk::Failure(TG_NO_DEVICE, std::string(failure.what()) +
                                         "; see what nvidia-smi and CUDA_VISIBLE_DEVICES say");
  }
  if (count == 0) throw sdk::Failure(TG_NO_DEVICE, "NVIDIA's driver has no device");
  std::vector<Found> found;
  found.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal)
    found.push_back(examine(ordinal, wanted ? &*wanted : nullptr, request.renderer));
  return sdk::with_one_that_opens(std::move(found));
}

}  // namespace tg::cuda
