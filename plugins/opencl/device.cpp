#include "device.hpp"

#include <algorithm>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/host_device.hpp"

namespace tg::opencl {
namespace {

/// After a command has failed, OpenCL promises nothing of the others in its context.
void check_progress(cl_int code) {
  if (code < 0)
    throw sdk::Failure(TG_DEVICE_LOST, "a command ended with OpenCL error " + std::to_string(code));
}

/// It ends with its last command.
class Batch : public sdk::PendingBatch {
 public:
  explicit Batch(Event last) : last_(std::move(last)) {}

  bool is_complete() override {
    cl_int state = CL_QUEUED;
    check_progress(cl().clGetEventInfo(last_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                                       &state, nullptr));
    check_progress(state);
    return state == CL_COMPLETE;
  }

  void await() override {
    cl_event event = last_.get();
    check_progress(cl().clWaitForEvents(1, &event));
  }

 private:
  Event last_;
};

cl_mem memory_of(const tg_binding& binding) {
  sdk::require_inside(binding, binding.buffer->bytes);
  return binding.buffer->memory.get();
}

Owned<cl_context> create_context(const Found& found) {
  // With none named, the choice of platform would be the implementation's.
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(found.platform), 0};
  return create("clCreateContext", cl().clCreateContext, properties.data(), 1U, &found.id, nullptr,
                nullptr);
}

}  // namespace

Device::Device(Found found)
    : found_(std::move(found)),
      context_(create_context(found_)),
      queue_(create("clCreateCommandQueue", cl().clCreateCommandQueue, context_.get(), found_.id,
                    CL_QUEUE_PROFILING_ENABLE)) {}

tg_buffer* Device::allocate(std::uint64_t bytes) {
  // A driver may put off allocating until the first use, which is too late to recover.
  if (bytes > found_.memory_bytes - allocated_bytes_ || bytes > found_.target.max_binding_bytes) {
    throw sdk::Failure(TG_OUT_OF_MEMORY,
                       std::to_string(bytes) + " bytes are wanted, but the device has " +
                           std::to_string(found_.memory_bytes - allocated_bytes_) +
                           " free, and at most " + std::to_string(found_.target.max_binding_bytes) +
                           " in one buffer");
  }
  auto* buffer = new tg_buffer{create("clCreateBuffer", cl().clCreateBuffer, context_.get(),
                                      CL_MEM_READ_WRITE, bytes, nullptr),
                               bytes};
  allocated_bytes_ += bytes;
  return buffer;
}

void Device::free(tg_buffer* buffer) {
  allocated_bytes_ -= buffer->bytes;
  delete buffer;
}

void Device::dispatch(const tg_command& command, cl_event* event) {
  const Signature& signature = command.program->signature;
  sdk::require_arguments(command, signature.bindings, signature.scalars);
  cl_kernel kernel = command.program->kernel.get();
  cl_uint position = 0;
  const auto pass = [&](const void* value, std::size_t size) {
    check(cl().clSetKernelArg(kernel, position++, size, value), "clSetKernelArg");
  };
  for (std::uint32_t i = 0; i < signature.bindings; ++i) {
    cl_mem memory = memory_of(command.bindings[i]);
    pass(static_cast<const void*>(&memory), sizeof(cl_mem));
    if (signature.takes_offsets != 0) {
      pass(&command.bindings[i].offset, sizeof(cl_ulong));
    } else if (command.bindings[i].offset != 0) {
      throw sdk::Failure(TG_INVALID_ARGUMENT, "a kernel in OpenCL C takes only whole buffers");
    }
  }
  for (std::uint32_t i = 0; i < signature.scalars; ++i) pass(&command.scalars[i], sizeof(cl_ulong));
  std::array<std::size_t, 3> local{};
  std::array<std::size_t, 3> global{};
  for (int axis = 0; axis < 3; ++axis) {
    local[axis] = signature.group_size[axis];
    global[axis] = local[axis] * command.grid[axis];
  }
  check(cl().clEnqueueNDRangeKernel(queue_.get(), kernel, 3, nullptr, global.data(), local.data(),
                                    0, nullptr, event),
        "clEnqueueNDRangeKernel");
}

void Device::enqueue(const tg_command& command, cl_event* event) {
  if (command.kind == TG_COMMAND_DISPATCH) return dispatch(command, event);
  if (command.kind > TG_COMMAND_COPY)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  cl_command_queue queue = queue_.get();
  const tg_binding& first = command.bindings[0];
  cl_mem memory = memory_of(first);
  if (command.kind == TG_COMMAND_UPLOAD) {
    check(cl().clEnqueueWriteBuffer(queue, memory, CL_FALSE, first.offset, first.bytes,
                                    command.host, 0, nullptr, event),
          "clEnqueueWriteBuffer");
  } else if (command.kind == TG_COMMAND_DOWNLOAD) {
    check(cl().clEnqueueReadBuffer(queue, memory, CL_FALSE, first.offset, first.bytes, command.host,
                                   0, nullptr, event),
          "clEnqueueReadBuffer");
  } else {
    const tg_binding& second = command.bindings[1];
    check(cl().clEnqueueCopyBuffer(queue, memory, memory_of(second), first.offset, second.offset,
                                   first.bytes, 0, nullptr, event),
          "clEnqueueCopyBuffer");
  }
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const Driver& driver = cl();
  try {
    std::array<Event, 2> ends;
    for (std::uint32_t i = 0; i < count; ++i) {
      cl_event event = nullptr;
      enqueue(sdk::nth_command(commands, i),
              i + 1 == count || (timed && i == 0) ? &event : nullptr);
      if (event != nullptr) ends[1] = Owned<cl_event>(event);
      if (i == 0) ends[0] = ends[1];
    }
    check(driver.clFlush(queue_.get()), "clFlush");
    if (timed) timed_ = ends;
    return tickets_.add(std::make_shared<Batch>(ends[1]));
  } catch (...) {
    driver.clFinish(queue_.get());
    throw;
  }
}

std::uint64_t Device::elapsed_nanoseconds() const {
  if (!timed_[0]) throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch was timed");
  const auto moment = [](const Event& event, cl_profiling_info name) {
    cl_ulong time = 0;
    check(cl().clGetEventProfilingInfo(event.get(), name, sizeof time, &time, nullptr),
          "clGetEventProfilingInfo");
    return time;
  };
  const cl_ulong start = moment(timed_[0], CL_PROFILING_COMMAND_START);
  return std::max(moment(timed_[1], CL_PROFILING_COMMAND_END), start) - start;
}

}  // namespace tg::opencl
