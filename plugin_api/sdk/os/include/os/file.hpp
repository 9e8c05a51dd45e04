// Files and folders. Each failure is a SystemError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "os/error.hpp"
#include "os/handle.hpp"

namespace tg::os {

class File {
 public:
  /// A regular file, for reading. Others may replace or remove it meanwhile.
  static File open(const std::string& path);
  /// A new file, for writing, or nothing if the name is taken. It gets the permissions of `model`,
  /// if there is such a file.
  static std::optional<File> create(const std::string& path, const std::string& model = "");

  std::uint64_t size() const;
  /// Returns how many bytes came, which is 0 only at the end.
  std::size_t read(std::uint64_t offset, std::span<std::byte> out) const;
  /// Read-only memory that outlives this object. Null if the system declines.
  std::shared_ptr<void> map(std::uint64_t offset, std::size_t size) const;
  /// A descriptor of the C library at the file's start, which the caller closes; or -1.
  int new_descriptor() const;

  void write(std::span<const std::byte> bytes) const;
  /// Returns once all that was written is on the disk.
  void sync() const;

 private:
  explicit File(Handle handle) : handle_(std::move(handle)) {}

  Handle handle_;
};

/// Where a write to `path` lands once links are followed. That is nothing yet, or a regular file
/// that this user may write.
std::string destination_of(const std::string& path);
/// Renames within a folder, over what is there.
void replace_file(const std::string& from, const std::string& to);

/// Makes it unless it exists. Returns whether it is a folder that no other user can write to.
bool make_private_folder(const std::string& path);
/// A new, private one.
std::string make_temporary_folder();
/// The variable that says where those go.
extern const char* const temporary_folder_variable;

}  // namespace tg::os
