#include "io/file.hpp"

#include <algorithm>
#include <atomic>

#include "graph/check.hpp"
#include "os/memory.hpp"
#include "os/path.hpp"
#include "os/process.hpp"

namespace tg::io {
namespace {

/// Runs `work`, and adds the path to a failure of the system.
auto naming_path(const char* verb, const std::string& path, const auto& work) try {
  return work();
} catch (const os::SystemError& error) {
  fail("cannot {} '{}': {}", verb, path, error.what());
}

os::File open_for_reading(const std::string& path) {
  require_plain_path(path);
  return naming_path("read", path, [&] { return os::File::open(path); });
}

}  // namespace

void require_plain_path(const std::string& path) {
  if (path.empty()) fail("a file's path is empty");
  if (path.find('\0') != std::string::npos) fail("the path '{}' holds a NUL", path.c_str());
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)),
      file_(open_for_reading(path_)),
      size_(naming_path("read", path_, [&] { return file_.size(); })) {}

void InputFile::read(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const std::size_t count = naming_path("read", path_, [&] { return file_.read(offset, out); });
    if (count == 0) fail("cannot read '{}': it is cut off", path_);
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
  return file_.map(offset, size);
}

std::shared_ptr<void> InputFile::copy(std::uint64_t offset, std::size_t size) const {
  void* const address = os::map_pages(size);
  if (address == nullptr) throw std::bad_alloc();
  std::shared_ptr<void> pages(address, [size](void* mapped) { os::unmap_pages(mapped, size); });
  read(offset, {static_cast<std::byte*>(address), size});
  return pages;
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  require_plain_path(path_);
  naming_path("write", path_, [&] {
    destination_ = os::destination_of(path_);
    static std::atomic<std::uint64_t> serial;
    while (!file_) {
      const std::string name = fmt::format(".tg-{}-{}.part", os::process_id(), serial++);
      temporary_ = os::to_utf8(os::to_path(destination_).replace_filename(name));
      file_ = os::File::create(temporary_, destination_);
    }
  });
}

AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove(os::to_path(temporary_), ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  naming_path("write", path_, [&] { file_->write(bytes); });
}

void AtomicFile::commit() {
  naming_path("write", path_, [&] {
    file_->sync();
    file_.reset();
    os::replace_file(temporary_, destination_);
  });
  temporary_.clear();
}

}  // namespace tg::io
