// Cuts each instruction into steps that the dialect has rules for: whole vectors, or single lanes.
#include "tg/sdk/source_emitter.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "speller.hpp"
#include "tg/sdk/alignment.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {
namespace {

struct Lane {
  Named value;
  /// The vector that it lies in, if any.
  Named vector;
  std::size_t position = 0;
};
using Lanes = std::vector<Lane>;

Lanes slice(const Lanes& lanes, std::size_t first, std::size_t count) {
  const auto part = std::span(lanes).subspan(first, count);
  return {part.begin(), part.end()};
}

bool is_uniform(const Lanes& lanes) {
  return std::ranges::all_of(
      lanes, [&](const Lane& lane) { return lane.value.name == lanes[0].value.name; });
}

/// An instruction, or a part of one. Absent operands are empty.
struct Work {
  int op = 0;
  Named self;
  std::array<Lanes, 4> operands;
  std::uint64_t imm = 0;
  std::size_t lanes = 1;

  /// Its lanes from `first` on, under a name of their own.
  Work part(std::size_t first, std::size_t count) const {
    Work result{op, self, {}, imm, count};
    if (count < lanes) result.self.name += "_" + std::to_string(first);
    for (int slot = 0; slot < 4; ++slot) {
      const Lanes& all = operands[slot];
      result.operands[slot] = all.size() <= 1 ? all : slice(all, first, count);
    }
    return result;
  }

  Named named(const std::string& suffix, int dtype) const { return {self.name + suffix, dtype}; }
};

bool is_one_vector(const Lanes& lanes) {
  const Named& vector = lanes[0].vector;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    if (lanes[i].vector.name != vector.name || lanes[i].position != i) return false;
  }
  return vector.lanes == std::ssize(lanes);
}

class SourceEmitter {
 public:
  SourceEmitter(const tg_kernel& kernel, const Dialect& dialect,
                std::span<const tg_fragment> fragments)
      : kernel_(kernel),
        dialect_(dialect),
        vectors_(dialect.vectors),
        speller_(kernel, dialect, fragments),
        multiples_(known_multiples(kernel)) {}

  std::string run() {
    for (std::uint32_t position = 0; position < kernel_.inst_count; ++position) add(position);
    return speller_.source();
  }

  std::vector<std::string> statements() {
    std::vector<std::string> lines;
    for (std::uint32_t position = 0; position < kernel_.inst_count; ++position) {
      add(position);
      // A cast from a half type may have yielded its widened operand.
      const Named self{"v" + std::to_string(position), kernel_.insts[position].dtype};
      if (const Lanes& lanes = values_.back();
          self.dtype != TG_VOID && lanes.size() == 1 && lanes[0].value.name != self.name)
        speller_.define({TG_OP_GET, self}, lanes[0].value.name);
      lines.push_back(speller_.take_body());
    }
    return lines;
  }

 private:
  void add(std::uint32_t position) try {
    values_.push_back(emit(kernel_.insts[position], "v" + std::to_string(position)));
  } catch (const std::logic_error& fault) {
    throw Failure(TG_INVALID_ARGUMENT, std::string("cannot emit `") + to_text(kernel_, position) +
                                           "` of kernel " + kernel_.name + ": " + fault.what());
  }

  Lanes emit(const tg_inst& inst, const std::string& name) {
    Work work{inst.op, {name, inst.dtype}, {}, inst.imm, inst.lanes};
    for (int slot = 0; slot < 4; ++slot) {
      if (inst.args[slot] != TG_NO_VALUE) work.operands[slot] = values_.at(inst.args[slot]);
    }
    const auto& [a, b, c, d] = work.operands;
    if (inst.op == TG_OP_STORE) work.lanes = c.size();
    if (inst.op == TG_OP_SET) work.lanes = b.size();
    if (is_memory(inst.op)) work.self.memory = &inst;
    work.self.fragment_type = fragment_type(work);
    Lanes lanes;
    switch (inst.op) {
      case TG_OP_PREFETCH: break;
      case TG_OP_AXIS:
      case TG_OP_REDUCE:
      case TG_OP_CONTRACT: lanes = {{work.self}}; break;
      case TG_OP_SPLAT: lanes.assign(inst.lanes, a.at(0)); break;
      case TG_OP_EXTRACT: lanes = {a.at(inst.imm)}; break;
      case TG_OP_IOTA:
        for (std::size_t i = 0; i < inst.lanes; ++i)
          lanes.push_back(constant(work.part(i, 1).self, i));
        break;
      case TG_OP_SHUFFLE:
        for (const std::size_t pick : std::span(kernel_.table + inst.imm, inst.lanes))
          lanes.push_back(pick < a.size() ? a[pick] : b.at(pick - a.size()));
        break;
      case TG_OP_LOAD:
      case TG_OP_STORE: return access(work, multiples_[inst.args[1]] >= vector_length(work));
      default: return needs_widening(work) ? apply_widened(work) : apply(work);
    }
    return lanes;
  }

