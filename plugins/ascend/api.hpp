// The part of AscendCL and aclrtc that the plugin uses, as CANN's headers declare it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tg::ascend::api {

using Result = int;
/// A context, stream, event, binary, function or program.
using Handle = void*;

constexpr Result success = 0, already_started = 100002;
/// No memory on the host, and two ways to say so of the device.
constexpr std::array lacks_of_memory{200000, 207001, 207018};
/// A lost heartbeat; the timeouts, exceptions and traps of a core or of the cores' scheduler;
/// errors of the device's memory.
constexpr std::array device_faults{507010, 507014, 507015, 507016, 507034, 507035,
                                   507036, 507042, 507043, 507044, 507045, 507048,
                                   507049, 507050, 507053, 507054, 507055};

constexpr int huge_pages_first = 0, high_bandwidth_memory = 1, infinity_and_nan = 1;
constexpr int host_to_device = 1, device_to_host = 2, device_to_device = 3;
/// The host can wait for either. One that a stream can wait for would take one of the device's few.
constexpr std::uint32_t progress_event = 2, timed_event = 8;
constexpr int event_is_complete = 1;
constexpr std::uint32_t vector_binary = 0x41415246, cube_binary = 0x41494343,
                        whole_core_binary = 0x43554245;

struct LoadOption {
  /// The kind of binary.
  int type = 2;
  std::array<std::uint32_t, 4> value{};
};

struct LoadOptions {
  LoadOption* options;
  std::size_t count;
};

}  // namespace tg::ascend::api

// X(name, parameter types...). Each returns a Result.
#define TG_ASCEND_CALLS(X)                                                                   \
  X(aclInit, const char*)                                                                    \
  X(aclrtGetDeviceCount, std::uint32_t*)                                                     \
  X(aclrtCreateContext, Handle*, std::int32_t)                                               \
  X(aclrtDestroyContext, Handle)                                                             \
  X(aclrtGetCurrentContext, Handle*)                                                         \
  X(aclrtSetCurrentContext, Handle)                                                          \
  X(aclrtSetDeviceSatMode, int)                                                              \
  X(aclrtCreateStream, Handle*)                                                              \
  X(aclrtDestroyStream, Handle)                                                              \
  X(aclrtSynchronizeStream, Handle)                                                          \
  X(aclrtCreateEventExWithFlag, Handle*, std::uint32_t)                                      \
  X(aclrtDestroyEvent, Handle)                                                               \
  X(aclrtRecordEvent, Handle, Handle)                                                        \
  X(aclrtQueryEventStatus, Handle, int*)                                                     \
  X(aclrtSynchronizeEvent, Handle)                                                           \
  X(aclrtEventElapsedTime, float*, Handle, Handle)                                           \
  X(aclrtMalloc, void**, std::size_t, int)                                                   \
  X(aclrtFree, void*)                                                                        \
  X(aclrtGetMemInfo, int, std::size_t*, std::size_t*)                                        \
  X(aclrtMemcpy, void*, std::size_t, const void*, std::size_t, int)                          \
  X(aclrtMemcpyAsync, void*, std::size_t, const void*, std::size_t, int, Handle)             \
  X(aclrtBinaryLoadFromData, const void*, std::size_t, const api::LoadOptions*, Handle*)     \
  X(aclrtBinaryGetFunction, Handle, const char*, Handle*)                                    \
  X(aclrtBinaryUnLoad, Handle)                                                               \
  X(aclrtLaunchKernelWithHostArgs, Handle, std::uint32_t, Handle, void*, void*, std::size_t, \
    void*, std::size_t)

#define TG_ASCEND_COMPILER_CALLS(X)                                                       \
  X(aclrtcCreateProg, Handle*, const char*, const char*, int, const char**, const char**) \
  X(aclrtcCompileProg, Handle, int, const char**)                                         \
  X(aclrtcDestroyProg, Handle*)                                                           \
  X(aclrtcGetBinDataSize, Handle, std::size_t*)                                           \
  X(aclrtcGetBinData, Handle, char*)                                                      \
  X(aclrtcGetCompileLogSize, Handle, std::size_t*)                                        \
  X(aclrtcGetCompileLog, Handle, char*)
