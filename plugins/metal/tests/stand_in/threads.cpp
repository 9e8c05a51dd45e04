// A group's threads are fibres. Each SIMD group runs as far as the next barrier before the next one
// starts, so that a missing barrier shows.
#include <algorithm>
#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <cstring>

#include "ledger.hpp"
#include "library.hpp"

namespace stand_in {
namespace {

namespace context = boost::context;

constexpr std::size_t stack_bytes = 1 << 20, threadgroup_bytes = 32 << 10;

enum class Stop : std::uint8_t { End, Barrier, Shuffle, Sum, Matrix, Multiply };

struct Lane {
  shim::Thread thread;
  context::fiber fibre, scheduler;
  Stop stop = Stop::End;
  /// What it brings to a meeting, and takes from it.
  std::array<std::uint64_t, 2> given{};
  std::uint64_t taken = 0;
  float* elements = nullptr;
};

struct Group {
  /// An array's offset in `memory`, by its id.
  std::map<int, std::size_t> arrays;
  std::size_t used = 0;
  alignas(32) std::array<std::byte, threadgroup_bytes> memory;
  Lane* running = nullptr;
} group;

Lane& stop_for(Stop stop, std::uint64_t first = 0, std::uint64_t second = 0) {
  Lane& lane = *group.running;
  lane.stop = stop;
  lane.given = {first, second};
  lane.scheduler = std::move(lane.scheduler).resume();
  return lane;
}

void multiply_matrices(std::span<Lane> lanes) {
  std::array<std::array<float, 64>, 3> all;
  for (int i = 0; i < shim::simd_width; ++i) {
    for (int which = 0; which < 3; ++which)
      std::memcpy(&all[which][2 * i], lanes[i].elements + 2 * which, 2 * sizeof(float));
  }
  auto& [left, right, sums] = all;
  for (int row = 0; row < 8; ++row) {
    for (int k = 0; k < 8; ++k) {
      for (int column = 0; column < 8; ++column)
        sums[row * 8 + column] += left[row * 8 + k] * right[k * 8 + column];
    }
  }
  for (int i = 0; i < shim::simd_width; ++i)
    std::memcpy(lanes[i].elements + 4, &sums[2 * i], 2 * sizeof(float));
}

void exchange(std::span<Lane> lanes, Stop stop) {
  const auto is_present = [&](const Lane& lane) { return lane.stop == stop; };
  if (stop == Stop::Matrix || stop == Stop::Multiply) {
    const auto agrees = [&](const Lane& lane) {
      return is_present(lane) && lane.given == lanes[0].given;
    };
    require(std::ranges::count_if(lanes, agrees) == shim::simd_width,
            "a whole SIMD group uses a matrix, with the same arguments");
    if (stop == Stop::Multiply) multiply_matrices(lanes);
    return;
  }
  float total = 0;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    if (!is_present(lanes[i])) continue;
    total += std::bit_cast<float>(static_cast<std::uint32_t>(lanes[i].given[0]));
    const std::size_t other = i ^ lanes[i].given[1];
    require(other < lanes.size() && is_present(lanes[other]), "a shuffle reads an active thread");
    lanes[i].taken = lanes[other].given[0];
  }
  if (stop != Stop::Sum) return;
  for (Lane& lane : lanes) lane.taken = std::bit_cast<std::uint32_t>(total);
}

/// Returns at a barrier, or at the end.
void run_simd_group(std::span<Lane> lanes) {
  for (;;) {
    Stop common = Stop::End;
    for (Lane& lane : lanes) {
      if (!lane.fibre) continue;
      lane.stop = Stop::End;
      group.running = &lane;
      lane.fibre = std::move(lane.fibre).resume();
      if (lane.stop == Stop::End) continue;
      if (common != Stop::End && common != lane.stop) require(false, "a SIMD group stays together");
      common = lane.stop;
    }
    if (common == Stop::End || common == Stop::Barrier) return;
    exchange(lanes, common);
  }
}

void run_fibres(const Kernel& kernel, std::span<Lane> lanes) {
  static auto& stacks = *new context::pooled_fixedsize_stack(stack_bytes, 32, 32);
  for (Lane& lane : lanes) {
    lane.fibre = {std::allocator_arg, stacks, [&](context::fiber&& scheduler) {
                    lane.scheduler = std::move(scheduler);
                    kernel.entry(&lane.thread);
                    return std::move(lane.scheduler);
                  }};
  }
  for (std::ptrdiff_t waiting = 1; waiting > 0;) {
    for (std::size_t first = 0; first < lanes.size(); first += shim::simd_width)
      run_simd_group(
          lanes.subspan(first, std::min<std::size_t>(shim::simd_width, lanes.size() - first)));
    waiting = std::ranges::count(lanes, Stop::Barrier, &Lane::stop);
    require(waiting == 0 || waiting == std::ssize(lanes),
            "every thread of a group reaches a barrier");
  }
}

/// The position of the nth, with the first axis fastest.
void place(unsigned* position, unsigned long number, const Size& size) {
  for (int axis = 0; axis < 3; number /= size[axis++]) position[axis] = number % size[axis];
}

}  // namespace

