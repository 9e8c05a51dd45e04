#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "arithmetic.hpp"
#include "races.hpp"
#include "target.hpp"
#include "tg/sdk/host_device.hpp"
#include "tg/sdk/kernel.hpp"
#include "traffic.hpp"

namespace tg::ref {

/// Fills memory that nothing has written with bits that are NaN in every float type.
void poison(std::span<std::byte> bytes);

/// Whether the whole of a subgroup runs the opcode together.
constexpr bool spans_subgroup(int op) {
  return op >= TG_OP_SUBGROUP_XOR && op <= TG_OP_FRAGMENT_STORE;
}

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
  void start_watching(std::uint64_t groups);
  void run_until_meeting();
  std::span<std::byte> new_scratch(const tg_inst& declaration);
  void execute(const tg_inst& inst, Cell& cell);
  void jump(const tg_inst& inst, Cell& cell);
  bool counter_is_below_bound(std::uint32_t loop) const;
  void shuffle(const tg_inst& inst, Word* result);

  void load(const tg_inst& inst, Word* result);
  void store(const tg_inst& inst);
  void store_bits(const tg_inst& inst);
  Word element_of(const tg_inst& access, int lane);
  /// Fewer than an element has, where narrow elements end inside a word.
  std::span<std::byte> bytes_at(const tg_inst& access, Word element) const;
  Word read(const tg_inst& access, Word element);
  void write(const tg_inst& access, Word element, Word value);
  Request request_of(const tg_inst& access, std::uint32_t piece) const;
  void count_access(const tg_inst& access, int count, int mask_slot);

  void run_group();
  /// The opcode, or -1 once the invocation has finished.
  int waits_at(const Invocation& invocation) const;
  bool exchange();
  bool pass_barrier();
  void use_fragment(const tg_inst& inst, std::span<const Invocation> subgroup);
  void move_fragment(const tg_inst& inst, int rows, int columns, std::vector<Word>& elements);
  void multiply_fragments(const tg_inst& inst, std::vector<Word>& result);

  std::uint32_t subgroup_width() const { return std::max(target_.subgroup_size, 1U); }
  std::uint32_t number_of(const Invocation& invocation) const {
    return static_cast<std::uint32_t>(&invocation - invocations_.data());
  }
  const tg_inst& operand(const tg_inst& inst, int slot) const {
    return kernel_.insts[inst.args[slot]];
  }
  /// Null for an absent operand.
  Word* lanes(const tg_inst& inst, int slot) {
    return inst.args[slot] == TG_NO_VALUE ? nullptr : current_->cells[inst.args[slot]].lanes.data();
  }

  sdk::Kernel kernel_;
  tg_target target_;
  Counting counting_;
  std::uint64_t workspace_bytes_;
  /// For each instruction: what its value is known to be a multiple of, and its innermost LOOP.
  std::vector<std::uint64_t> multiples_;
  std::vector<std::uint32_t> loop_of_;
  std::vector<Invocation> invocations_;
  Invocation* current_ = nullptr;
  /// The group's PRIVATE and SHARED memory, and which of it each SHARED instruction names.
  std::vector<sdk::HostMemory> scratch_;
  std::map<std::uint32_t, std::span<std::byte>> shared_;
  const tg_command* dispatch_ = nullptr;
  std::array<Word, 3> group_{};
  Visitor visitor_;
  /// For each instruction that declares memory in which a race is possible.
  std::vector<std::optional<History>> histories_;
  /// The same for STORE_BITS, whose elements are bytes.
  std::map<std::uint32_t, History> byte_histories_;
  std::optional<Traffic> traffic_;
};

}  // namespace tg::ref
