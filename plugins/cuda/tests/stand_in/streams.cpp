// Streams and events.
#include <chrono>

#include "state.hpp"

struct CUevent_st : stand_in::Object {
  bool is_timed = false;
  CUstream stream = nullptr;
  std::optional<std::chrono::steady_clock::time_point> time;
};

using namespace stand_in;

void CUstream_st::step() {
  const Work work = std::move(queue.front());
  queue.pop_front();
  try {
    work();
  } catch (const Status&) {
    queue.clear();
    throw Status{current().fault = CUDA_ERROR_LAUNCH_FAILED};
  }
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call([&] {
    require(flags <= CU_STREAM_NON_BLOCKING, "a stream's flags are known");
    add(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] {
    while (!find(stream)->queue.empty()) stream->step();
  });
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call([&] { find(stream)->queue.emplace_back([=] { function(data); }); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call([&] { add(event).is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call([&] {
    require(find(event)->stream == nullptr, "recording an event again is implemented");
    find(stream)->queue.emplace_back(
        [held = find(event)] { held->time = std::chrono::steady_clock::now(); });
    event->stream = stream;
  });
}

/// Each query that fails lets one piece of work run.
CUresult cuEventQuery(CUevent event) {
  return call([&] {
    if (find(event)->time) return;
    find(event->stream)->step();
    throw Status{CUDA_ERROR_NOT_READY};
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call([&] {
    while (!find(event)->time) find(event->stream)->step();
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    require(find(start)->is_timed && find(end)->is_timed, "the events are timed");
    if (!start->time || !end->time) throw Status{CUDA_ERROR_NOT_READY};
    *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}

// The header hides the name that drivers before 12.8 have.
#undef cuEventElapsedTime
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) CUresult cuEventElapsedTime(float* milliseconds,
                                                                              CUevent start,
                                                                              CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }
