// Writes single steps with a dialect's rules, and gathers them into a source.
#pragma once

#include <set>
#include <utility>

#include "tg/sdk/source_emitter.hpp"

namespace tg::sdk {

/// A value that the language has a type for: one lane, a vector, a fragment or a memory.
struct Named {
  std::string name;
  int dtype = TG_VOID;
  int lanes = 1;
  /// Empty unless it is a fragment.
  std::string fragment_type;
  /// Null unless it is a memory.
  const tg_inst* memory = nullptr;
};

/// The part of an instruction that one rule spells.
struct Step {
  int op = 0;
  Named self;
  std::array<Named, 4> operands;
  std::uint64_t imm = 0;
  /// Of a vector's access: its index is a multiple of its lanes.
  bool is_aligned = false;

  int from() const { return operands[0].dtype; }
  int dtype() const { return self.dtype == TG_VOID ? from() : self.dtype; }
  int lanes() const;
};

class Speller {
 public:
  Speller(const tg_kernel& kernel, const Dialect& dialect, std::span<const tg_fragment> fragments);

  /// Whether the dialect has a rule for the step, and a type for each of its vectors.
  bool can_spell(const Step& step) const;
  /// Adds the step to the source, and returns its value.
  Named spell(const Step& step);
  /// Adds a definition of the step's value.
  Named define(const Step& step, const std::string& value);
  /// Fills a pattern with the step's words, and with {elements}.
  std::string text(std::string_view pattern, const Step& step,
                   const std::string& elements = "") const;
  std::string source() const;
  /// The lines since the last call, which are then no longer part of the source.
  std::string take_body() { return std::exchange(body_, {}); }

 private:
  const Rule* rule_for(const Step& step) const;
  unsigned kind_of(const tg_inst& memory) const;
  std::string type_name(int dtype, int lanes) const;
  std::string step_word(std::string_view word, const Step& step) const;
  std::string type_word(std::string_view word, const Step& step) const;
  std::string frame_word(std::string_view word) const;
  void add_line(const std::string& text) { body_.append(2 * depth_, ' ').append(text) += '\n'; }

  const tg_kernel& kernel_;
  const Dialect& dialect_;
  std::span<const tg_fragment> fragments_;
  std::set<const tg_inst*> atomics_;
  std::set<std::string> helpers_;
  std::string globals_, parameters_, body_;
  std::size_t depth_ = 1;
};

/// Whether the rule is for this opcode and these dtypes.
bool applies(const Rule& rule, int op, int dtype, int from);

constexpr bool is_fragment_op(int op) {
  return op >= TG_OP_FRAGMENT_FILL && op <= TG_OP_FRAGMENT_STORE;
}
constexpr bool has_bit(std::uint64_t set, int n) { return n < 64 && ((set >> n) & 1U) != 0; }

}  // namespace tg::sdk
