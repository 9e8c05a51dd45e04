// Runs a grid. Blocks go last to first, and a warp runs until a barrier before the next one starts,
// so that code which relies on another order goes wrong.
#include <algorithm>

#include "ptx.hpp"

namespace ptx {
namespace {

constexpr std::byte garbage{0xFF};

/// Lanes go their own ways at a branch. Those that are furthest behind run first, and so they meet.
class WarpRunner {
 public:
  WarpRunner(const Kernel& kernel, Warp warp, Mask present)
      : kernel_(kernel), warp_(std::move(warp)), present_(present) {
    Row undefined;
    undefined.fill(~Word{0});
    warp_.rows.assign(kernel.row_count, undefined);
    warp_.local.assign(kernel.local_bytes * lanes, garbage);
    for (const auto& [value, row] : kernel.constants) warp_.rows[row].fill(value);
  }

  void set_special(const std::string& name, const std::function<Word(int lane)>& value) {
    const auto found = kernel_.registers.find(name);
    if (found == kernel_.registers.end()) return;
    for_lanes(present_, [&](int lane) { warp_.rows[found->second][lane] = value(lane); });
  }

  void start() { ready_ = {{0, present_}}; }

  /// Returns the position of the barrier that all lanes have come to, or nothing if they have
  /// ended.
  std::optional<std::size_t> advance() {
    std::map<std::size_t, Mask> waiting;
    while (!ready_.empty()) {
      auto [position, mask] = std::pair<std::size_t, Mask>(*ready_.begin());
      ready_.erase(ready_.begin());
      if (!follow(position, mask)) continue;
      const Instruction& instruction = kernel_.code[position];
      waiting[position] |= mask;
      if (waiting[position] != present_) continue;
      waiting.erase(position);
      ready_[position + 1] = present_;
      if (instruction.flow == Flow::Barrier) return position;
      if (present_ != all_lanes) fail(instruction, "the warp is not whole");
      act(instruction, all_lanes);
    }
    if (!waiting.empty()) fail(kernel_.code[waiting.begin()->first], "not all lanes come here");
    return std::nullopt;
  }

 private:
  [[noreturn]] static void fail(const Instruction& instruction, const std::string& cause) {
    throw Error("line " + std::to_string(instruction.line) + ": " + cause);
  }

  void act(const Instruction& instruction, Mask mask) try {
    instruction.action(warp_, mask);
  } catch (const Error& error) {
    fail(instruction, error.what());
  }

  Mask guarded(const Instruction& instruction, Mask mask) const {
    if (instruction.guard < 0) return mask;
    Mask holds = 0;
    for_lanes(mask, [&](int lane) { holds |= (warp_.rows[instruction.guard][lane] & 1) << lane; });
    return instruction.guard_is_negated ? mask & ~holds : holds;
  }

  /// Runs the lanes to a branch or a label. Returns true if they come to wait for others instead.
  bool follow(std::size_t& position, Mask mask) {
    const auto resume = [&](std::size_t at, Mask some) {
      if (some != 0) ready_[at] |= some;
    };
    for (;;) {
      const Instruction& instruction = kernel_.code[position];
      const Mask active = guarded(instruction, mask);
      if (instruction.flow == Flow::Barrier || instruction.flow == Flow::WholeWarp) {
        if (active != mask) fail(instruction, "a guard is not implemented here");
        return true;
      }
      if (instruction.flow != Flow::Next) {
        if (instruction.flow == Flow::Branch) resume(instruction.target, active);
        resume(position + 1, mask & ~active);
        return false;
      }
      act(instruction, active);
      if (kernel_.code[++position].is_target) {
        resume(position, mask);
        return false;
      }
    }
  }

  const Kernel& kernel_;
  Warp warp_;
  Mask present_;
  /// The lanes that go on at each position.
  std::map<std::size_t, Mask> ready_;
};

Word volume(const Extent& extent) { return Word{extent[0]} * extent[1] * extent[2]; }

Word coordinate(Word number, const Extent& extent, int axis) {
  for (int faster = 0; faster < axis; ++faster) number /= extent[faster];
  return number % extent[axis];
}

void run_block(std::vector<WarpRunner>& warps) {
  for (WarpRunner& warp : warps) warp.start();
  for (std::optional<std::size_t> barrier = 0; barrier;) {
    barrier = warps[0].advance();
    for (WarpRunner& warp : std::span(warps).subspan(1)) {
      if (warp.advance() != barrier) throw Error("not all warps come to a barrier");
    }
  }
}

}  // namespace

void run(const Kernel& kernel, Launch launch, const GlobalMemory& global) {
  std::vector<std::byte> shared(launch.shared_bytes);
  const Word threads = volume(launch.block);
  std::vector<WarpRunner> warps;
  for (Word first = 0; first < threads; first += lanes) {
    WarpRunner& warp = warps.emplace_back(
        kernel, Warp{{}, std::as_writable_bytes(std::span(launch.parameters)), shared, {}, &global},
        all_lanes >> (lanes - std::min<Word>(threads - first, lanes)));
    warp.set_special("%laneid", [](int lane) { return lane; });
    for (int axis = 0; axis < 3; ++axis) {
      warp.set_special(std::string("%tid.") + "xyz"[axis],
                       [&](int lane) { return coordinate(first + lane, launch.block, axis); });
    }
  }
  for (Word block = volume(launch.grid); block-- > 0;) {
    std::ranges::fill(shared, garbage);
    for (int axis = 0; axis < 3; ++axis) {
      const Word id = coordinate(block, launch.grid, axis);
      for (WarpRunner& warp : warps)
        warp.set_special(std::string("%ctaid.") + "xyz"[axis], [id](int) { return id; });
    }
    run_block(warps);
  }
}

}  // namespace ptx
