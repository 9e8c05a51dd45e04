// The OpenCL ICD loader, opened at run time so that the plugin loads without it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <memory>
#include <type_traits>

// clang-format off
#define TG_OPENCL_CALLS(X) \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clCreateBuffer) X(clReleaseMemObject) \
  X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) X(clReleaseKernel) \
  X(clEnqueueNDRangeKernel) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) \
  X(clFlush) X(clFinish) X(clWaitForEvents) X(clGetEventInfo) \
  X(clGetEventProfilingInfo) X(clReleaseEvent)
// clang-format on

namespace tg::opencl {

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name) decltype(&::name) name;
  TG_OPENCL_CALLS(TG_DECLARE)
#undef TG_DECLARE
  /// Null in a loader older than OpenCL 2.1.
  decltype(&::clGetKernelSubGroupInfo) clGetKernelSubGroupInfo;
};

/// Throws if there is no loader, or in a child that was forked after the driver started.
const Driver& cl();

/// Throws a Failure that names the call and the code, unless that is CL_SUCCESS.
void check(cl_int code, const char* call);

/// It does nothing in a forked child, where the driver's threads are gone.
struct Release {
  void operator()(cl_context context) const;
  void operator()(cl_command_queue queue) const;
  void operator()(cl_mem memory) const;
  void operator()(cl_program program) const;
  void operator()(cl_kernel kernel) const;
  void operator()(cl_event event) const;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a function that returns a new object, and whose last argument takes the code.
template <typename Function, typename... Args>
auto create(const char* call, Function function, Args... args) {
  cl_int code = CL_SUCCESS;
  const auto handle = function(args..., &code);
  check(code, call);
  return Owned<std::remove_const_t<decltype(handle)>>(handle);
}

}  // namespace tg::opencl
