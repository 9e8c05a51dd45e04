#include "discovery.hpp"

#include <algorithm>

#include "driver.hpp"
#include "target.hpp"
#include "tg/sdk/discovery.hpp"

namespace tg::amd {
namespace {

/// Without features such as ":xnack-": our code objects suit either setting of each.
template <typename Properties>
std::string arch_from(const Call<Properties*, int>& query, int ordinal) {
  Properties properties{};
  query(&properties, ordinal);
  properties.arch.back() = '\0';
  const std::string name = properties.arch.data();
  return name.substr(0, name.find(':'));
}

std::string arch_of(int ordinal) {
  return hip().properties6.unchecked != nullptr ? arch_from(hip().properties6, ordinal)
                                                : arch_from(hip().properties5, ordinal);
}

std::string description_of(int ordinal, const std::string& arch) {
  std::array<char, 256> name{};
  hip().hipDeviceGetName(name.data(), name.size() - 1, ordinal);
  int version = 0;
  hip().hipRuntimeGetVersion(&version);
  return std::string(name.data()) + ", " + arch + ", HIP " + std::to_string(version / 10'000'000) +
         "." + std::to_string(version / 100'000 % 100);
}

/// `wanted` is null if the request has no ARCH.
Found examine(int ordinal, const Chip* wanted) {
  const auto attribute = [&](int name) {
    int value = 0;
    hip().hipDeviceGetAttribute(&value, name, ordinal);
    return value;
  };
  const std::string arch = arch_of(ordinal);
  Found found{.ordinal = ordinal, .description = description_of(ordinal, arch)};
  std::size_t bytes = 0;
  hip().hipDeviceTotalMem(&bytes, ordinal);
  found.memory_bytes = bytes;

  const Chip* known = find_chip(arch);
  if (known == nullptr || (wanted != nullptr && wanted != known)) {
    found.obstacle = found.description +
                     (wanted != nullptr ? " cannot run code for " + std::string(wanted->name)
                                        : " is a chip that tg has no code for; try DEV=VK, or "
                                          "HSA_OVERRIDE_GFX_VERSION for a close relative");
    found.rank = TG_RANK_INTERPRETER;
    found.target = target_of(wanted != nullptr ? *wanted : chip_named("gfx1030"));
    return found;
  }
  Chip chip = *known;
  chip.multiprocessors = std::max(attribute(api::multiprocessors), 1);
  // Some runtimes report none.
  if (const int l2_bytes = attribute(api::l2_bytes); l2_bytes > 0) chip.l2_bytes = l2_bytes;
  chip.shared_bytes = found.shared_bytes =
      std::min<std::uint32_t>(chip.shared_bytes, attribute(api::most_shared_bytes));
  found.rank = attribute(api::is_integrated) != 0 ? TG_RANK_INTEGRATED : TG_RANK_DISCRETE;
  found.target = target_of(chip);
  return found;
}

int count_devices() {
  const Driver& driver = hip();
  try {
    int count = 0;
    driver.hipInit(0);
    driver.hipGetDeviceCount(&count);
    if (count == 0) throw std::runtime_error("HIP has no device");
    return count;
  } catch (const std::runtime_error& failure) {
    throw sdk::Failure(TG_NO_DEVICE,
                       std::string(failure.what()) +
                           "; see what rocminfo and HIP_VISIBLE_DEVICES say, and that this user "
                           "may open /dev/kfd");
  }
}

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  sdk::require_renderer(request, "LLVM");
  const Chip* wanted = *request.arch != '\0' ? &chip_named(request.arch) : nullptr;
  std::vector<Found> found;
  for (int ordinal = 0, count = count_devices(); ordinal < count; ++ordinal)
    found.push_back(examine(ordinal, wanted));
  return sdk::with_one_that_opens(std::move(found));
}

}  // namespace tg::amd
