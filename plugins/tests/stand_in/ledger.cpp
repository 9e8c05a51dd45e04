#include "ledger.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>

namespace stand_in {
namespace {

std::atomic<int> live_count = 0;
/// No host has such addresses. None is used twice.
std::uint64_t next_address = std::uint64_t{1} << 62;

const char* gathering_folder() { return std::getenv("TG_STAND_IN_GATHERS"); }

}  // namespace

Controls& controls() {
  static Controls controls;
  return controls;
}

int live_objects() { return live_count; }
Counted::Counted() { ++live_count; }
Counted::~Counted() { --live_count; }

void require(bool condition, std::string_view rule, int code) {
  if (condition) return;
  std::fprintf(stderr, "%s stand-in: a rule is broken: %s\n", vendor.name,
               std::string(rule).c_str());
  throw Status{code};
}

int run_call(const Work& body) try {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  body();
  return 0;
} catch (const Status& status) {
  return status.code;
}

bool is_gathering() { return gathering_folder() != nullptr; }

void gather(const std::string& name, const char* suffix, std::string_view code) {
  if (!is_gathering()) return;
  const std::size_t hash = std::hash<std::string_view>{}(code);
  std::ofstream(gathering_folder() + ("/" + name) + "-" + std::to_string(hash) + suffix) << code;
}

std::size_t Memory::free_bytes() const {
  std::size_t left = controls().memory_bytes;
  for (const auto& [address, block] : blocks_) left -= std::min(left, block.bytes.size());
  return left;
}

std::uint64_t Memory::allocate(std::size_t bytes) {
  require(bytes > 0, "an allocation has bytes");
  if (!is_on_host_ && bytes > free_bytes()) throw Status{vendor.out_of_memory};
  std::vector<std::byte> fresh(bytes, std::byte{0xFF});
  const std::uint64_t address = is_on_host_ ? address_of(fresh.data()) : next_address;
  next_address += (bytes / 256 + 2) * 256;
  blocks_[address].bytes = std::move(fresh);
  return address;
}

void Memory::free(std::uint64_t address) {
  require(blocks_.erase(address) == 1, "memory is freed once");
}

Region Memory::region_at(std::uint64_t address) {
  auto found = blocks_.upper_bound(address);
  if (found == blocks_.begin()) return {};
  --found;
  const Region region{found->first, found->second.bytes};
  return region.holds(address, 1) ? region : Region{};
}

std::byte* Memory::bytes_at(std::uint64_t address, std::size_t count) {
  const Region region = region_at(address);
  require(count > 0 && region.holds(address, count),
          is_on_host_ ? "an asynchronous copy has pinned memory"
                      : "a range lies within a live allocation of its device");
  return &region.bytes[address - region.base];
}

Work copy_between(Memory& destination, std::uint64_t to, Memory& source, std::uint64_t from,
                  std::size_t bytes) {
  require(to + bytes <= from || from + bytes <= to, "the sides of a copy are apart");
  destination.bytes_at(to, bytes);
  source.bytes_at(from, bytes);
  return [=, &destination, &source] {
    std::memcpy(destination.bytes_at(to, bytes), source.bytes_at(from, bytes), bytes);
  };
}

void Queue::step() {
  require(!work.empty(), "what is waited for has been submitted");
  const Work oldest = std::move(work.front());
  work.pop_front();
  try {
    oldest();
  } catch (const Status&) {
    work.clear();
    throw Status{* fault = vendor.lost};
  }
}

void Queue::drain() {
  while (!work.empty()) step();
}

}  // namespace stand_in
