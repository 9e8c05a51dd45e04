#include "program.hpp"

#include "tg/sdk/blob.hpp"

namespace tg::opencl {
namespace {

std::string build_log(cl_program program, cl_device_id device) {
  std::size_t bytes = 0;
  cl().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::vector<char> log(bytes + 1);
  cl().clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  return log.data();
}

void build(const Found& found, cl_program program, const Signature& signature) {
  const std::string options =
      "-w -cl-std=" + (signature.subgroup_size > 0 ? found.subgroup_language : "CL1.2") +
      (found.divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const cl_int code = cl().clBuildProgram(program, 1, &found.id, options.c_str(), nullptr, nullptr);
  if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_OUT_OF_RESOURCES) {
    throw sdk::Failure(code == CL_OUT_OF_RESOURCES ? TG_TOO_FEW_RESOURCES : TG_ERROR,
                       "the driver cannot build it:\n" + build_log(program, found.id));
  }
  check(code, "clBuildProgram");
}

template <typename Value>
Value kernel_info(const Found& found, cl_kernel kernel, cl_kernel_work_group_info name) {
  Value value = 0;
  check(cl().clGetKernelWorkGroupInfo(kernel, found.id, name, sizeof value, &value, nullptr),
        "clGetKernelWorkGroupInfo");
  return value;
}

void require_resources(const Found& found, cl_kernel kernel, const Signature& signature) {
  const auto require = [](std::uint64_t needed, std::uint64_t had, const char* what) {
    if (needed <= had) return;
    throw sdk::Failure(TG_TOO_FEW_RESOURCES, "it needs " + std::to_string(needed) + " " + what +
                                                 ", but can have only " + std::to_string(had));
  };
  const auto& [x, y, z] = signature.group_size;
  require(std::uint64_t{x} * y * z,
          kernel_info<std::size_t>(found, kernel, CL_KERNEL_WORK_GROUP_SIZE), "threads in a group");
  require(kernel_info<cl_ulong>(found, kernel, CL_KERNEL_LOCAL_MEM_SIZE), found.local_memory_bytes,
          "bytes of local memory");
  if (signature.subgroup_size == 0) return;
  const std::array<std::size_t, 3> group{x, y, z};
  std::size_t subgroup = 0;
  check(
      cl().clGetKernelSubGroupInfo(kernel, found.id, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                   sizeof group, group.data(), sizeof subgroup, &subgroup, nullptr),
      "clGetKernelSubGroupInfo");
  require(signature.subgroup_size, subgroup, "threads in a subgroup");
}

}  // namespace

tg_program load_program(const Found& found, cl_context context, std::string_view blob) {
  auto signature = sdk::take<Signature>(blob);
  signature.entry.back() = '\0';
  const char* text = blob.data();
  const std::size_t length = blob.size();
  if (length == 0) throw sdk::Failure(TG_INVALID_ARGUMENT, "a compiled kernel is cut off");
  const auto program = create("clCreateProgramWithSource", cl().clCreateProgramWithSource, context,
                              1U, &text, &length);
  build(found, program.get(), signature);
  auto kernel =
      create("clCreateKernel", cl().clCreateKernel, program.get(), signature.entry.data());
  require_resources(found, kernel.get(), signature);
  return {std::move(kernel), signature};
}

}  // namespace tg::opencl
