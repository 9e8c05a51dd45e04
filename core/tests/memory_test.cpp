// 100,000 steps whose shapes overflow every cache.
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/tg.hpp"

namespace tg::test {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t step_count = 100'000, kibibyte = 1 << 10, mebibyte = 1 << 20;
/// From 256 KiB on a buffer is mapped, which keeps the pool out of the heap's figure.
constexpr std::int64_t least_width = 8192;

/// Of pages that are executable and of no file, as CPU's kernels are.
std::int64_t code_bytes() {
  std::int64_t bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    std::int64_t start = 0, end = 0;
    char dash = 0;
    std::string mode, offset, disk, inode, name;
    fields >> std::hex >> start >> dash >> end >> mode >> offset >> disk >> inode >> name;
    if (mode == "r-xp" && name.empty()) bytes += end - start;
  }
  return bytes;
}

std::int64_t folder_bytes(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& file : fs::directory_iterator(folder)) bytes += file.file_size();
  return static_cast<std::int64_t>(bytes);
}

/// The most that was seen.
struct Usage {
  std::int64_t heap = 0, resident = 0, code = 0, pool = 0;

  void look() {
    const Statistics now = statistics();
    pool = std::max(pool, now.bytes_in_use + now.bytes_pooled);
    code = std::max(code, code_bytes());
    std::int64_t size = 0, pages = 0;
    std::ifstream("/proc/self/statm") >> size >> pages;
    resident = std::max(resident, pages * getpagesize());
    const auto info = mallinfo2();
    heap = std::max(heap, static_cast<std::int64_t>(info.uordblks + info.hblkhd));
  }

  void print(const char* when) const {
    std::cout << when << ", in KiB: heap " << heap / kibibyte << ", resident "
              << resident / kibibyte << ", code " << code / kibibyte << ", pool " << pool / kibibyte
              << "\n";
  }
};

/// Each step trains, calls a jitted function or uses a symbolic size, on a batch of one of
/// `shape_count` shapes. It reads one column, so the kernels differ and yet take no time.
void check_flat_memory(Device device, std::int64_t shape_count) {
  set_log_callback([](int /*level*/, std::string_view /*too_many_captures*/) {});
  const Tensor weight = ones({}, TensorOptions(device).requires_grad(true));
  optim::SGD optimizer({weight}, 1.0 / 8);
  const auto jitted = jit([](const Tensor& x) { return x.select(1, 0).sum(); });
  std::int64_t updates = 0, wrong = 0;
  const std::vector<float> all_ones(8 * (least_width + step_count), 1);
  Usage early, late;
  for (std::int64_t step = 0; step < step_count; ++step) {
    // The prime shuffles them, so that the widest come early.
    const std::int64_t shape = step * 7919 % shape_count;
    const std::int64_t width = least_width + shape * (step_count / shape_count);
    const Tensor x =
        from_bytes(std::as_bytes(std::span(all_ones).first(8 * width)), {8, width}, device);
    if (shape % 3 == 0) {
      optimizer.zero_grad();
      (x.select(1, 0) * weight).sum().backward();
      optimizer.step();
      wrong += weight.item<std::int64_t>() != 1 - ++updates ? 1 : 0;
    } else if (shape % 3 == 1) {
      wrong += jitted(x).item<int>() != 8 ? 1 : 0;
    } else {
      const SymInt rows = (SymInt::variable("n", 2, 1, 7) * width + width) / width;
      wrong += x.narrow(0, 0, rows).select(1, 0).sum().item<int>() != 3 ? 1 : 0;
    }
    if (step % 50 != 0) continue;
    if (step >= 10'000 && step < 13'000) early.look();
    if (step >= step_count - 3'000) late.look();
  }
  set_log_callback({});
  early.print("after 10,000 steps");
  late.print("after 100,000 steps");
  CHECK(wrong == 0);
  // A leak of one least allocation in each step would be 2.7 MiB.
  CHECK(late.heap <= early.heap + mebibyte);
  CHECK(late.resident <= early.resident + 16 * mebibyte);
  CHECK(late.code <= early.code + mebibyte);
  CHECK(late.pool <= early.pool + 8 * mebibyte);

  // No cache held what came round again.
  const Statistics counts = statistics(device);
  std::cout << counts.plans_made << " plans, " << counts.kernels_compiled << " kernels compiled, "
            << counts.disk_cache_hits << " read, " << counts.allocations << " allocations\n";
  CHECK(counts.plans_made >= step_count);
  CHECK(counts.kernels_compiled + counts.disk_cache_hits >= step_count);
  CHECK(jitted.captures() >= step_count / 3);
  CHECK(counts.allocations > 100);
}

// Compiling takes most of the time, so shapes come again, from the disk.
TEST_CASE("CPU's memory and code stay flat through 100,000 changes of shape", "[.memory_cpu]") {
  const TempFolder cache;
  set_cache_dir(cache.path());
  check_flat_memory("CPU", 16'000);
  // The code is really seen. Of the 8,000 kernels of the kept plans, up to a quarter are shared.
  CHECK(code_bytes() > 6'000 * getpagesize());
}

TEST_CASE("memory and the disk cache stay flat through 100,000 new shapes", "[.memory_ref]") {
  const TempFolder cache;
  set_cache_dir(cache.path());
  tensor({1.0}, Device("REF")).neg().realize();
  // A hole that is never the oldest file leaves 8 MiB of the cache's 512.
  const fs::path filler = cache.write("kernels/filler.kernel", "");
  fs::resize_file(filler, 504 * mebibyte);
  fs::last_write_time(filler, fs::file_time_type::clock::now() + std::chrono::hours(24));
  check_flat_memory("REF", step_count);
  CHECK(fs::exists(filler));
  CHECK(folder_bytes(filler.parent_path()) <= (512 + 32) * mebibyte);
}

}  // namespace
}  // namespace tg::test
