#include "tg/sdk/source_emitter.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <set>

#include "tg/sdk/entry.hpp"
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

const Rule* find_rule(const Dialect& dialect, int op, int dtype, int from) {
  const auto has = [](std::uint64_t set, int n) { return n == TG_VOID || ((set >> n) & 1U) != 0; };
  const auto found = std::find_if(dialect.rules.rbegin(), dialect.rules.rend(), [&](const Rule& r) {
    return r.op == op && has(r.dtypes, dtype) && has(r.from, from);
  });
  return found == dialect.rules.rend() ? nullptr : &*found;
}

int unsigned_of_size(int bytes) {
  return bytes == 1 ? TG_U8 : bytes == 2 ? TG_U16 : bytes == 4 ? TG_U32 : TG_U64;
}

/// One lane of a value.
struct Named {
  std::string name;
  int dtype = TG_VOID;
};

/// One lane of an instruction.
struct LaneStep {
  int op = 0;
  Named self;
  std::array<Named, 4> operands;
  std::uint64_t imm = 0;

  int from() const { return operands[0].dtype; }
  int dtype() const { return self.dtype == TG_VOID ? from() : self.dtype; }
};

class SourceEmitter {
 public:
  SourceEmitter(const tg_kernel& kernel, const Dialect& dialect)
      : kernel_(kernel), dialect_(dialect) {}

  std::string run() {
    for (std::uint32_t position = 0; position < kernel_.inst_count; ++position) try {
        values_.push_back(emit(kernel_.insts[position], "v" + std::to_string(position)));
      } catch (const std::logic_error& fault) {
        throw Failure(TG_INVALID_ARGUMENT, std::string("cannot emit `") +
                                               to_text(kernel_, position) + "` of kernel " +
                                               kernel_.name + ": " + fault.what());
      }
    return fill(dialect_.frame, [&](std::string_view word) { return frame_word(word); });
  }

 private:
  using Lanes = std::vector<Named>;

  Lanes emit(const tg_inst& inst, const std::string& name) {
    if (inst.op == TG_OP_PREFETCH) return {};
    const std::uint32_t moved = inst.op == TG_OP_STORE ? inst.args[2] : inst.args[1];
    const bool moves = inst.op == TG_OP_STORE || inst.op == TG_OP_SET;
    const std::size_t count = moves ? values_.at(moved).size() : inst.lanes;
    Lanes lanes;
    for (std::size_t lane = 0; lane < count; ++lane) {
      LaneStep step{inst.op, {name, inst.dtype}, {}, inst.imm};
      if (count > 1) step.self.name += "_" + std::to_string(lane);
      for (int slot = 0; slot < 4; ++slot) {
        if (inst.args[slot] == TG_NO_VALUE) continue;
        const Lanes& operand = values_.at(inst.args[slot]);
        step.operands[slot] = operand.at(lane < operand.size() ? lane : 0);
      }
      lanes.push_back(emit_lane(inst, step, lane));
    }
    return lanes;
  }

  Named emit_lane(const tg_inst& inst, LaneStep& step, std::size_t lane) {
    switch (inst.op) {
      case TG_OP_SPLAT: return step.operands[0];
      case TG_OP_EXTRACT: return values_[inst.args[0]].at(inst.imm);
      case TG_OP_IOTA: return constant(step.self, lane);
      case TG_OP_SHUFFLE: {
        const std::size_t pick = kernel_.table[inst.imm + lane];
        const std::size_t width = values_[inst.args[0]].size();
        return values_[inst.args[pick < width ? 0 : 1]].at(pick % width);
      }
      case TG_OP_LOAD:
      case TG_OP_STORE:
        if (Named& index = step.operands[1]; lane > 0 && values_[inst.args[1]].size() == 1) {
          const Named offset = constant({step.self.name + "_offset", index.dtype}, lane);
          index = spell({TG_OP_ADD, {step.self.name + "_index", index.dtype}, {index, offset}});
        }
        return access(step);
      default: return spell(step);
    }
  }

  Named constant(const Named& self, std::size_t value) {
    const int dtype = self.dtype;
    const auto bits = is_float(dtype) ? float_to_bits(dtype, static_cast<double>(value)) : value;
    return spell({TG_OP_CONST, self, {}, bits});
  }

