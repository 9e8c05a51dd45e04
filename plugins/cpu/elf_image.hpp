// Links the ELF object file of one kernel, after the System V ABIs for x86-64 and AArch64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tg::cpu {

/// A kernel has no writable data, so all of its sections share their pages.
class ElfImage {
 public:
  /// The object must outlive this. Both calls throw if it is malformed.
  explicit ElfImage(std::string_view object);

  std::size_t bytes() const { return bytes_; }
  /// Fills memory that is aligned to a page, and returns the address of the function `entry`.
  void* link_into(std::span<std::byte> memory, std::string_view entry) const;

 private:
  struct Section {
    std::uint32_t name, type;
    std::uint64_t flags, address, offset, size;
    std::uint32_t link, info;
    std::uint64_t alignment, entry_size;
  };

  std::string_view contents(std::size_t section) const;
  std::uint64_t offset_of(std::size_t section) const;

  std::string_view object_;
  /// `address` is from the start of the image.
  std::vector<Section> sections_;
  std::size_t symbols_ = 0;
  std::size_t stubs_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tg::cpu
