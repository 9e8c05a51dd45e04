#pragma once

#include <array>
#include <cstddef>
#include <map>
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
  Interpreter(sdk::Kernel kernel, const tg_target& target, std::uint64_t workspace_bytes);
  void run(const tg_command& dispatch) override;

 private:
  /// The state of one instruction.
  struct Cell {
    std::vector<Word> lanes;
    /// Of BUFFER, PRIVATE and SHARED.
    std::span<std::byte> memory;
    /// Of LOOP and IF: the position of its END.
    std::uint32_t end = 0;
  };

  struct Invocation {
    std::array<std::uint32_t, 3> id{};
    std::vector<Cell> cells;
    std::uint32_t position = 0;
  };

  void check_bindings(const tg_command& dispatch) const;
  void run_until_meeting();
  std::span<std::byte> new_scratch(const tg_inst& declaration);
  void execute(const tg_inst& inst, Cell& cell);
  void jump(const tg_inst& inst, Cell& cell);
  bool counter_is_below_bound(std::uint32_t loop) const;
  void load(const tg_inst& inst, Word* result);
  void store(const tg_inst& inst);
  std::byte* address(const tg_inst& access, int lane, int size);
  std::byte* element_address(const tg_inst& access, Word element, int size);
  void shuffle(const tg_inst& inst, Word* result);

  void run_group();
  /// The opcode, or -1 once the invocation has finished.
  int waits_at(const Invocation& invocation) const;
  bool exchange();
  bool pass_barrier();
  void use_fragment(const tg_inst& inst, std::vector<Word>& result);
  void multiply_fragments(const tg_inst& inst, std::vector<Word>& result);

  const tg_inst& operand(const tg_inst& inst, int slot) const {
    return kernel_.insts[inst.args[slot]];
  }
  /// Null for an absent operand.
  Word* lanes(const tg_inst& inst, int slot) {
    return inst.args[slot] == TG_NO_VALUE ? nullptr : current_->cells[inst.args[slot]].lanes.data();
  }

  sdk::Kernel kernel_;
  tg_target target_;
  std::uint64_t workspace_bytes_;
  std::vector<Invocation> invocations_;
  Invocation* current_ = nullptr;
  /// The group's PRIVATE and SHARED memory, and which of it each SHARED instruction names.
  std::vector<sdk::HostMemory> scratch_;
  std::map<std::uint32_t, std::span<std::byte>> shared_;
  const tg_command* dispatch_ = nullptr;
  std::array<std::uint32_t, 3> group_{};
};

}  // namespace tg::ref
