#include "opencl.hpp"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <stdexcept>

namespace stand_in {
namespace {

void require_opencl(cl_int code) {
  if (code != CL_SUCCESS) require(false, "OpenCL takes the call, but says " + std::to_string(code));
}

/// Makes a call whose last argument takes its status.
auto made_by(auto call, auto... arguments) {
  cl_int code = CL_SUCCESS;
  auto* object = call(arguments..., &code);
  require_opencl(code);
  return object;
}

struct Runtime {
  Runtime() {
    cl_platform_id platform = nullptr;
    require_opencl(clGetPlatformIDs(1, &platform, nullptr));
    require_opencl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
    cl_device_svm_capabilities sharing = 0;
    clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof sharing, &sharing, nullptr);
    require((sharing & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0,
            "OCL_ICD_VENDORS names a runtime whose kernels take any address");
    context = made_by(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue = made_by(clCreateCommandQueueWithProperties, context, device, nullptr);
  }

  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

const Runtime& runtime() {
  static const Runtime started;
  return started;
}

}  // namespace

HostProgram::HostProgram(std::string_view code, bool is_spirv, const std::string& entry,
                         bool divides_exactly) {
  const Runtime& cl = runtime();
  const auto* bytes = reinterpret_cast<const unsigned char*>(code.data());
  const std::size_t size = code.size();
  program_.reset(is_spirv ? made_by(clCreateProgramWithIL, cl.context, bytes, size)
                          : made_by(clCreateProgramWithBinary, cl.context, 1, &cl.device, &size,
                                    &bytes, nullptr),
                 clReleaseProgram);
  const std::string options = std::string("-cl-std=CL3.0") +
                              (divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  if (clBuildProgram(program_.get(), 1, &cl.device, options.c_str(), nullptr, nullptr) !=
      CL_SUCCESS) {
    std::string log(1 << 16, '\0');
    clGetProgramBuildInfo(program_.get(), cl.device, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                          log.data(), nullptr);
    throw std::runtime_error(log);
  }
  kernel_.reset(made_by(clCreateKernel, program_.get(), entry.c_str()), clReleaseKernel);
}

std::string HostProgram::binary() const {
  std::size_t size = 0;
  require_opencl(
      clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr));
  std::string bytes(size, '\0');
  char* start = bytes.data();
  require_opencl(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof start,
                                  static_cast<void*>(&start), nullptr));
  return bytes;
}

void HostProgram::run(std::span<const Argument> arguments, const Extent& groups,
                      const Extent& group_size) const {
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    const auto* word = std::get_if<std::uint64_t>(&arguments[i]);
    require_opencl(word != nullptr ? clSetKernelArg(kernel_.get(), i, sizeof *word, word)
                                   : clSetKernelArgSVMPointer(kernel_.get(), i,
                                                              std::get<std::byte*>(arguments[i])));
  }
  Extent threads{};
  for (int axis = 0; axis < 3; ++axis) threads[axis] = groups[axis] * group_size[axis];
  require_opencl(clEnqueueNDRangeKernel(runtime().queue, kernel_.get(), 3, nullptr, threads.data(),
                                        group_size.data(), 0, nullptr, nullptr));
  require_opencl(clFinish(runtime().queue));
}

}  // namespace stand_in
