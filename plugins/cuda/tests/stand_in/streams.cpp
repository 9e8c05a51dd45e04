// Streams and events.
#include "state.hpp"

struct CUevent_st : stand_in::Event {};

using namespace stand_in;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return call([&] {
    require(flags <= CU_STREAM_NON_BLOCKING, "a stream's flags are known");
    add(stream).fault = &context().fault;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call([&] { find(stream)->drain(); });
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return call([&] { find(stream)->work.emplace_back([=] { function(data); }); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call([&] { add(event).is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call([&] { find(event)->record(find(stream)); });
}

CUresult cuEventQuery(CUevent event) {
  return call([&] { find(event)->query(); });
}

CUresult cuEventSynchronize(CUevent event) {
  return call([&] { find(event)->synchronize(); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] { *milliseconds = find(start)->milliseconds_to(*find(end)); });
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
