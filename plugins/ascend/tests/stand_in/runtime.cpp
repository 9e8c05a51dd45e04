// AscendCL's devices, contexts, streams and events.
#include "runtime.hpp"

#include <cstdio>

namespace model {
namespace {

constexpr std::uint32_t device_count = 2, stream_wait_flag = 1, timeline_flag = 8;

thread_local const void* thread_context = nullptr;
thread_local std::string recent_message;

struct Event : Object {
  bool is_timed = false;
  std::shared_ptr<Stream> stream;
  std::uint64_t position = 0;
  std::chrono::steady_clock::time_point time;
};

void report(const std::string& rule) {
  if (controls().reports_faults) std::fprintf(stderr, "a rule is broken: %s\n", rule.c_str());
}

std::shared_ptr<Event> recorded(void* handle) {
  std::shared_ptr<Event> event = find<Event>(handle);
  require(event->stream != nullptr, "an event was never recorded");
  return event;
}

}  // namespace

Runtime& runtime() {
  static Runtime& shared = *new Runtime;
  return shared;
}

const void* current_context() {
  if (!runtime().objects.contains(thread_context))
    throw Refusal{no_context, "the thread has no context"};
  return thread_context;
}

int serve(const std::function<void()>& body) try {
  const std::scoped_lock lock(runtime().mutex);
  require(runtime().is_started, "a call comes before aclInit");
  body();
  return 0;
} catch (const Refusal& refusal) {
  recent_message = refusal.message;
  return refusal.code;
} catch (const std::exception& fault) {
  report(recent_message = fault.what());
  return invalid_parameter;
}

void Stream::run_to(std::uint64_t position) {
  for (; done < position; work.pop_front(), ++done) try {
      if (fault.empty()) work.front()();
    } catch (const std::logic_error& broken) {
      report(fault = broken.what());
    }
  if (!fault.empty()) throw Refusal{core_exception, fault};
}

// NOLINTBEGIN(readability-identifier-naming)
TG_EXPORT int aclInit(const char* /*config*/) {
  const std::scoped_lock lock(runtime().mutex);
  return std::exchange(runtime().is_started, true) ? 100002 : 0;
}

TG_EXPORT const char* aclGetRecentErrMsg() { return recent_message.c_str(); }

TG_EXPORT const char* aclrtGetSocName() {
  thread_local std::string name;
  return (name = soc_name()).c_str();
}

TG_EXPORT int aclrtGetDeviceCount(std::uint32_t* count) {
  return serve([&] { *count = device_count; });
}

TG_EXPORT int aclrtCreateContext(void** handle, std::int32_t device) {
  return serve([&] {
    require(static_cast<std::uint32_t>(device) < device_count, "there is no device {}", device);
    const auto context = std::make_shared<Context>();
    runtime().objects[context->context = thread_context = *handle = context.get()] = context;
  });
}

TG_EXPORT int aclrtDestroyContext(void* context) {
  return serve([&] {
    require(runtime().objects.erase(context) == 1, "a context is destroyed twice");
    if (thread_context == context) thread_context = nullptr;
    for (const auto& [handle, object] : runtime().objects)
      require(object->context != context, "a context is destroyed before what it holds");
  });
}

TG_EXPORT int aclrtGetCurrentContext(const void** context) {
  return serve([&] { *context = current_context(); });
}

TG_EXPORT int aclrtSetCurrentContext(void* context) {
  return serve([&] {
    require(runtime().objects.contains(context), "a dead context is made current");
    thread_context = context;
  });
}

TG_EXPORT int aclrtSetDeviceSatMode(int mode) {
  return serve([&] {
    current_context();
    require(mode == 0 || (mode == 1 && soc().is_split), "{} lacks this mode", soc().core);
  });
}

TG_EXPORT int aclrtCreateStream(void** stream) {
  return serve([&] { create<Stream>(stream); });
}

TG_EXPORT int aclrtDestroyStream(void* handle) {
  return serve([&] {
    const auto stream = find<Stream>(handle);
    runtime().objects.erase(handle);
    require(stream->work.empty() || !stream->fault.empty(), "a stream is destroyed with work left");
    stream->work.clear();
  });
}

TG_EXPORT int aclrtSynchronizeStream(void* handle) {
  return serve([&] {
    const auto stream = find<Stream>(handle);
    stream->run_to(stream->done + stream->work.size());
  });
}

TG_EXPORT int aclrtCreateEventExWithFlag(void** event, std::uint32_t flags) {
  return serve([&] {
    require(flags != 0, "an event has no flag");
    require((flags & stream_wait_flag) == 0, "an event takes one of the few that streams wait for");
    create<Event>(event).is_timed = (flags & timeline_flag) != 0;
  });
}

TG_EXPORT int aclrtDestroyEvent(void* event) {
  return serve([&] { runtime().objects.erase(find<Event>(event).get()); });
}

TG_EXPORT int aclrtRecordEvent(void* handle, void* stream) {
  return serve([&] {
    const auto event = find<Event>(handle);
    event->stream = find<Stream>(stream);
    event->stream->work.emplace_back([event] { event->time = std::chrono::steady_clock::now(); });
    event->position = event->stream->done + event->stream->work.size();
  });
}

/// Each question lets the stream take one step.
TG_EXPORT int aclrtQueryEventStatus(void* handle, int* status) {
  return serve([&] {
    const auto event = recorded(handle);
    *status = event->stream->done >= event->position ? 1 : 0;
    if (*status == 0) event->stream->run_to(event->stream->done + 1);
  });
}

TG_EXPORT int aclrtSynchronizeEvent(void* handle) {
  return serve([&] { recorded(handle)->stream->run_to(recorded(handle)->position); });
}

TG_EXPORT int aclrtEventElapsedTime(float* milliseconds, void* start, void* end) {
  return serve([&] {
    for (const auto& event : {recorded(start), recorded(end)}) {
      require(event->is_timed && event->stream->done >= event->position,
              "an event has no time, or has not happened");
    }
    *milliseconds =
        std::chrono::duration<float, std::milli>(recorded(end)->time - recorded(start)->time)
            .count();
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace model