  /// A mask becomes a block, since some languages evaluate both sides of a choice.
  Named access(LaneStep step) {
    const bool loads = step.op == TG_OP_LOAD;
    const Named mask = step.operands[loads ? 2 : 3];
    if (mask.name.empty()) return spell(step);
    const Named result = step.self;
    const auto part = [&](const char* suffix) { return Named{result.name + suffix, result.dtype}; };
    if (loads) spell({TG_OP_VAR, part("_var"), {constant(part("_zero"), 0)}});
    spell({TG_OP_IF, {}, {mask}});
    step.self = part("_loaded");
    spell(step);
    if (loads) spell({TG_OP_SET, {}, {part("_var"), step.self}});
    spell({TG_OP_END});
    return loads ? spell({TG_OP_GET, result, {part("_var")}}) : result;
  }

  Named spell(const LaneStep& step) {
    const Rule* rule = find_rule(dialect_, step.op, step.dtype(), step.from());
    if (rule == nullptr) throw std::invalid_argument("the dialect has no rule for it");
    const Lookup lookup = [&](std::string_view word) { return rule_word(word, step); };
    if (!rule->helper.empty()) {
      const auto [helper, is_new] = helpers_.insert(fill(rule->helper, lookup));
      if (is_new) globals_ += *helper + "\n";
    }
    const std::string text = fill(rule->text, lookup);
    if (step.op == TG_OP_END) --depth_;
    switch (rule->place) {
      case Place::Value:
        add_line(fill(dialect_.definition, [&](std::string_view word) {
          return word == "value" ? text : lookup(word);
        }));
        break;
      case Place::Statement: add_line(text); break;
      case Place::Parameter: parameters_ += (parameters_.empty() ? "" : ", ") + text; break;
      case Place::Global: globals_ += text + "\n"; break;
    }
    if (opens_block(step.op)) ++depth_;
    return step.self;
  }

  void add_line(const std::string& text) { body_.append(2 * depth_, ' ').append(text) += '\n'; }

  const std::string& type_name(int dtype) const {
    if (dtype < dtype_count && !dialect_.types[dtype].empty()) return dialect_.types[dtype];
    throw std::invalid_argument("the dialect has no type for " + std::string(dtype_name(dtype)));
  }

  std::string rule_word(std::string_view word, const LaneStep& step) const {
    if (word.size() == 1 && word[0] >= 'a' && word[0] <= 'd') {
      return step.operands[word[0] - 'a'].name;
    }
    const int dtype = step.dtype();
    if (word == "self") return step.self.name;
    if (word == "type") return type_name(dtype);
    if (word == "from") return type_name(step.from());
    if (word == "imm") return std::to_string(step.imm);
    if (word == "hex") {
      std::array<char, 16> digits{};
      return {digits.data(), std::to_chars(digits.data(), digits.data() + 16, step.imm, 16).ptr};
    }
    if (word == "axis" && step.imm < 3) return {"xyz"[step.imm]};
    if (word == "const" && step.op == TG_OP_BUFFER) {
      return (kernel_.binding_access[step.imm] & TG_WRITE) == 0 ? "const " : "";
    }
    if (dtype == TG_VOID) refuse_word(word);
    if (word == "unsigned") return type_name(unsigned_of_size(byte_size(dtype)));
    if (word == "wide") return type_name(unsigned_of_size(std::max(byte_size(dtype), 4)));
    if (word == "bits") return std::to_string(bit_size(dtype));
    if (word == "number") return constant_text(dtype, step.imm);
    refuse_word(word);
  }

  std::string frame_word(std::string_view word) const {
    if (word == "name") return kernel_.name;
    if (word == "globals") return globals_;
    if (word == "parameters") return parameters_;
    if (word == "body") return body_;
    if (word == "size_x" || word == "size_y" || word == "size_z") {
      return std::to_string(kernel_.group_size[word.back() - 'x']);
    }
    refuse_word(word);
  }

  const tg_kernel& kernel_;
  const Dialect& dialect_;
  std::vector<Lanes> values_;
  std::set<std::string> helpers_;
  std::string globals_, parameters_, body_;
  std::size_t depth_ = 1;
};

}  // namespace

void declare_abilities(tg_target& target, const Dialect& dialect) {
  target.dtypes = 0;
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    if (!dialect.types[dtype].empty()) target.dtypes |= dtype_set(dtype);
  }
  std::ranges::fill(target.ops, 0);
  for (const Rule& rule : dialect.rules) {
    // A Target lists an opcode for all of its floats, or for none.
    bool complete = is_optional(rule.op);
    for (int dtype = TG_F16; complete && dtype <= TG_F64; ++dtype) {
      complete = !has_dtype(target, dtype) || find_rule(dialect, rule.op, dtype, dtype) != nullptr;
    }
    if (complete) add_op(target, rule.op);
  }
}

std::string emit_source(const tg_kernel& kernel, const Dialect& dialect) {
  return SourceEmitter(kernel, dialect).run();
}

}  // namespace tg::sdk
