#include "driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <string>

#include "tg/sdk/entry.hpp"

namespace tg::opencl {
namespace {

std::atomic<bool> is_forked_child = false;

Driver open_loader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw sdk::Failure(
        TG_NO_DEVICE,
        std::string(dlerror()) +
            "; install the OpenCL loader (ocl-icd-libopencl1 on Debian) and a driver");
  }
  const auto find = [&](const char* name) {
    if (void* address = dlsym(library, name)) return address;
    throw sdk::Failure(TG_NO_DEVICE, std::string("libOpenCL.so.1 lacks ") + name +
                                         "; install a loader for OpenCL 1.2 or later");
  };
  Driver driver{};
#define TG_FIND(name) driver.name = reinterpret_cast<decltype(driver.name)>(find(#name));
  TG_OPENCL_CALLS(TG_FIND)
#undef TG_FIND
  driver.clGetKernelSubGroupInfo = reinterpret_cast<decltype(driver.clGetKernelSubGroupInfo)>(
      dlsym(library, "clGetKernelSubGroupInfo"));
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  return driver;
}

template <typename Handle>
void release(cl_int (*Driver::*call)(Handle), Handle handle) {
  if (!is_forked_child) (cl().*call)(handle);
}

}  // namespace

const Driver& cl() {
  if (is_forked_child) {
    throw sdk::Failure(
        TG_DEVICE_LOST,
        "OpenCL was started before this process was forked; fork first, or start a new program");
  }
  static const Driver driver = open_loader();
  return driver;
}

void check(cl_int code, const char* call) {
  const auto refuse = [&](tg_status status, const std::string& cause) {
    throw sdk::Failure(
        status, std::string(call) + " failed with OpenCL error " + std::to_string(code) + cause);
  };
  switch (code) {
    case CL_SUCCESS: return;
    case CL_INVALID_BUFFER_SIZE:
      return refuse(TG_OUT_OF_MEMORY, ": the device allows no buffer of this size");
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return refuse(TG_OUT_OF_MEMORY, ": the device is out of memory");
    case CL_OUT_OF_HOST_MEMORY: return refuse(TG_OUT_OF_MEMORY, ": the host is out of memory");
    case CL_DEVICE_NOT_AVAILABLE: return refuse(TG_DEVICE_LOST, ": the device is not available");
    case CL_OUT_OF_RESOURCES: return refuse(TG_ERROR, ": the device is out of resources");
    default: return refuse(TG_ERROR, "");
  }
}

void Release::operator()(cl_context context) const { release(&Driver::clReleaseContext, context); }
void Release::operator()(cl_command_queue queue) const {
  release(&Driver::clReleaseCommandQueue, queue);
}
void Release::operator()(cl_mem memory) const { release(&Driver::clReleaseMemObject, memory); }
void Release::operator()(cl_program program) const { release(&Driver::clReleaseProgram, program); }
void Release::operator()(cl_kernel kernel) const { release(&Driver::clReleaseKernel, kernel); }
void Release::operator()(cl_event event) const { release(&Driver::clReleaseEvent, event); }

}  // namespace tg::opencl
