#include "io/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "graph/check.hpp"

namespace tg::io {
namespace {

namespace fs = std::filesystem;

std::string errno_text() { return std::generic_category().message(errno); }

const char* why_irregular(const struct stat& status) {
  return S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file";
}

/// The file at the end of a chain of links, which need not exist.
fs::path follow_links(fs::path path) {
  constexpr int most_links = 40;
  for (int link = 0; link < most_links; ++link) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

/// Makes a rename last through a loss of power, where the file system allows that.
void sync_folder_of(fs::path file) {
  const int folder = open(file.replace_filename(".").c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace

void require_plain_path(const std::string& path) {
  if (path.empty()) fail("a file's path is empty");
  if (path.find('\0') != std::string::npos) fail("the path '{}' holds a NUL", path.c_str());
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  require_plain_path(path_);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) fail("cannot read '{}': {}", path_, errno_text());
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail("cannot read '{}': {}", path_, why_irregular(status));
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("cannot read '{}': {}", path_, count < 0 ? errno_text() : "it is cut off");
    offset += count;
    out = out.subspan(count);
  }
}

std::string InputFile::text(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string InputFile::start() const { return text(0, std::min<std::uint64_t>(size_, 16)); }

std::shared_ptr<void> InputFile::map(std::uint64_t offset, std::size_t size) const {
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  void* const address = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor_,
                             static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(address) + lead,
          [=](void* /*start*/) { munmap(address, lead + size); }};
}

std::shared_ptr<void> InputFile::copy(std::uint64_t offset, std::size_t size) const {
  void* const address =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> pages(address, [size](void* mapped) { munmap(mapped, size); });
  read(offset, {static_cast<std::byte*>(address), size});
  return pages;
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  require_plain_path(path_);
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) fail("cannot write '{}': {}", path_, why_irregular(old));
  if (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) fail_with_errno();
  destination_ = follow_links(path_);
  static std::atomic<std::uint64_t> serial;
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  while (descriptor_ < 0) {
    temporary_ =
        fs::path(destination_).replace_filename(fmt::format(".tg-{}-{}.part", getpid(), serial++));
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) fail_with_errno();
  }
  if (exists) fchmod(descriptor_, mode);  // The umask may have taken some away.
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_with_errno();
  }
  temporary_.clear();
  sync_folder_of(destination_);
}

void AtomicFile::fail_with_errno() const { fail("cannot write '{}': {}", path_, errno_text()); }

}  // namespace tg::io
