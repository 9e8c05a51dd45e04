#include "lower/emitter.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "lower/strided_access.hpp"

namespace tg::lower {
namespace {

using Atom = Index::Atom;

/// With room to spare for a loop's last step, and for making a dividend positive.
bool fits_int32(const Index& index) {
  constexpr std::int64_t limit = INT32_MAX - (1 << 16);
  return index.min() >= -limit / 2 &&
         index.max() - std::min<std::int64_t>(index.min(), 0) <= limit &&
         std::ranges::all_of(
             index.terms(), [](const Index::Term& term) { return fits_int32(term.atom->operand); });
}

}  // namespace

Emitter::Emitter(Program& program, const tg_target& target)
    : program_(program),
      target_(target),
      index_type_(target.index_bits == 64 ? DType::Int64 : DType::Int32) {}

Value Emitter::memory(int array) {
  if (const auto found = near_.find(array); found != near_.end()) return found->second;
  const DType dtype = array == status_array ? DType::UInt32 : program_.arrays[array].dtype;
  return builder_.buffer(dtype, number_in(bindings_, array));
}

void Emitter::make_private(int array, std::int64_t elements) {
  near_[array] = builder_.private_memory(program_.arrays[array].dtype, elements);
}

void Emitter::make_shared(int array, std::int64_t elements) {
  near_[array] = builder_.shared_memory(program_.arrays[array].dtype, elements);
}

int Emitter::new_private(DType dtype, std::int64_t elements) {
  const int array = program_.new_array(dtype, elements);
  make_private(array, elements);
  return array;
}

int Emitter::new_shared(DType dtype, std::int64_t elements) {
  const int array = program_.new_array(dtype, elements);
  make_shared(array, elements);
  return array;
}

Value Emitter::parameter(DType dtype, int position) {
  return builder_.scalar(dtype, number_in(parameters_, position));
}

void Emitter::bind(int variable, Value value, std::int64_t offset) {
  variables_[variable] = {value, offset};
}

Emitter::Binding Emitter::lookup(int variable) {
  if (variable < 0) return {parameter(index_type_, -1 - variable)};
  const auto found = variables_.find(variable);
  ensure(found != variables_.end(), "every variable of an index has a value");
  return found->second;
}

Value Emitter::integer(std::int64_t value) {
  if (index_type_ == DType::Int32 && !fits_int32(std::abs(value))) throw IndexOverflow();
  return builder_.integer(index_type_, value);
}

Value Emitter::index(const Index& index) {
  if (index_type_ == DType::Int32 && !fits_int32(index)) throw IndexOverflow();
  struct Addend {
    std::uint32_t age = 0;
    Value value;
    std::int64_t factor = 0;
  };
  std::vector<Addend> addends;
  std::int64_t constant = index.constant();
  for (const auto& [factor, atom] : index.terms()) {
    if (atom->is_variable()) {
      const Binding binding = lookup(atom->variable);
      constant += factor * binding.offset;
      if (binding.value) addends.push_back({binding.value.id, binding.value, factor});
      continue;
    }
    Addend addend{0, divide(*atom, this->index(atom->operand)), factor};
    for (const int variable : atom->operand.variables()) {
      if (const Value value = lookup(variable).value) addend.age = std::max(addend.age, value.id);
    }
    addends.push_back(addend);
  }
  // Outer loops' terms first and the constant last, so that partial sums are shared and hoisted.
  std::ranges::stable_sort(addends, {}, &Addend::age);
  Value sum = integer(0);
  for (const Addend& addend : addends) {
    sum = builder_.apply(TG_OP_ADD, sum,
                         builder_.apply(TG_OP_MUL, addend.value, integer(addend.factor)));
  }
  return builder_.apply(TG_OP_ADD, sum, integer(constant));
}

Value Emitter::divide(const Atom& atom, Value operand) {
  const DType dtype = operand.dtype;
  const DType unsigned_type = dtype == DType::Int32 ? DType::UInt32 : DType::UInt64;
  const std::int64_t lift = std::max<std::int64_t>(ceil_div(-atom.operand.min(), atom.divisor), 0);
  const Value positive =
      builder_.apply(TG_OP_ADD, operand, builder_.integer(dtype, lift * atom.divisor));
  const bool is_quotient = atom.kind == Atom::Kind::Quotient;
  const Value result = builder_.cast(
      builder_.apply(is_quotient ? TG_OP_DIV : TG_OP_REM, builder_.cast(positive, unsigned_type),
                     builder_.integer(unsigned_type, atom.divisor)),
      dtype);
  return is_quotient ? builder_.apply(TG_OP_SUB, result, builder_.integer(dtype, lift)) : result;
}

Value Emitter::count(const Axis& axis) {
  Value least = integer(axis.extent);
  for (const Index& limit : axis.limits) least = builder_.apply(TG_OP_MIN, least, index(limit));
  return least;
}

Value Emitter::first_lanes(Value count, int lanes) {
  const Value clamped = builder_.apply(TG_OP_MIN, count, integer(lanes));
  return builder_.apply(TG_OP_LT, builder_.iota(DType::Int32, lanes),
                        builder_.cast(clamped, DType::Int32));
}

void Emitter::loop(Value end, std::int64_t step, const std::function<void(Value)>& body) {
  if (const auto known = builder_.known(end); known && *known <= step) {
    if (*known > 0) body({});
    return;
  }
  body(builder_.begin_loop(integer(0), end, step));
  builder_.end();
}

void Emitter::loops(std::span<const Axis> axes, const std::function<void()>& body) {
  if (axes.empty()) return body();
  const double outer = repeats_;
  repeats_ *= static_cast<double>(axes.front().extent);
  loop(count(axes.front()), 1, [&](Value counter) {
    // The test that ends the loop counts too.
    if (counter) iterations_ += repeats_ + outer;
    bind(axes.front().variable, counter);
    loops(axes.subspan(1), body);
  });
  repeats_ = outer;
}

void Emitter::at_position(std::span<const Axis> axes, const Index& position,
                          const std::function<void()>& body) {
  std::int64_t stride = volume(axes);
  ExprRef inside;
  for (const Axis& axis : axes) {
    stride /= axis.extent;
    bind(axis.variable, index(position / stride % axis.extent));
    for (const Index& limit : axis.limits)
      inside = schedule::both(inside, schedule::within(axis.index(), limit));
  }
  when(inside, body);
}

void Emitter::when(const ExprRef& condition, const std::function<void()>& body) {
  if (!condition) return body();
  builder_.begin_if(Point(*this, 0, 1).value(condition));
  body();
  builder_.end();
}

void Emitter::unrolled(std::span<const Axis> axes, const std::function<void()>& body) {
  if (axes.empty()) return body();
  for (std::int64_t i = 0; i < axes.front().extent; ++i) {
    bind(axes.front().variable, {}, i);
    unrolled(axes.subspan(1), body);
  }
}

bool Point::varies(const Index& index) const {
  return (lanes_ > 1 && index.uses(variable_)) ||
         std::ranges::any_of(data_, [&](const auto& entry) { return index.uses(entry.first); });
}

bool Point::is_consecutive(const Index& address) const {
  return lanes_ > 1 && address.factor_of(variable_) == 1 && address.is_linear_in(variable_) &&
         std::ranges::none_of(data_, [&](const auto& entry) { return address.uses(entry.first); });
}

int Point::close_step(const Index& address, DType dtype) const {
  const bool is_close =
      data_.empty() && is_closely_strided(address, dtype, variable_, lanes_, emitter_.target());
  return is_close ? static_cast<int>(address.factor_of(variable_)) : 0;
}

Value Point::index(const Index& index) {
  if (!varies(index)) return emitter_.index(index);
  if (!fits_int32(index) && emitter_.target().index_bits == 32) throw IndexOverflow();
  return lane_indices(index, fits_int32(index) ? DType::Int32 : DType::Int64);
}

Value Point::lane_indices(const Index& index, DType dtype) {
  ir::Builder& builder = emitter_.builder();
  Index uniform = index.constant();
  Value sum = builder.integer(dtype, 0);
  for (const Index::Term& term : index.terms()) {
    const Atom& atom = *term.atom;
    const Index alone = Index::of(atom);
    if (!varies(alone) || (atom.is_variable() && atom.variable == variable_))
      uniform = uniform + alone * term.factor;
    if (!varies(alone)) continue;
    const Value lanes = !atom.is_variable()
                            ? emitter_.divide(atom, lane_indices(atom.operand, dtype))
                        : atom.variable == variable_ ? builder.iota(dtype, lanes_)
                                                     : builder.cast(data_.at(atom.variable), dtype);
    sum = builder.apply(TG_OP_ADD, sum,
                        builder.apply(TG_OP_MUL, lanes, builder.integer(dtype, term.factor)));
  }
  return builder.apply(TG_OP_ADD, sum, builder.cast(emitter_.index(uniform), dtype));
}

Value Point::both(Value a, Value b) {
  if (!a || !b) return a ? a : b;
  return emitter_.builder().apply(TG_OP_AND, a, b);
}

Value Point::within(const Index& index, const Index& bound) {
  ir::Builder& builder = emitter_.builder();
  Value value = this->index(index);
  if (!fits_int32(bound)) value = builder.cast(value, emitter_.integer(0).dtype);
  Value inside = builder.integer(DType::Bool, 1);
  if (index.min() < 0) inside = builder.apply(TG_OP_LE, builder.integer(value.dtype, 0), value);
  if (index.max() < bound.min()) return inside;
  return both(inside,
              builder.apply(TG_OP_LT, value, builder.cast(emitter_.index(bound), value.dtype)));
}

Value Point::load(const Expr& expr) {
  ir::Builder& builder = emitter_.builder();
  const Value memory = emitter_.memory(expr.id);
  const Index& address = expr.indices[0];
  const Value mask = expr.args.empty() ? Value{} : value(expr.args[0]);
  if (is_consecutive(address))
    return builder.load(memory, emitter_.index(address), lanes_, both(mask, active_));
  if (!varies(address) && mask.lanes == 1)
    return builder.load(memory, emitter_.index(address), 1, mask);
  if (const int step = close_step(address, expr.dtype)) {
    // Apart, the conditions on the lanes are spread once, outside the loops of the others.
    Value on_lanes = active_;
    Value on_all;
    for (std::vector<ExprRef> pending = expr.args; !pending.empty();) {
      const ExprRef part = pending.back();
      pending.pop_back();
      if (part->applies(TG_OP_AND)) {
        pending.insert(pending.end(), part->args.begin(), part->args.end());
      } else {
        Value& joined = value(part).lanes > 1 ? on_lanes : on_all;
        joined = both(joined, value(part));
      }
    }
    return load_strided(emitter_, memory, address, step, lanes_, on_lanes, on_all);
  }
  return builder.load(memory, builder.splat(index(address), lanes_), lanes_, both(mask, active_));
}

Value Point::compute(const Expr& expr) {
  ir::Builder& builder = emitter_.builder();
  switch (expr.kind) {
    case Expr::Kind::Constant: return builder.constant_bits(expr.dtype, expr.bits);
    case Expr::Kind::Parameter: return emitter_.parameter(expr.dtype, expr.id);
    case Expr::Kind::Position: return builder.cast(index(expr.indices[0]), expr.dtype);
    case Expr::Kind::Within: return within(expr.indices[0], expr.indices[1]);
    case Expr::Kind::Load: return load(expr);
    case Expr::Kind::Result: return results_[expr.id];
    case Expr::Kind::Apply: break;
  }
  std::array<Value, 3> args;
  for (std::size_t i = 0; i < expr.args.size(); ++i) args[i] = value(expr.args[i]);
  if (expr.id == TG_OP_CAST) return builder.cast(args[0], expr.dtype);
  if (expr.id == TG_OP_BITCAST) return builder.bitcast(args[0], expr.dtype);
  return builder.apply(expr.id, args[0], args[1], args[2]);
}

Value Point::value(const ExprRef& expr) {
  if (const auto found = known_.find(expr.get()); found != known_.end()) return found->second;
  const Value computed = compute(*expr);
  return known_[expr.get()] = computed;
}

void Point::look_up(const schedule::Lookup& lookup) {
  ir::Builder& builder = emitter_.builder();
  const DType index_type = emitter_.integer(0).dtype;
  Value given = value(lookup.index);
  if (!fits_int32(lookup.bound)) given = builder.cast(given, DType::Int64);
  const Value zero = builder.integer(given.dtype, 0);
  const Value valid =
      both(builder.apply(TG_OP_LE, zero, given),
           builder.apply(TG_OP_LT, given, builder.cast(emitter_.index(lookup.bound), given.dtype)));
  const Value failed = both(builder.apply(TG_OP_NOT, valid), given.lanes > 1 ? active_ : Value{});
  builder.store(emitter_.memory(Emitter::status_array),
                builder.splat(builder.integer(DType::Int32, 0), failed.lanes),
                builder.integer(DType::UInt32, 1), failed);
  const Value safe = builder.apply(TG_OP_SELECT, valid, given, zero);
  if (safe.lanes > 1) {
    data_[lookup.variable] = safe;
  } else {
    emitter_.bind(lookup.variable, builder.cast(safe, index_type));
  }
}

void Point::finish(const Stage& stage, std::span<const Value> results) {
  ir::Builder& builder = emitter_.builder();
  results_ = results;
  for (const schedule::Lookup& lookup : stage.lookups) look_up(lookup);
  for (const schedule::Store& store : stage.stores) value(store.value);
  for (const schedule::Store& store : stage.stores) {
    const Index& address = store.coordinates[0];
    if (const int step = close_step(address, store.value->dtype)) {
      store_strided(emitter_, emitter_.memory(store.array), address, step,
                    builder.splat(value(store.value), lanes_), active_);
      continue;
    }
    const Value where =
        is_consecutive(address) ? emitter_.index(address) : builder.splat(index(address), lanes_);
    builder.store(emitter_.memory(store.array), where, builder.splat(value(store.value), lanes_),
                  active_);
  }
}

}  // namespace tg::lower
