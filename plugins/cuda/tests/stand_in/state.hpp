// A stand-in for libcuda.so.1, typed by NVIDIA's header. Each object belongs to the context that
// made it.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "ptx.hpp"
#include "streams.hpp"

/// A device and its primary context.
struct CUctx_st : stand_in::Device {
  int ordinal;
  int capability;
  int shared_bytes;
  int references = 0;
};

struct CUstream_st : stand_in::Queue {};

namespace stand_in {

inline CUresult call(const Work& body) { return static_cast<CUresult>(run_call(body)); }

/// Throws if there is none. It may be lost, and still releases things.
CUctx_st& context();

template <typename Kind>
CUresult destroy(Kind* handle) {
  return call([&] { context().objects.remove(handle); });
}

/// Checks a copy within the device, which the result makes.
inline Work device_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return copy_between(current().memory, to, current().memory, from, bytes);
}

}  // namespace stand_in
