#include "device.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/host_device.hpp"

namespace tg::opencl {
namespace {

/// After a command has failed, OpenCL promises nothing of the others in its context.
void check_progress(cl_int code) {
  if (code < 0)
    throw sdk::Failure(TG_DEVICE_LOST, "a command ended with OpenCL error " + std::to_string(code));
}

bool is_complete(cl_event event) {
  cl_int state = CL_QUEUED;
  check_progress(
      cl().clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr));
  check_progress(state);
  return state == CL_COMPLETE;
}

cl_mem memory_of(const tg_binding& binding) {
  if (binding.buffer == nullptr || binding.offset > binding.buffer->bytes ||
      binding.bytes > binding.buffer->bytes - binding.offset) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a binding reaches outside its buffer");
  }
  return binding.buffer->memory.get();
}

}  // namespace

Device::Device(Found found)
    : found_(std::move(found)),
      context_(create("clCreateContext", cl().clCreateContext, nullptr, 1U, &found_.id, nullptr,
                      nullptr)),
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
    const auto* next = reinterpret_cast<const std::byte*>(commands);
    for (std::uint32_t i = 0; i < count; ++i, next += commands->size) {
      cl_event event = nullptr;
      enqueue(*reinterpret_cast<const tg_command*>(next),
              i + 1 == count || (timed && i == 0) ? &event : nullptr);
      if (event != nullptr) ends[1] = Owned<cl_event>(event);
      if (i == 0) ends[0] = ends[1];
    }
    if (count == 0) {
      cl_event event = nullptr;
      check(driver.clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event),
            "clEnqueueMarkerWithWaitList");
      ends[0] = ends[1] = Owned<cl_event>(event);
    }
    check(driver.clFlush(queue_.get()), "clFlush");
    if (timed) timed_ = ends;
    const std::scoped_lock lock(mutex_);
    retire();
    pending_.push_back(ends[1]);
    return completed_ + pending_.size();
  } catch (...) {
    driver.clFinish(queue_.get());
    throw;
  }
}

void Device::retire() {
  for (; !pending_.empty() && is_complete(pending_.front().get()); pending_.pop_front())
    ++completed_;
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const Driver& driver = cl();
  Event event;
  {
    const std::scoped_lock lock(mutex_);
    if (ticket <= completed_) return true;
    if (ticket - completed_ > pending_.size())
      throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch has this ticket");
    event = pending_[ticket - completed_ - 1];
  }
  cl_event handle = event.get();
  if (timeout_ns == TG_WAIT_FOREVER) check_progress(driver.clWaitForEvents(1, &handle));
  // OpenCL has no wait with a time limit.
  const auto start = std::chrono::steady_clock::now();
  while (!is_complete(handle)) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (static_cast<std::uint64_t>(waited.count()) >= timeout_ns) return false;
    std::this_thread::sleep_for(
        std::min<std::chrono::nanoseconds>(waited / 8, std::chrono::milliseconds(1)));
  }
  const std::scoped_lock lock(mutex_);
  retire();
  return true;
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
