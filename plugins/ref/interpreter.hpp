#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "arithmetic.hpp"
#include "tg/sdk/host_device.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::ref {

/// Fills memory that nothing has written with bits that are NaN in every float type.
void poison(std::span<std::byte> bytes);

/// Runs a verified kernel one instruction at a time, and throws where it misuses memory.
class Interpreter : public sdk::HostProgram {
 public:
  Interpreter(sdk::Kernel kernel, bool fused);
  void run(const tg_command& dispatch) override;

 private:
  /// The state of one instruction.
  struct Cell {
    std::vector<Word> lanes;
    /// Of BUFFER and PRIVATE.
    std::span<std::byte> memory;
    /// Of LOOP and IF: the position of its END.
    std::uint32_t end = 0;
  };

  void check_bindings(const tg_command& dispatch) const;
  void run_group();
  void execute(const tg_inst& inst, Cell& cell);
  void jump(const tg_inst& inst, Cell& cell);
  bool counter_is_below_bound(std::uint32_t loop) const;
  void load(const tg_inst& inst, Word* result);
  void store(const tg_inst& inst);
  std::byte* address(const tg_inst& access, int lane, int size);
  void shuffle(const tg_inst& inst, Word* result);

  const tg_inst& operand(const tg_inst& inst, int slot) const {
    return kernel_.insts[inst.args[slot]];
  }
  /// Null for an absent operand.
  Word* lanes(const tg_inst& inst, int slot) {
    return inst.args[slot] == TG_NO_VALUE ? nullptr : cells_[inst.args[slot]].lanes.data();
  }

  sdk::Kernel kernel_;
  bool fused_;
  std::vector<Cell> cells_;
  std::vector<sdk::HostMemory> private_memory_;
  const tg_command* dispatch_ = nullptr;
  std::array<std::uint32_t, 3> group_{};
  std::uint32_t position_ = 0;
};

}  // namespace tg::ref
