// The parts of the CUDA Driver API and of NVRTC that the plugin uses. They are declared here so
// that it builds with no toolkit, and tests/headers_test.cpp holds each against NVIDIA's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tg::cuda {

using Result = int;
using Address = std::uint64_t;
/// A context, stream, event, module, function, graph, node or NVRTC program.
using Handle = struct Opaque*;

struct KernelNode {
  Handle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
  Handle kernel;
  Handle context;
};

struct CopySide {
  std::size_t x, y, z, level;
  int memory_type;
  void* host;
  Address device;
  Handle array;
  void* reserved;
  std::size_t pitch, height;
};

struct CopyNode {
  CopySide from, to;
  std::size_t width, height, depth;
};

// clang-format off
/// Each is X(our name, NVIDIA's name, value).
#define TG_CUDA_CONSTANTS(X) \
  X(success, CUDA_SUCCESS, 0) \
  X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(deinitialized, CUDA_ERROR_DEINITIALIZED, 4) \
  X(device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
  X(ecc_uncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
  X(ptx_too_new, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
  X(contained_fault, CUDA_ERROR_CONTAINED, 226) \
  X(not_ready, CUDA_ERROR_NOT_READY, 600) \
  X(illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
  X(out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701) \
  X(launch_timeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
  X(context_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) \
  X(failed_assertion, CUDA_ERROR_ASSERT, 710) \
  X(first_kernel_fault, CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
  X(last_kernel_fault, CUDA_ERROR_LAUNCH_FAILED, 719) \
  X(tensor_memory_leak, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) \
  X(client_terminated, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
  X(external_device_fault, CUDA_ERROR_EXTERNAL_DEVICE, 911) \
  X(unknown_error, CUDA_ERROR_UNKNOWN, 999) \
  X(multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18) \
  X(l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
  X(major_capability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(minor_capability, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(most_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
  X(dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(error_log, CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(error_log_bytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
  X(owning_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
  X(device_memory, CU_MEMORYTYPE_DEVICE, 2) \
  X(no_timing, CU_EVENT_DISABLE_TIMING, 2)

/// Each is X(symbol, parameters...). The plain name of a call with a suffix is an older ABI. All are
/// in CUDA 12.0.
#define TG_CUDA_CALLS(X) \
  X(cuInit, unsigned) \
  X(cuDriverGetVersion, int*) \
  X(cuGetErrorName, Result, const char**) \
  X(cuDeviceGetCount, int*) \
  X(cuDeviceGet, int*, int) \
  X(cuDeviceGetName, char*, int, int) \
  X(cuDeviceGetAttribute, int*, int, int) \
  X(cuDeviceTotalMem_v2, std::size_t*, int) \
  X(cuDevicePrimaryCtxRetain, Handle*, int) \
  X(cuDevicePrimaryCtxRelease_v2, int) \
  X(cuCtxPushCurrent_v2, Handle) \
  X(cuCtxPopCurrent_v2, Handle*) \
  X(cuCtxEnablePeerAccess, Handle, unsigned) \
  X(cuMemAlloc_v2, Address*, std::size_t) \
  X(cuMemFree_v2, Address) \
  X(cuMemGetInfo_v2, std::size_t*, std::size_t*) \
  X(cuMemHostAlloc, void**, std::size_t, unsigned) \
  X(cuMemFreeHost, void*) \
  X(cuPointerGetAttribute, void*, int, Address) \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, Handle) \
  X(cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, Handle) \
  X(cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, Handle) \
  X(cuMemcpyPeerAsync, Address, Handle, Address, Handle, std::size_t, Handle) \
  X(cuStreamCreate, Handle*, unsigned) \
  X(cuStreamSynchronize, Handle) \
  X(cuStreamDestroy_v2, Handle) \
  X(cuEventCreate, Handle*, unsigned) \
  X(cuEventRecord, Handle, Handle) \
  X(cuEventQuery, Handle) \
  X(cuEventSynchronize, Handle) \
  X(cuEventElapsedTime, float*, Handle, Handle) \
  X(cuEventDestroy_v2, Handle) \
  X(cuModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**) \
  X(cuModuleGetFunction, Handle*, Handle, const char*) \
  X(cuModuleUnload, Handle) \
  X(cuFuncGetAttribute, int*, int, Handle) \
  X(cuFuncSetAttribute, Handle, int, int) \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    Handle, void**, void**) \
  X(cuLaunchHostFunc, Handle, void (*)(void*), void*) \
  X(cuGraphCreate, Handle*, unsigned) \
  X(cuGraphAddKernelNode_v2, Handle*, Handle, const Handle*, std::size_t, const KernelNode*) \
  X(cuGraphAddMemcpyNode, Handle*, Handle, const Handle*, std::size_t, const CopyNode*, Handle) \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, std::uint64_t) \
  X(cuGraphExecKernelNodeSetParams_v2, Handle, Handle, const KernelNode*) \
  X(cuGraphExecMemcpyNodeSetParams, Handle, Handle, const CopyNode*, Handle) \
  X(cuGraphLaunch, Handle, Handle) \
  X(cuGraphExecDestroy, Handle) \
  X(cuGraphDestroy, Handle)

#define TG_NVRTC_CALLS(X) \
  X(nvrtcVersion, int*, int*) \
  X(nvrtcCreateProgram, Handle*, const char*, const char*, int, const char* const*, \
    const char* const*) \
  X(nvrtcCompileProgram, Handle, int, const char* const*) \
  X(nvrtcGetProgramLogSize, Handle, std::size_t*) \
  X(nvrtcGetProgramLog, Handle, char*) \
  X(nvrtcGetPTXSize, Handle, std::size_t*) \
  X(nvrtcGetPTX, Handle, char*) \
  X(nvrtcDestroyProgram, Handle*)
// clang-format on

namespace api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DEFINE(name, theirs, value) constexpr int name = value;
TG_CUDA_CONSTANTS(TG_DEFINE)
#undef TG_DEFINE
}  // namespace api

}  // namespace tg::cuda
