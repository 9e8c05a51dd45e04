// What AscendCL's calls share. Work is put off until someone waits for it.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <utility>

#include "core.hpp"
#include "tg/sdk/toolchain.hpp"

#define TG_EXPORT extern "C" __attribute__((visibility("default")))

namespace model {

constexpr int invalid_parameter = 107000, no_context = 107002, no_memory = 207001,
              core_exception = 507015;

/// What a correct caller may meet too. A broken rule is a std::logic_error.
struct Refusal {
  int code;
  std::string message;
};

struct Object {
  virtual ~Object() = default;
  const void* context = nullptr;
};

struct Context : Object {};

struct Stream : Object {
  /// Runs the work up to the nth piece ever. Throws if any has failed.
  void run_to(std::uint64_t position);

  std::deque<std::function<void()>> work;
  std::uint64_t done = 0;
  std::string fault;
};

struct Runtime {
  std::mutex mutex;
  bool is_started = false;
  std::map<const void*, std::shared_ptr<Object>> objects;
  std::map<const std::byte*, Allocation> allocations;
  std::uint64_t allocated_bytes = 0;
  std::uint32_t cores_started = 0;
};

Runtime& runtime();
const void* current_context();

/// Runs a call's body under the lock, and turns what it throws into a code.
int serve(const std::function<void()>& body);

template <typename Kind>
std::shared_ptr<Kind> find(const void* handle) {
  const auto entry = runtime().objects.find(handle);
  auto object =
      entry == runtime().objects.end() ? nullptr : std::dynamic_pointer_cast<Kind>(entry->second);
  require(object != nullptr, "a handle is dead, or of another kind");
  require(object->context == current_context(), "a handle is of another context than the current");
  return object;
}

template <typename Kind>
Kind& create(void** handle, const std::shared_ptr<Kind>& object = std::make_shared<Kind>()) {
  object->context = current_context();
  runtime().objects[*handle = object.get()] = object;
  return *object;
}

/// Null unless the bytes lie in one allocation.
Allocation* allocation_of(const void* address, std::size_t bytes);

}  // namespace model