void run_grid(const Kernel& kernel, void* const* buffers, Size groups, Size threads) {
  std::vector<Lane> lanes(threads[0] * threads[1] * threads[2]);
  for (unsigned i = 0; i < lanes.size(); ++i) {
    shim::Thread& thread = lanes[i].thread;
    thread = {.buffers = buffers,
              .thread_index_in_threadgroup = {i},
              .thread_index_in_simdgroup = {i % shim::simd_width},
              .simdgroup_index_in_threadgroup = {i / shim::simd_width}};
    place(thread.thread_position_in_threadgroup, i, threads);
    std::ranges::copy(threads, thread.threads_per_threadgroup);
    std::ranges::copy(groups, thread.threadgroups_per_grid);
  }
  for (unsigned long number = groups[0] * groups[1] * groups[2]; number-- > 0;) {
    group.arrays.clear();
    group.used = 0;
    std::array<unsigned, 3> position{};
    place(position.data(), number, groups);
    for (Lane& lane : lanes) {
      shim::Thread& thread = lane.thread;
      for (int axis = 0; axis < 3; ++axis) {
        thread.threadgroup_position_in_grid[axis] = position[axis];
        thread.thread_position_in_grid[axis] =
            position[axis] * threads[axis] + thread.thread_position_in_threadgroup[axis];
      }
      if (!kernel.meets) kernel.entry(&thread);
    }
    if (kernel.meets) run_fibres(kernel, lanes);
  }
}

}  // namespace stand_in

namespace shim {

using stand_in::group;
using stand_in::Stop;
using stand_in::stop_for;

void* threadgroup_array(int id, unsigned long bytes) {
  const auto [array, is_new] = group.arrays.emplace(id, group.used);
  if (is_new) {
    group.used += (bytes + 31) / 32 * 32;
    std::memset(&group.memory[array->second], 0xFF, bytes);
  }
  return &group.memory[array->second];
}

void barrier() { stop_for(Stop::Barrier); }

unsigned long shuffle_xor(unsigned long bits, unsigned mask) {
  return stop_for(Stop::Shuffle, bits, mask).taken;
}

float sum(float value) {
  const std::uint64_t total = stop_for(Stop::Sum, std::bit_cast<std::uint32_t>(value)).taken;
  return std::bit_cast<float>(static_cast<std::uint32_t>(total));
}

unsigned long matrix_access(unsigned long start, unsigned long row_bytes, unsigned element_bytes) {
  const unsigned lane =
      stop_for(Stop::Matrix, start, row_bytes).thread.thread_index_in_simdgroup[0];
  return start + lane / 4 * row_bytes + lane % 4 * 2 * element_bytes;
}

void multiply(float (&elements)[6]) {
  group.running->elements = elements;
  stop_for(Stop::Multiply);
}

}  // namespace shim
