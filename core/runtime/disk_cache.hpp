#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/digest.hpp"

namespace tg::runtime {

/// Compiled kernels, one to a file, which threads and processes may share. Whatever is wrong with
/// the folder or a file, the only effect is a miss.
class DiskCache {
 public:
  static constexpr std::uint64_t default_capacity = std::uint64_t{512} << 20;

  /// Uses the folder `kernels` in `root`, and only if no other user can write to it.
  explicit DiskCache(const std::filesystem::path& root, std::uint64_t capacity = default_capacity);

  std::optional<std::string> read(const Digest& key) const;
  void write(const Digest& key, std::string_view blob) const;
  /// Removes the files that were used longest ago, until the rest fit the capacity.
  void prune() const;

 private:
  std::filesystem::path file_of(const Digest& key) const;

  std::filesystem::path folder_;
  std::uint64_t capacity_;
  bool usable_;
};

}  // namespace tg::runtime
