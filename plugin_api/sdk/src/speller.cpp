#include "speller.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <stdexcept>

#include "tg/sdk/kernel.hpp"

namespace tg::sdk {
namespace {

using Lookup = std::function<std::string(std::string_view word)>;

/// Replaces each {word}. What is put in is not read again.
std::string fill(std::string_view pattern, const Lookup& lookup) {
  std::string text;
  for (std::size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const std::size_t close = pattern.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", open + 1);
    const bool is_word = close < pattern.size() && close > open + 1 && pattern[close] == '}';
    text += pattern.substr(0, is_word ? open : open + 1);
    if (is_word) text += lookup(pattern.substr(open + 1, close - open - 1));
    pattern.remove_prefix((is_word ? close : open) + 1);
  }
  return text.append(pattern);
}

[[noreturn]] void refuse_word(std::string_view word) {
  throw std::invalid_argument("the dialect uses {" + std::string(word) +
                              "}, which is unknown here");
}

int unsigned_of_size(int bytes) {
  return bytes == 1 ? TG_U8 : bytes == 2 ? TG_U16 : bytes == 4 ? TG_U32 : TG_U64;
}

const tg_inst* memory_of(const Step& step) {
  return is_memory(step.op) ? step.self.memory : step.operands[0].memory;
}

}  // namespace

bool applies(const Rule& rule, int op, int dtype, int from) {
  return rule.op == op && (dtype == TG_VOID || has_bit(rule.dtypes, dtype)) &&
         (from == TG_VOID || has_bit(rule.from, from));
}

int Step::lanes() const {
  return std::max(self.lanes, std::ranges::max_element(operands, {}, &Named::lanes)->lanes);
}

Speller::Speller(const tg_kernel& kernel, const Dialect& dialect,
                 std::span<const tg_fragment> fragments)
    : kernel_(kernel), dialect_(dialect), fragments_(fragments) {
  for (const tg_inst& inst : instructions(kernel)) {
    if (inst.op == TG_OP_STORE_BITS) atomics_.insert(&kernel.insts[inst.args[0]]);
  }
}

unsigned Speller::kind_of(const tg_inst& memory) const {
  if (memory.op == TG_OP_PRIVATE) return private_memory;
  const unsigned atomic = atomics_.contains(&memory) ? atomic_memory : 0;
  if (memory.op == TG_OP_SHARED) return shared_memory | atomic;
  return (kernel_.binding_access[memory.imm] & TG_WRITE) != 0 ? written_buffers | atomic
                                                              : read_only_buffers;
}

const Rule* Speller::rule_for(const Step& step) const {
  const std::vector<Rule>& rules = step.lanes() > 1 ? dialect_.vectors.rules : dialect_.rules;
  const tg_inst* memory = memory_of(step);
  const auto found = std::find_if(rules.rbegin(), rules.rend(), [&](const Rule& rule) {
    return applies(rule, step.op, step.dtype(), step.from()) &&
           (memory == nullptr || (rule.memories & kind_of(*memory)) != 0) &&
           (step.is_aligned || !rule.needs_alignment);
  });
  return found == rules.rend() ? nullptr : &*found;
}

bool Speller::can_spell(const Step& step) const {
  const auto has_type = [&](const Named& value) {
    return value.lanes == 1 || !dialect_.vectors.types.at(value.dtype).empty();
  };
  return has_type(step.self) && std::ranges::all_of(step.operands, has_type) &&
         rule_for(step) != nullptr;
}

Named Speller::spell(const Step& step) {
  const Rule* rule = rule_for(step);
  if (rule == nullptr) throw std::invalid_argument("the dialect has no rule for it");
  if (!rule->helper.empty()) {
    const auto [helper, is_new] = helpers_.insert(text(rule->helper, step));
    if (is_new) globals_ += *helper + "\n";
  }
  const std::string spelled = text(rule->text, step);
  if (step.op == TG_OP_END) --depth_;
  switch (rule->place) {
    case Place::Value: define(step, spelled); break;
    case Place::Statement: add_line(spelled); break;
    case Place::Parameter: parameters_ += (parameters_.empty() ? "" : ", ") + spelled; break;
    case Place::Global: globals_ += spelled + "\n"; break;
  }
  if (opens_block(step.op)) ++depth_;
  return step.self;
}

Named Speller::define(const Step& step, const std::string& value) {
  add_line(fill(dialect_.definition, [&](std::string_view word) {
    return word == "value" ? value : step_word(word, step);
  }));
  return step.self;
}

std::string Speller::text(std::string_view pattern, const Step& step,
                          const std::string& elements) const {
  return fill(pattern, [&](std::string_view word) {
    return word == "elements" && !elements.empty() ? elements : step_word(word, step);
  });
}

std::string Speller::source() const {
  return fill(dialect_.frame, [&](std::string_view word) { return frame_word(word); });
}

std::string Speller::type_name(int dtype, int lanes) const {
  const auto& types = lanes > 1 ? dialect_.vectors.types : dialect_.types;
  if (dtype >= dtype_count || types[dtype].empty())
    throw std::invalid_argument("the dialect has no type for " + std::string(dtype_name(dtype)));
  return fill(types[dtype], [&](std::string_view word) {
    if (word != "lanes") refuse_word(word);
    return std::to_string(lanes);
  });
}

std::string Speller::step_word(std::string_view word, const Step& step) const {
  if (word.size() == 1 && word[0] >= 'a' && word[0] <= 'd') {
    return step.operands[word[0] - 'a'].name;
  }
  if (word == "self") return step.self.name;
  if (word == "imm") return std::to_string(step.imm);
  if (word == "hex") {
    std::array<char, 16> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + 16, step.imm, 16).ptr};
  }
  if (word == "axis" && step.imm < 4) return {"xyzw"[step.imm]};
  if (const tg_inst* memory = memory_of(step); memory != nullptr && memory->op == TG_OP_BUFFER) {
    if (word == "const") return kind_of(*memory) == read_only_buffers ? "const " : "";
    if (word == "binding") return std::to_string(memory->imm);
  }
  if ((word == "m" || word == "n" || word == "k") && is_fragment_op(step.op)) {
    if (step.imm >= fragments_.size()) throw std::invalid_argument("its shape was not given");
    const tg_fragment& shape = fragments_[step.imm];
    return std::to_string(word == "m" ? shape.m : word == "n" ? shape.n : shape.k);
  }
  return type_word(word, step);
}

std::string Speller::type_word(std::string_view word, const Step& step) const {
  const int dtype = step.dtype();
  const int lanes = step.lanes();
  if (word == "type")
    return step.self.fragment_type.empty() ? type_name(dtype, lanes) : step.self.fragment_type;
  if (word == "from") return type_name(step.from(), lanes);
  if (dtype == TG_VOID) refuse_word(word);
  if (word == "element") return type_name(dtype, 1);
  if (word == "unsigned") return type_name(unsigned_of_size(byte_size(dtype)), lanes);
  if (word == "wide") return type_name(unsigned_of_size(std::max(byte_size(dtype), 4)), lanes);
  if (word == "bits") return std::to_string(bit_size(dtype));
  if (word == "lanes") return std::to_string(lanes);
  if (word == "number") return constant_text(dtype, step.imm);
  refuse_word(word);
}

std::string Speller::frame_word(std::string_view word) const {
  if (word == "name") return kernel_.name;
  if (word == "globals") return globals_;
  if (word == "parameters") return parameters_;
  if (word == "body") return body_;
  if (word == "size_x" || word == "size_y" || word == "size_z") {
    return std::to_string(kernel_.group_size[word.back() - 'x']);
  }
  refuse_word(word);
}

}  // namespace tg::sdk
