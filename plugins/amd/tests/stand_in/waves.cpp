// Lanes as fibres. Each wave runs as far as it can before the next starts, last wave first, so a
// barrier that is missing shows.
#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "kernel.hpp"

namespace stand_in {
namespace {

enum Intrinsic : std::uint64_t {
  GroupId = 0,
  LocalId = 3,
  CountLow = 6,
  CountHigh,
  // From here on, lanes have to meet.
  Permute,
  MultiplyHalf,
  MultiplyBfloat,
  Barrier,
  Finished
};

struct Lane {
  boost::context::fiber fiber;
  std::uint32_t number = 0;
  /// What it waits at.
  std::uint64_t stop = Finished;
  Slots* slots = nullptr;
};

/// The dispatch that is running, under the library's lock. Nothing can be thrown through a kernel's
/// frames, so one that breaks a rule runs on.
struct Running {
  const CodeObject& code;
  const HostKernel& kernel;
  const Dispatch& dispatch;
  std::vector<Region> buffers;
  std::vector<std::byte> shared;
  Extent group{};
  Lane* lane = nullptr;
  const char* broken_rule = nullptr;
}* running = nullptr;

/// While a lane runs, its fibre holds the way back to the scheduler.
void switch_fiber(Lane& lane) { lane.fiber = std::move(lane.fiber).resume(); }

void resume(Lane& lane) {
  running->lane = &lane;
  auto fiber = std::move(lane.fiber);
  lane.fiber = std::move(fiber).resume();
}

std::span<Lane> lanes_for(std::size_t count) {
  constexpr std::size_t stack_bytes = 2 << 20;
  static auto& lanes = *new std::array<Lane, 1024>;
  for (std::uint32_t number = 0; number < count; ++number) {
    Lane& lane = lanes.at(number);
    if (lane.fiber) continue;
    lane.number = number;
    lane.fiber = {std::allocator_arg, boost::context::protected_fixedsize_stack(stack_bytes),
                  [&lane](boost::context::fiber&& scheduler) -> boost::context::fiber {
                    for (lane.fiber = std::move(scheduler);; switch_fiber(lane)) {
                      running->kernel(running->dispatch.words.data());
                      lane.stop = Finished;
                    }
                  }};
  }
  return std::span(lanes).first(count);
}

/// Says where the lanes wait. It is a misuse if they differ.
std::uint64_t common_stop(std::span<const Lane> lanes) {
  const std::uint64_t first = lanes[0].stop;
  if (std::ranges::count(lanes, first, &Lane::stop) == std::ssize(lanes)) return first;
  running->broken_rule = "all lanes reach a barrier or an exchange together";
  return Barrier;
}

/// Runs it to a barrier, or to its end.
void run_wave(std::span<Lane> wave, bool is_starting) {
  for (;; is_starting = false) {
    for (Lane& lane : wave) {
      if (is_starting || lane.stop != Finished) resume(lane);
    }
    const std::uint64_t stop = common_stop(wave);
    if (stop >= Barrier) return;
    if (wave.size() != running->code.wave_size) {
      running->broken_rule = "a wave that exchanges is whole";
    } else if (stop == Permute) {
      for (Lane& lane : wave)
        lane.slots->back()[0] = (*wave[(*lane.slots)[0][0] / 4 % wave.size()].slots)[1][0];
    } else {
      std::vector<Slots*> slots;
      for (const Lane& lane : wave) slots.push_back(lane.slots);
      multiply_in_wave(running->code.arch, stop == MultiplyBfloat, slots);
    }
  }
}

void run_group(std::span<Lane> lanes) {
  std::ranges::fill(running->shared, std::byte{0xFF});
  const std::size_t size = running->code.wave_size;
  bool is_starting = true;
  do {
    for (std::size_t wave = (lanes.size() + size - 1) / size; wave-- > 0;)
      run_wave(lanes.subspan(wave * size, std::min(size, lanes.size() - wave * size)), is_starting);
    is_starting = false;
  } while (common_stop(lanes) != Finished);
}

}  // namespace

std::uint64_t intrinsic_number(std::string_view name, std::string_view arch) {
  for (const auto& [prefix, first] :
       {std::pair<std::string_view, std::uint64_t>{"workgroup.id.", GroupId},
        {"workitem.id.", LocalId}}) {
    if (name.starts_with(prefix)) return first + (name.back() - 'x');
  }
  if (name == "mbcnt.lo") return CountLow;
  if (name == "mbcnt.hi") return CountHigh;
  if (name == "ds.bpermute") return Permute;
  if (name == "s.barrier") return Barrier;
  if (arch.starts_with("gfx9")) {
    if (name == "mfma.f32.16x16x16f16") return MultiplyHalf;
    if (name == "mfma.f32.16x16x16bf16.1k") return MultiplyBfloat;
  } else if (!arch.starts_with("gfx10")) {
    const std::string factors = arch.starts_with("gfx11") ? "v16" : "v8";
    if (name == "wmma.f32.16x16x16.f16.v8f32." + factors + "f16") return MultiplyHalf;
    if (name == "wmma.f32.16x16x16.bf16.v8f32." + factors + "i16") return MultiplyBfloat;
  }
  require(false, "the chip has " + std::string(name) + ", and it is implemented");
  return 0;
}

void call_intrinsic(std::uint64_t number, Slots* slots) {
  Lane& lane = *running->lane;
  std::uint32_t& result = slots->back()[0];
  if (number >= Permute) {
    lane.stop = number;
    lane.slots = slots;
    switch_fiber(lane);
  } else if (number >= CountLow) {
    const std::uint64_t below = (std::uint64_t{1} << lane.number % running->code.wave_size) - 1;
    result =
        std::popcount((below >> (number == CountHigh ? 32 : 0)) & (*slots)[0][0]) + (*slots)[1][0];
  } else if (number >= LocalId) {
    const auto [x, y, z] = running->code.group_size;
    result = Extent{lane.number % x, lane.number / x % y, lane.number / x / y}[number - LocalId];
  } else {
    result = running->group[number];
  }
}

std::byte* locate(std::uint64_t space, std::uint64_t address, std::uint64_t bytes,
                  std::uint64_t alignment) {
  if ((address & (alignment - 1)) != 0) running->broken_rule = "an access is as aligned as it says";
  if (space == shared_space) {
    // These addresses have 32 bits, and wrap.
    const auto offset = static_cast<std::uint32_t>(address - shared_base);
    if (offset + bytes <= running->shared.size()) return &running->shared[offset];
  } else {
    for (const Region& buffer : running->buffers) {
      if (buffer.holds(address, bytes)) return &buffer.bytes[address - buffer.base];
    }
  }
  running->broken_rule = "an access lies within an argument's allocation, or the shared memory";
  static std::array<std::byte, 1024> nowhere;
  return nowhere.data();
}

void run(const CodeObject& code, const HostKernel& kernel, const Dispatch& dispatch,
         Memory& memory) {
  Running state{code, kernel, dispatch, {}, std::vector<std::byte>(code.shared_bytes)};
  for (std::size_t i = 0; i < code.is_address.size(); ++i) {
    if (!code.is_address[i]) continue;
    memory.bytes_at(dispatch.words[i], 1);
    state.buffers.push_back(memory.region_at(dispatch.words[i]));
  }
  const std::span<Lane> lanes =
      lanes_for(code.group_size[0] * code.group_size[1] * code.group_size[2]);
  running = &state;
  auto& [x, y, z] = state.group;
  for (z = dispatch.grid[2]; z-- > 0;) {
    for (y = dispatch.grid[1]; y-- > 0;) {
      for (x = dispatch.grid[0]; x-- > 0 && state.broken_rule == nullptr;) run_group(lanes);
    }
  }
  running = nullptr;
  if (state.broken_rule != nullptr) require(false, code.name + ": " + state.broken_rule);
}

}  // namespace stand_in