  std::string fragment_type(const Work& work) const {
    if (work.op == TG_OP_VAR || work.op == TG_OP_GET)
      return work.operands[0].at(0).value.fragment_type;
    if (!is_fragment_op(work.op) || work.op == TG_OP_FRAGMENT_STORE) return "";
    const int role = work.op == TG_OP_FRAGMENT_LEFT ? 0 : work.op == TG_OP_FRAGMENT_RIGHT ? 1 : 2;
    return speller_.text(dialect_.fragment_types[role], {work.op, work.self, {}, work.imm});
  }

  Lane constant(const Named& self, std::size_t value) {
    const int dtype = self.dtype;
    const auto bits = is_float(dtype) ? float_to_bits(dtype, static_cast<double>(value)) : value;
    return {speller_.spell({TG_OP_CONST, self, {}, bits})};
  }

  // ---- Vectors ----

  std::size_t vector_length(const Work& work) const {
    return std::min<std::size_t>(work.lanes, vectors_.most_lanes);
  }

  /// The work as one step, if the dialect has a rule for that. Its operands are not packed yet.
  std::optional<Step> whole_step(const Work& work, bool is_aligned = false) const {
    Step step{work.op, work.self, {}, work.imm, is_aligned};
    if (step.self.dtype != TG_VOID) step.self.lanes = static_cast<int>(work.lanes);
    for (int slot = 0; slot < 4; ++slot) {
      if (work.operands[slot].empty()) continue;
      step.operands[slot] = work.operands[slot][0].value;
      step.operands[slot].lanes = static_cast<int>(work.operands[slot].size());
    }
    if (work.lanes == 1) return step;
    // A packed variable would be a copy.
    if (work.op == TG_OP_SET && !is_one_vector(work.operands[0])) return std::nullopt;
    return speller_.can_spell(step) ? std::optional(step) : std::nullopt;
  }

  Lanes spell_whole(Step step, const Work& work) {
    for (int slot = 0; slot < 4; ++slot) {
      if (step.operands[slot].lanes > 1)
        step.operands[slot] = pack(work.operands[slot], work.self.name + "_" + "abcd"[slot]);
    }
    const Named result = speller_.spell(step);
    if (result.lanes == 1) return {{result}};
    Lanes lanes;
    for (std::size_t i = 0; i < work.lanes; ++i) {
      const std::string text = speller_.text(vectors_.lane, {TG_OP_EXTRACT, {}, {result}, i});
      lanes.push_back({{text, result.dtype}, result, i});
    }
    return lanes;
  }

  /// The lanes as a vector, which gets the name if it is new.
  Named pack(const Lanes& lanes, const std::string& name) {
    if (is_one_vector(lanes)) return lanes[0].vector;
    const Named& first = lanes[0].value;
    Step step{TG_OP_SPLAT, {name, first.dtype, static_cast<int>(lanes.size())}, {first}};
    if (!vectors_.splat.empty() && is_uniform(lanes)) {
      step.self.name = speller_.text(vectors_.splat, step);
      return step.self;
    }
    std::string elements;
    for (const Lane& lane : lanes) elements += (elements.empty() ? "" : ", ") + lane.value.name;
    return speller_.define(step, speller_.text(vectors_.pack, step, elements));
  }

  /// Joins what `each(part, first lane)` yields for the parts of that length.
  template <typename Each>
  static Lanes in_parts(const Work& work, std::size_t length, const Each& each) {
    Lanes lanes;
    for (std::size_t first = 0; first < work.lanes; first += length) {
      const Lanes part = each(work.part(first, length), first);
      lanes.insert(lanes.end(), part.begin(), part.end());
    }
    return lanes;
  }

  Lanes apply(const Work& work) {
    const auto step = work.lanes == vector_length(work) ? whole_step(work) : std::nullopt;
    if (step) return spell_whole(*step, work);
    return in_parts(work, work.lanes > vector_length(work) ? vector_length(work) : 1,
                    [&](const Work& part, std::size_t /*first*/) { return apply(part); });
  }

  // ---- Half types ----

  bool needs_widening(const Work& work) const {
    if (!is_arithmetic(work.op) || work.op == TG_OP_SELECT || work.op == TG_OP_BITCAST)
      return false;
    return has_bit(dialect_.widened, work.self.dtype) ||
           has_bit(dialect_.widened, work.operands[0].at(0).value.dtype);
  }

