// Files whose every failure is an Error that names the path and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "os/file.hpp"

namespace tg::io {

/// Refuses a path that is empty, or that the system would read only up to a NUL.
void require_plain_path(const std::string& path);

/// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  /// For a C library, which closes it. It is at the file's start, or -1.
  int new_descriptor() const { return file_.new_descriptor(); }
  /// Fills all of `out`.
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  std::string text(std::uint64_t offset, std::size_t count) const;
  /// The first few bytes, which tell a format.
  std::string start() const;
  /// The whole file as read-only memory, which outlives this object. Null if the system declines.
  std::shared_ptr<void> map() const { return map(0, size_); }
  /// The same for a part, which it points to the start of.
  std::shared_ptr<void> map(std::uint64_t offset, std::size_t size) const;
  /// At least one byte, in pages of their own, which unlike the heap's go back to the system.
  std::shared_ptr<void> copy(std::uint64_t offset, std::size_t size) const;

 private:
  std::string path_;
  os::File file_;
  std::uint64_t size_ = 0;
};

/// Writes beside a path, and takes its place on `commit`. Until then, what is there stays. A link
/// is followed, and an old file's permissions are kept.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit();

 private:
  std::string path_;
  std::string destination_;
  std::string temporary_;
  std::optional<os::File> file_;
};

}  // namespace tg::io
