// A stand-in for libcuda.so.1, typed by NVIDIA's header. It is for tests, and is never installed.
//
// It is stricter than the driver. A device's addresses are no host's, work runs only when it is
// waited for, and each object belongs to the context that made it. It reports misuse on stderr.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <deque>
#include <memory>

#include "controls.hpp"
#include "ptx.hpp"

namespace stand_in {

struct Object {
  virtual ~Object() = default;
};

using Work = std::function<void()>;

/// Thrown for a failure that is not the caller's fault.
struct Status {
  CUresult code;
};

/// Reports a misuse unless the condition holds, and ends the call.
void require(bool condition, const std::string& rule, CUresult code = CUDA_ERROR_INVALID_VALUE);

/// Runs a call under the library's one lock.
CUresult call(const Work& body);

/// Throws if there is none, or if it is spoiled and the call is not one that releases something.
CUctx_st& current(bool releases = false);

}  // namespace stand_in

/// A device and its primary context.
struct CUctx_st {
  int ordinal;
  int capability;
  int shared_bytes;
  int references = 0;
  CUresult fault = CUDA_SUCCESS;
  std::map<CUdeviceptr, std::vector<std::byte>> allocations;
  std::map<const std::byte*, std::vector<std::byte>> pinned;
  std::map<const void*, std::shared_ptr<stand_in::Object>> objects;

  ptx::Region region_at(CUdeviceptr address);
  /// It is a misuse if they are not all in one allocation.
  std::byte* bytes_at(CUdeviceptr address, std::size_t count);
};

struct CUstream_st : stand_in::Object {
  std::deque<stand_in::Work> queue;

  /// Runs the oldest work. Throws if it spoils the context.
  void step();
};

namespace stand_in {

template <typename Kind>
Kind& add(Kind** handle) {
  const auto object = std::make_shared<Kind>();
  current().objects[object.get()] = object;
  return *(*handle = object.get());
}

template <typename Kind>
std::shared_ptr<Kind> find(Kind* handle, bool releases = false) {
  const auto& objects = current(releases).objects;
  const auto found = objects.find(handle);
  auto object = found == objects.end() ? nullptr : std::dynamic_pointer_cast<Kind>(found->second);
  require(object != nullptr, "a handle is of the current context", CUDA_ERROR_INVALID_HANDLE);
  return object;
}

template <typename Kind>
CUresult destroy(Kind* handle) {
  return call([&] { current(true).objects.erase(find(handle, true).get()); });
}

/// Checks a copy within the device, which the result makes.
Work device_copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes);

}  // namespace stand_in
