// Devices and errors.
#include <cstdio>
#include <utility>

#include "state.hpp"

namespace stand_in {
namespace {

bool is_initialized = false;
thread_local int current_ordinal = 0;
thread_local hipError_t last_error = hipSuccess;

int attribute_of(const Card& card, hipDeviceAttribute_t attribute) {
  switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount: return card.multiprocessors;
    case hipDeviceAttributeIntegrated: return 0;
    case hipDeviceAttributeL2CacheSize: return 4 << 20;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return card.shared_bytes;
    default: require(false, "the attribute is implemented"); return 0;
  }
}

}  // namespace

const Vendor vendor{"HIP",
                    hipErrorInvalidValue,
                    hipErrorInvalidHandle,
                    hipErrorOutOfMemory,
                    hipErrorLaunchFailure,
                    hipErrorNotReady};

std::span<Card> cards() {
  // They outlive the destructors of a program's globals. The last is too old for tg.
  static auto& all = *new std::array<Card, 7>{{{{}, "gfx942:sramecc+:xnack-", 304},
                                               {{}, "gfx1100"},
                                               {{}, "gfx1201"},
                                               {{}, "gfx90a:sramecc+:xnack-"},
                                               {{}, "gfx950:sramecc+:xnack-", 4, 160 << 10},
                                               {{}, "gfx1030"},
                                               {{}, "gfx803"}}};
  require(is_initialized, "hipInit comes first", hipErrorNotInitialized);
  return all;
}

Card& card_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(cards()), "the device exists",
          hipErrorInvalidDevice);
  return cards()[ordinal];
}

Card& current_card() { return card_at(current_ordinal); }

Device& current() {
  Card& card = current_card();
  if (card.is_empty()) card.fault = 0;
  if (card.fault != 0) throw Status{card.fault};
  return card;
}

hipError_t call(const Work& body) {
  const auto code = static_cast<hipError_t>(run_call(body));
  if (code != hipSuccess) last_error = code;
  return code;
}

}  // namespace stand_in

using namespace stand_in;

hipError_t hipInit(unsigned flags) {
  return call([&] {
    require(flags == 0, "hipInit takes no flags");
    is_initialized = true;
  });
}

hipError_t hipRuntimeGetVersion(int* version) {
  return call([&] { *version = HIP_VERSION; });
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

const char* hipGetErrorName(hipError_t code) {
  switch (code) {
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorNoBinaryForGpu: return "hipErrorNoBinaryForGpu";
    case hipErrorLaunchFailure: return "hipErrorLaunchFailure";
    default: return "hipErrorUnknown";
  }
}

hipError_t hipGetDeviceCount(int* count) {
  return call([&] { *count = static_cast<int>(cards().size()); });
}

hipError_t hipGetDevice(int* ordinal) {
  return call([&] { *ordinal = current_ordinal; });
}

hipError_t hipSetDevice(int ordinal) {
  return call([&] {
    card_at(ordinal);
    current_ordinal = ordinal;
  });
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t device) {
  return call([&] {
    card_at(device);
    std::snprintf(name, length, "Stand-in %d", device);
  });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  return call([&] { *value = attribute_of(card_at(ordinal), attribute); });
}

hipError_t hipDeviceTotalMem(std::size_t* bytes, hipDevice_t device) {
  return call([&] {
    card_at(device);
    *bytes = Controls().memory_bytes;
  });
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  return call([&] {
    *properties = {};
    card_at(ordinal).arch.copy(properties->gcnArchName, sizeof properties->gcnArchName - 1);
  });
}
