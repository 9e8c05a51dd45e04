// Devices, contexts and errors.
#include <cstdio>

#include "state.hpp"

namespace stand_in {
namespace {

constexpr int device_count = 3;
bool is_initialized = false;
thread_local std::array<CUcontext, 8> context_stack;
thread_local std::size_t context_depth = 0;

CUctx_st& device_at(CUdevice device) {
  // The first has the figures of an H100. They outlive the destructors of a program's globals.
  static auto& devices = *new std::array<CUctx_st, device_count>{
      {{{}, 0, 90, 227 << 10}, {{}, 1, 75, 64 << 10}, {{}, 2, 120, 99 << 10}}};
  require(is_initialized, "cuInit comes first", CUDA_ERROR_NOT_INITIALIZED);
  require(device >= 0 && device < device_count, "the device exists", CUDA_ERROR_INVALID_DEVICE);
  return devices[device];
}

int attribute_of(const CUctx_st& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return device.ordinal == 0 ? 132 : 4;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return 0;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 50 << 20;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return device.shared_bytes;
    default: require(false, "the attribute is implemented"); return 0;
  }
}

}  // namespace

const Vendor vendor{"CUDA",
                    CUDA_ERROR_INVALID_VALUE,
                    CUDA_ERROR_INVALID_HANDLE,
                    CUDA_ERROR_OUT_OF_MEMORY,
                    CUDA_ERROR_LAUNCH_FAILED,
                    CUDA_ERROR_NOT_READY};

CUctx_st& context() {
  require(context_depth > 0 && context_stack[context_depth - 1]->references > 0,
          "the thread has a live context", CUDA_ERROR_INVALID_CONTEXT);
  return *context_stack[context_depth - 1];
}

Device& current() {
  if (context().fault != 0) throw Status{context().fault};
  return context();
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuInit(unsigned flags) {
  return call([&] {
    require(flags == 0, "cuInit takes no flags");
    is_initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call([&] { *version = CUDA_VERSION; });
}

CUresult cuGetErrorName(CUresult code, const char** name) {
#define TG_NAME(error) \
  case error: *name = #error; return CUDA_SUCCESS;
  switch (code) {
    TG_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    TG_NAME(CUDA_ERROR_INVALID_PTX)
    TG_NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    TG_NAME(CUDA_ERROR_LAUNCH_FAILED)
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
#undef TG_NAME
}

CUresult cuDeviceGetCount(int* count) {
  return call([&] { *count = device_at(device_count - 1).ordinal + 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call([&] { *device = device_at(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call([&] { std::snprintf(name, length, "Stand-in %d", device_at(device).ordinal); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call([&] { *value = attribute_of(device_at(device), attribute); });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return call([&] {
    device_at(device);
    *bytes = Controls().memory_bytes;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call([&] { ++(*context = &device_at(device))->references; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call([&] {
    CUctx_st& context = device_at(device);
    require(context.references > 0, "the context is retained", CUDA_ERROR_INVALID_CONTEXT);
    if (--context.references > 0) return;
    const bool is_empty = context.is_empty();
    static_cast<Device&>(context) = {};
    require(is_empty, "nothing leaks into a context that others may share");
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&] {
    require(context_depth < context_stack.size(), "each context that is pushed is popped");
    context_stack[context_depth++] = context;
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return call([&] {
    *context = &stand_in::context();
    --context_depth;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call([&] { *context = context_depth > 0 ? context_stack[context_depth - 1] : nullptr; });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call([&] {
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the attribute is implemented");
    for (int device = 0; device < device_count; ++device) {
      if (device_at(device).memory.region_at(address).bytes.empty()) continue;
      *static_cast<int*>(value) = device;
      return;
    }
    throw Status{CUDA_ERROR_INVALID_VALUE};
  });
}
