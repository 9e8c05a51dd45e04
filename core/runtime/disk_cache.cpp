#include "runtime/disk_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <random>
#include <vector>

#include "os/file.hpp"
#include "os/path.hpp"
#include "runtime/settings.hpp"

namespace tg::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".kernel";

/// What a file begins with. The blob follows.
struct Header {
  Digest key;
  Digest checksum;
  bool operator==(const Header&) const = default;
};

/// Kernels are code that we will run, so nobody else may be able to plant one.
bool make_private_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder.parent_path(), error);
  return os::make_private_folder(os::to_utf8(folder));
}

/// What a file takes of a disk. Most kernels are smaller than one block.
std::uint64_t in_whole_blocks(std::uint64_t bytes) {
  constexpr std::uint64_t block = 4096;
  return (bytes + block - 1) / block * block;
}

/// Whether enough was written to make a scan of the folder worth its time: at first, and then with
/// each sixteenth of the capacity.
bool is_time_to_prune(std::uint64_t bytes, std::uint64_t capacity) {
  static std::atomic<std::uint64_t> written = 0;
  const std::uint64_t before = written.fetch_add(bytes);
  const std::uint64_t period = capacity / 16 + 1;
  return before == 0 || before / period != (before + bytes) / period;
}

}  // namespace

DiskCache::DiskCache(const fs::path& root, std::uint64_t capacity)
    : folder_(root / "kernels"), capacity_(capacity), usable_(make_private_folder(folder_)) {
  static std::atomic<bool> told = false;
  if (!usable_ && logs(Level::Devices) && !told.exchange(true)) {
    log(Level::Devices,
        fmt::format("no disk cache: {} is not a folder that only this user can write",
                    os::to_utf8(folder_)));
  }
}

std::optional<std::string> DiskCache::read(const Digest& key) const {
  if (!usable_) return std::nullopt;
  const fs::path file = file_of(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error || size < sizeof(Header) || size > capacity_) return std::nullopt;

  Header header;
  std::string blob(size - sizeof header, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(reinterpret_cast<char*>(&header), sizeof header);
  stream.read(blob.data(), std::ssize(blob));
  if (!stream || header != Header{key, digest(blob)}) return std::nullopt;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return blob;
}

void DiskCache::write(const Digest& key, std::string_view blob) const {
  if (!usable_) return;
  const fs::path file = file_of(key);
  std::random_device random;
  // It has the extension too, so that pruning clears what a killed process leaves.
  const fs::path draft =
      folder_ / fmt::format("draft-{:08x}{:08x}{}", random(), random(), extension);
  const Header header{key, digest(blob)};
  std::ofstream stream(draft, std::ios::binary);
  stream << bytes_of(&header) << blob;
  stream.close();
  std::error_code error;
  if (stream) fs::rename(draft, file, error);
  if (!stream || error) fs::remove(draft, error);
  if (is_time_to_prune(in_whole_blocks(sizeof header + blob.size()), capacity_)) prune();
}

void DiskCache::prune() const {
  struct File {
    fs::file_time_type used;
    std::uintmax_t size;
    fs::path path;
  };
  if (!usable_) return;
  std::vector<File> files;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    const std::uintmax_t size = in_whole_blocks(entry->file_size(gone));
    if (gone || entry->path().extension() != extension) continue;
    files.push_back({entry->last_write_time(gone), size, entry->path()});
    total += size;
  }
  std::ranges::sort(files, {}, &File::used);
  for (auto file = files.begin(); total > capacity_; ++file) {
    fs::remove(file->path, error);
    total -= file->size;
  }
}

fs::path DiskCache::file_of(const Digest& key) const {
  return folder_ / to_hex(key).append(extension);
}

}  // namespace tg::runtime
