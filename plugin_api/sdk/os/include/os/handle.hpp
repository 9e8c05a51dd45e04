#pragma once

#include <cstdint>
#include <utility>

namespace tg::os {

/// Owns a file descriptor, or on Windows a HANDLE.
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::intptr_t value) : value_(value) {}
  Handle(Handle&& other) noexcept : value_(std::exchange(other.value_, none)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Handle();

  explicit operator bool() const { return value_ != none; }
  std::intptr_t value() const { return value_; }

 private:
  static constexpr std::intptr_t none = -1;
  std::intptr_t value_ = none;
};

}  // namespace tg::os
