#include "driver.hpp"

#include <string>

#include "tg/sdk/driver_library.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::opencl {
namespace {

#ifdef _WIN32
constexpr const char* loader_file = "OpenCL.dll";
constexpr const char* loader_remedy = "install your GPU's driver, with OpenCL 1.2 or later";
#elif defined(__APPLE__)
constexpr const char* loader_file = "/System/Library/Frameworks/OpenCL.framework/OpenCL";
constexpr const char* loader_remedy = "use DEV=METAL";
#else
constexpr const char* loader_file = "libOpenCL.so.1";
constexpr const char* loader_remedy =
    "install the OpenCL loader (ocl-icd-libopencl1 on Debian) and a driver";
#endif

Driver open_loader() {
  const sdk::DriverLibrary library(loader_file, loader_remedy);
  Driver driver{};
#define TG_FIND(name) library.find(driver.name, #name);
  TG_OPENCL_CALLS(TG_FIND)
  if (library.has("clGetKernelSubGroupInfo")) TG_FIND(clGetKernelSubGroupInfo)
#undef TG_FIND
  return driver;
}

template <typename Handle>
void release(cl_int (*Driver::*call)(Handle), Handle handle) {
  if (!sdk::is_forked_from_driver()) (cl().*call)(handle);
}

}  // namespace

const Driver& cl() {
  sdk::require_no_fork("OpenCL");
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
