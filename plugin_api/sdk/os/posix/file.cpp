#include "os/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "os/environment.hpp"
#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {
namespace {

namespace fs = std::filesystem;

/// macOS refuses a transfer of 2 GiB or more.
constexpr std::size_t largest_transfer = 1 << 30;

void require_regular(const struct stat& status) {
  if (S_ISREG(status.st_mode)) return;
  throw SystemError(S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
}

struct stat status_of(const Handle& file) {
  struct stat status{};
  if (fstat(descriptor(file), &status) != 0) fail_with(errno);
  return status;
}

}  // namespace

File File::open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Handle file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) fail_with(errno);
  require_regular(status_of(file));
  return File(std::move(file));
}

std::optional<File> File::create(const std::string& path, const std::string& model) {
  struct stat old{};
  const bool has_model = stat(model.c_str(), &old) == 0;
  const mode_t mode = has_model ? old.st_mode & 0777 : 0666;
  Handle file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file && errno == EEXIST) return std::nullopt;
  if (!file) fail_with(errno);
  if (has_model) fchmod(descriptor(file), mode);  // The umask may have taken some away.
  return File(std::move(file));
}

std::uint64_t File::size() const { return status_of(handle_).st_size; }

std::size_t File::read(std::uint64_t offset, std::span<std::byte> out) const {
  for (;;) {
    const ssize_t count = pread(descriptor(handle_), out.data(),
                                std::min(out.size(), largest_transfer), static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) fail_with(errno);
  }
}

std::shared_ptr<void> File::map(std::uint64_t offset, std::size_t size) const {
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  void* const address = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor(handle_),
                             static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address) + lead,
          [=](void* /*start*/) { munmap(address, lead + size); }};
}

int File::new_descriptor() const { return fcntl(descriptor(handle_), F_DUPFD_CLOEXEC, 0); }

void File::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::write(descriptor(handle_), bytes.data(), std::min(bytes.size(), largest_transfer));
    if (count < 0 && errno != EINTR) fail_with(errno);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

void File::sync() const {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the data in the drive's cache.
  if (fcntl(descriptor(handle_), F_FULLFSYNC) == 0) return;
#endif
  if (fsync(descriptor(handle_)) != 0) fail_with(errno);
}

fs::path real_path(const fs::path& path) {
  const fs::path real = fs::weakly_canonical(fs::absolute(path));
  return real.has_filename() ? real : real.parent_path();
}

std::string destination_of(const std::string& path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists) require_regular(old);
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) fail_with(errno);
  constexpr int most_links = 40;
  fs::path file = path;
  for (int link = 0; link < most_links; ++link) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(file, not_a_link);
    if (not_a_link) break;
    file = file.parent_path() / target;
  }
  return file;
}

void replace_file(const std::string& from, const std::string& to) {
  const fs::path place = fs::path(to).replace_filename(".");
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_with(errno);
  // This makes the rename last through a loss of power, where the file system allows that.
  const Handle folder(open(place.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
  if (folder) fsync(descriptor(folder));
}

bool make_private_folder(const std::string& path) {
  mkdir(path.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

const char* const temporary_folder_variable = "TMPDIR";

std::string make_temporary_folder() {
  const fs::path parent = fs::absolute(variable(temporary_folder_variable).value_or("/tmp"));
  std::string path = parent / "tg-XXXXXX";
  if (mkdtemp(path.data()) != nullptr) return path;
  const std::string cause = error_text(errno);
  throw SystemError("cannot make a folder in " + parent.string() + ": " + cause);
}

}  // namespace tg::os
