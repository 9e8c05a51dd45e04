// The books of a stand-in for a GPU's driver. It is for tests, and is never installed.
//
// It is stricter than a driver. A device's addresses are no host's, work runs only when it is
// waited for, and each object is known. It reports misuse on stderr.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "controls.hpp"

namespace stand_in {

/// Each stand-in defines its name, and its API's codes for these.
extern const struct Vendor {
  const char* name;
  int misuse, bad_handle, out_of_memory, lost, not_ready;
} vendor;

/// Thrown to end a call with this code.
struct Status {
  int code;
};

/// Reports a misuse unless the condition holds, and ends the call.
void require(bool condition, std::string_view rule, int code = vendor.misuse);

using Work = std::function<void()>;

/// Runs a call under the library's one lock, and returns its code.
int run_call(const Work& body);

/// With TG_STAND_IN_GATHERS set to a folder, code is written there and nothing runs, so all results
/// are wrong. It gathers the kernels of work that is too large for a stand-in.
bool is_gathering();
void gather(const std::string& name, const char* suffix, std::string_view code);

struct Counted {
  Counted();
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted();
};

class Objects {
 public:
  template <typename Kind>
  Kind& add(Kind** handle) {
    const auto object = std::make_shared<Kind>();
    objects_[object.get()] = object;
    return *(*handle = object.get());
  }

  template <typename Kind>
  std::shared_ptr<Kind> find(Kind* handle) const {
    auto object = has(handle) ? std::dynamic_pointer_cast<Kind>(objects_.at(handle)) : nullptr;
    require(object != nullptr, "a handle is live, and of this device", vendor.bad_handle);
    return object;
  }

  template <typename Kind>
  void remove(Kind* handle) {
    objects_.erase(find(handle).get());
  }

  bool has(const void* handle) const { return objects_.contains(handle); }
  bool empty() const { return objects_.empty(); }

 private:
  std::map<const void*, std::shared_ptr<Counted>> objects_;
};

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

/// An allocation; empty where there is none.
struct Region {
  std::uint64_t base = 0;
  std::span<std::byte> bytes;

  bool holds(std::uint64_t address, std::uint64_t count) const {
    return address - base < bytes.size() && count <= bytes.size() - (address - base);
  }
};

/// A device's memory, or pinned memory of the host. It starts out full of NaN.
class Memory {
 public:
  Memory() = default;
  explicit Memory(bool is_on_host) : is_on_host_(is_on_host) {}

  std::uint64_t allocate(std::size_t bytes);
  void free(std::uint64_t address);
  std::size_t free_bytes() const;
  bool empty() const { return blocks_.empty(); }

  Region region_at(std::uint64_t address);
  /// It is a misuse if they are not all in one allocation.
  std::byte* bytes_at(std::uint64_t address, std::size_t count);

 private:
  struct Block : Counted {
    std::vector<std::byte> bytes;
  };

  bool is_on_host_ = false;
  std::map<std::uint64_t, Block> blocks_;
};

/// Checks a copy, which the result makes.
Work copy_between(Memory& destination, std::uint64_t to, Memory& source, std::uint64_t from,
                  std::size_t bytes);

/// Work in order.
struct Queue : Counted {
  std::deque<Work> work;
  /// Its device's, which work that fails sets.
  int* fault = nullptr;

  /// Runs the oldest work. Throws if that loses the device.
  void step();
  void drain();
};

}  // namespace stand_in
