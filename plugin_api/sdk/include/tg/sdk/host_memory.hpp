#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tg::sdk {

/// Uninitialised memory, aligned to a cache line. A large block lies on huge pages.
class HostMemory {
 public:
  static constexpr std::size_t alignment = 64;
  static constexpr std::uint64_t huge_page = 2 << 20;

  HostMemory() = default;
  /// Refuses, with TG_OUT_OF_MEMORY, to take all live blocks together past `capacity`. The system
  /// would often agree, and then kill the process when it touches the pages.
  explicit HostMemory(std::uint64_t bytes);
  HostMemory(HostMemory&& other) noexcept { *this = std::move(other); }
  HostMemory& operator=(HostMemory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~HostMemory();

  std::byte* data() const { return data_; }
  std::uint64_t size() const { return size_; }

  static std::uint64_t capacity();
  static std::uint64_t in_use();

 private:
  std::byte* data_ = nullptr;
  std::uint64_t size_ = 0;
};

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace tg::sdk
