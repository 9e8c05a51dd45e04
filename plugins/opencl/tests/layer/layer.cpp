#define CL_TARGET_OPENCL_VERSION 300
#pragma GCC visibility push(default)
#include <CL/cl_layer.h>
#pragma GCC visibility pop

#include <algorithm>

#include "faults.hpp"

namespace tg::test {
namespace {

OpenClFaults faults;
const cl_icd_dispatch* below = nullptr;

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  const cl_int code = below->clWaitForEvents(count, events);
  return faults.commands_fail ? CL_OUT_OF_RESOURCES : code;
}

cl_int event_info(cl_event event, cl_event_info name, std::size_t size, void* value,
                  std::size_t* written) {
  if (!faults.commands_fail || name != CL_EVENT_COMMAND_EXECUTION_STATUS)
    return below->clGetEventInfo(event, name, size, value, written);
  *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
  // A command that has failed is no longer running.
  return below->clWaitForEvents(1, &event);
}

cl_int device_info(cl_device_id device, cl_device_info name, std::size_t size, void* value,
                   std::size_t* written) {
  if (name == faults.refused_question) return CL_INVALID_VALUE;
  return below->clGetDeviceInfo(device, name, size, value, written);
}

cl_int group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                  std::size_t size, void* value, std::size_t* written) {
  const cl_int code = below->clGetKernelWorkGroupInfo(kernel, device, name, size, value, written);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && faults.most_threads > 0)
    *static_cast<std::size_t*>(value) = faults.most_threads;
  return code;
}

cl_int dispatch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const std::size_t* offset,
                const std::size_t* global, const std::size_t* local, cl_uint count,
                const cl_event* earlier, cl_event* event) {
  faults.largest_group = std::max(faults.largest_group, local[0] * local[1] * local[2]);
  return below->clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, count, earlier,
                                       event);
}

}  // namespace

OpenClFaults& opencl_faults() { return faults; }

}  // namespace tg::test

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cl_int clGetLayerInfo(cl_layer_info name, std::size_t /*size*/, void* value, std::size_t* written) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value != nullptr) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  if (written != nullptr) *written = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                   const cl_icd_dispatch** own) {
  using namespace tg::test;
  // The loader fills a null entry from the table below.
  static cl_icd_dispatch table{};
  below = target;
  table.clWaitForEvents = wait_for_events;
  table.clGetDeviceInfo = device_info;
  table.clGetEventInfo = event_info;
  table.clGetKernelWorkGroupInfo = group_info;
  table.clEnqueueNDRangeKernel = dispatch;
  *own_entries = std::min<cl_uint>(entries, sizeof table / sizeof(void*));
  *own = &table;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
