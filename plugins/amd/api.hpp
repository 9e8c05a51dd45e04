// The parts of HIP that the plugin uses. They are declared here so that it builds with no ROCm, and
// tests/headers_test.cpp holds each against AMD's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tg::amd {

using Result = int;
/// A stream, event, module, function, graph or node.
using Handle = struct Opaque*;

struct KernelNode {
  std::array<unsigned, 3> block;
  void** extra;
  void* function;
  std::array<unsigned, 3> grid;
  void** parameters;
  unsigned shared_bytes;
};

/// ROCm 6 changed this struct, and gave the call that fills it a new name.
template <std::size_t Before, std::size_t Bytes>
struct alignas(8) Properties {
  std::array<char, Before> before;
  /// Such as "gfx90a:sramecc+:xnack-".
  std::array<char, 256> arch;
  std::array<char, Bytes - Before - 256> after;
};
using Properties5 = Properties<396, 792>;
using Properties6 = Properties<1160, 1472>;

/// The marks in the list `extra` of a launch.
constexpr std::uintptr_t arguments_mark = 1, size_mark = 2, end_mark = 3;

// clang-format off
/// Each is X(our name, AMD's name, value).
#define TG_HIP_CONSTANTS(X) \
  X(success, hipSuccess, 0) \
  X(out_of_memory, hipErrorOutOfMemory, 2) \
  X(deinitialized, hipErrorDeinitialized, 4) \
  X(prior_launch_failure, hipErrorPriorLaunchFailure, 53) \
  X(ecc_uncorrectable, hipErrorECCNotCorrectable, 214) \
  X(not_ready, hipErrorNotReady, 600) \
  X(illegal_address, hipErrorIllegalAddress, 700) \
  X(out_of_resources, hipErrorLaunchOutOfResources, 701) \
  X(launch_timeout, hipErrorLaunchTimeOut, 702) \
  X(context_destroyed, hipErrorContextIsDestroyed, 709) \
  X(failed_assertion, hipErrorAssert, 710) \
  X(launch_failure, hipErrorLaunchFailure, 719) \
  X(is_integrated, hipDeviceAttributeIntegrated, 16) \
  X(l2_bytes, hipDeviceAttributeL2CacheSize, 19) \
  X(multiprocessors, hipDeviceAttributeMultiprocessorCount, 63) \
  X(most_shared_bytes, hipDeviceAttributeMaxSharedMemoryPerBlock, 74) \
  X(most_threads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
  X(owning_device, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
  X(host_to_device, hipMemcpyHostToDevice, 1) \
  X(device_to_host, hipMemcpyDeviceToHost, 2) \
  X(device_to_device, hipMemcpyDeviceToDevice, 3) \
  X(no_timing, hipEventDisableTiming, 2)

/// Each is X(symbol, parameters...). All are in ROCm 5.2.
#define TG_HIP_CALLS(X) \
  X(hipInit, unsigned) \
  X(hipRuntimeGetVersion, int*) \
  X(hipGetLastError, ) \
  X(hipGetDeviceCount, int*) \
  X(hipGetDevice, int*) \
  X(hipSetDevice, int) \
  X(hipDeviceGetName, char*, int, int) \
  X(hipDeviceGetAttribute, int*, int, int) \
  X(hipDeviceTotalMem, std::size_t*, int) \
  X(hipMalloc, void**, std::size_t) \
  X(hipFree, void*) \
  X(hipMemGetInfo, std::size_t*, std::size_t*) \
  X(hipHostMalloc, void**, std::size_t, unsigned) \
  X(hipHostFree, void*) \
  X(hipPointerGetAttribute, void*, int, void*) \
  X(hipMemcpyAsync, void*, const void*, std::size_t, int, Handle) \
  X(hipMemcpyPeerAsync, void*, int, const void*, int, std::size_t, Handle) \
  X(hipStreamCreate, Handle*) \
  X(hipStreamAddCallback, Handle, void (*)(Handle, Result, void*), void*, unsigned) \
  X(hipStreamSynchronize, Handle) \
  X(hipStreamDestroy, Handle) \
  X(hipEventCreateWithFlags, Handle*, unsigned) \
  X(hipEventRecord, Handle, Handle) \
  X(hipEventQuery, Handle) \
  X(hipEventSynchronize, Handle) \
  X(hipEventElapsedTime, float*, Handle, Handle) \
  X(hipEventDestroy, Handle) \
  X(hipModuleLoadData, Handle*, const void*) \
  X(hipModuleGetFunction, Handle*, Handle, const char*) \
  X(hipModuleUnload, Handle) \
  X(hipFuncGetAttribute, int*, int, Handle) \
  X(hipModuleLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Handle, void**, void**) \
  X(hipGraphCreate, Handle*, unsigned) \
  X(hipGraphAddKernelNode, Handle*, Handle, const Handle*, std::size_t, const KernelNode*) \
  X(hipGraphAddMemcpyNode1D, Handle*, Handle, const Handle*, std::size_t, void*, const void*, \
    std::size_t, int) \
  X(hipGraphInstantiate, Handle*, Handle, Handle*, char*, std::size_t) \
  X(hipGraphExecKernelNodeSetParams, Handle, Handle, const KernelNode*) \
  X(hipGraphExecMemcpyNodeSetParams1D, Handle, Handle, void*, const void*, std::size_t, int) \
  X(hipGraphLaunch, Handle, Handle) \
  X(hipGraphExecDestroy, Handle) \
  X(hipGraphDestroy, Handle)
// clang-format on

namespace api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DEFINE(name, theirs, value) constexpr int name = value;
TG_HIP_CONSTANTS(TG_DEFINE)
#undef TG_DEFINE
}  // namespace api

}  // namespace tg::amd