  Lanes apply_widened(Work work) {
    const auto cast = [&](const Lanes& value, const Named& self) {
      return value[0].value.dtype == self.dtype ? value
                                                : apply({TG_OP_CAST, self, {value}, 0, work.lanes});
    };
    for (int slot = 0; slot < 3; ++slot) {
      Lanes& operand = work.operands[slot];
      if (!operand.empty() && has_bit(dialect_.widened, operand[0].value.dtype))
        operand = cast(operand, work.named(std::string("_wide") + "abc"[slot], TG_F32));
    }
    const Named result = work.self;
    if (has_bit(dialect_.widened, result.dtype)) work.self = work.named("_wide", TG_F32);
    return cast(work.op == TG_OP_CAST ? cast(work.operands[0], work.self) : apply(work), result);
  }

  // ---- Memory ----

  static int mask_slot(const Work& work) { return work.op == TG_OP_LOAD ? 2 : 3; }

  /// Cuts an access into parts of that length, each with an index of its own.
  template <typename Each>
  Lanes in_accesses(const Work& work, std::size_t length, const Each& each) {
    return in_parts(work, length, [&](Work part, std::size_t first) {
      if (Lanes& index = part.operands[1]; first > 0 && work.operands[1].size() == 1) {
        const int dtype = index[0].value.dtype;
        const Lane offset = constant(part.named("_offset", dtype), first);
        index = apply({TG_OP_ADD, part.named("_index", dtype), {index, {offset}}});
      }
      return each(part, first);
    });
  }

  /// `is_aligned`: each vector of the access starts at a multiple of its length.
  Lanes access(Work work, bool is_aligned) {
    const Lanes mask = std::exchange(work.operands[mask_slot(work)], {});
    if (!mask.empty() && is_uniform(mask)) return masked_access(work, mask, is_aligned);
    const std::size_t length = vector_length(work);
    const bool is_whole = work.operands[1].size() == 1 &&
                          whole_step(work.part(0, length), is_aligned) &&
                          (mask.empty() || !vectors_.all.empty());
    return in_accesses(work, is_whole ? length : 1, [&](const Work& part, std::size_t first) {
      return mask.empty() ? spell_whole(whole_step(part, is_aligned).value(), part)
                          : masked_access(part, slice(mask, first, part.lanes), is_aligned);
    });
  }

  /// A mask becomes a block, since some languages evaluate both sides of a choice. A vector moves
  /// whole where all of its mask is true.
  Lanes masked_access(const Work& work, const Lanes& mask, bool is_aligned) {
    const int dtype = work.self.dtype;
    const bool loads = work.op == TG_OP_LOAD;
    Lanes held;
    if (loads) {
      const Lanes zeros(work.lanes, constant(work.named("_zero", dtype), 0));
      held = apply({TG_OP_VAR, work.named("_var", dtype), {zeros}, 0, work.lanes});
    }
    const auto move_if = [&](const Named& condition, Work part, std::size_t first) {
      speller_.spell({TG_OP_IF, {}, {condition}});
      part.self.name += "_moved";
      const Lanes moved = access(part, is_aligned);
      if (loads) {
        const Lanes target = slice(held, first, part.lanes);
        apply({TG_OP_SET, part.named("_set", TG_VOID), {target, moved}, 0, part.lanes});
      }
      speller_.spell({TG_OP_END});
    };
    if (is_uniform(mask)) {
      move_if(mask[0].value, work, 0);
    } else {
      const Step test{TG_OP_AND, {}, {pack(mask, work.self.name + "_mask")}};
      const Named all = speller_.define({TG_OP_AND, work.named("_all", TG_BOOL)},
                                        speller_.text(vectors_.all, test));
      move_if(all, work, 0);
      const Named not_all = speller_.spell({TG_OP_NOT, work.named("_not_all", TG_BOOL), {all}});
      speller_.spell({TG_OP_IF, {}, {not_all}});
      in_accesses(work, 1, [&](const Work& part, std::size_t lane) {
        move_if(mask[lane].value, part, lane);
        return Lanes();
      });
      speller_.spell({TG_OP_END});
    }
    return loads ? apply({TG_OP_GET, work.self, {held}, 0, work.lanes}) : Lanes();
  }

  const tg_kernel& kernel_;
  const Dialect& dialect_;
  const Vectors& vectors_;
  Speller speller_;
  std::vector<std::uint64_t> multiples_;
  std::vector<Lanes> values_;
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
      const int computed = has_bit(dialect.widened, dtype) ? +TG_F32 : dtype;
      const auto spells = [&](const Rule& any) {
        return applies(any, rule.op, computed, computed);
      };
      complete = !has_dtype(target, dtype) || std::ranges::any_of(dialect.rules, spells);
    }
    if (complete) add_op(target, rule.op);
  }
}

std::string emit_source(const tg_kernel& kernel, const Dialect& dialect,
                        std::span<const tg_fragment> fragments) {
  return SourceEmitter(kernel, dialect, fragments).run();
}

std::vector<std::string> emit_statements(const tg_kernel& kernel, const Dialect& dialect) {
  return SourceEmitter(kernel, dialect, {}).statements();
}

}  // namespace tg::sdk
