#include "lower/group/panel.hpp"

#include <algorithm>
#include <numeric>

#include "lower/group/vectors.hpp"

namespace tg::lower {
namespace {

/// Matrix units and vector accesses want rows that are a multiple of this apart.
constexpr std::int64_t panel_alignment = 16;
/// The least that a GPU reads from its memory.
constexpr std::int64_t sector_bytes = 32;

}  // namespace

Panel Panel::shaped(std::int64_t places, std::int64_t terms, bool terms_are_inner, DType dtype) {
  const std::int64_t unit = panel_alignment / element_size(dtype);
  return {places, terms, terms_are_inner,
          (ceil_div(terms_are_inner ? terms : places, unit) | 1) * unit};
}

void Panel::write(Emitter& emitter, const Index& place, const Index& term, Value value,
                  bool along_terms) const {
  ir::Builder& builder = emitter.builder();
  const Value memory = emitter.memory(array);
  const Index first = address(place, term);
  if (along_terms == terms_are_inner) return builder.store(memory, emitter.index(first), value);
  for (int lane = 0; lane < value.lanes; ++lane)
    builder.store(memory, emitter.index(first + lane * pitch), builder.extract(value, lane));
}

ExprRef zero_beyond(ExprRef value, const Axis& axis) {
  std::vector<Index> bounds = axis.limits;
  bounds.emplace_back(axis.extent);
  // The variable's range is widened, so that no check is taken for granted.
  for (const Index& bound : bounds)
    value = guarded(value, Index::variable(axis.variable, 0, bound.max() + 1), bound);
  return value;
}

const Expr* load_along(const ExprRef& value, int variable) {
  for (const ExprRef& part : schedule::parts({value})) {
    if (part->kind == Expr::Kind::Load && part->indices[0].uses(variable)) return part.get();
  }
  return nullptr;
}

double step_in(const ExprRef& value, int variable) {
  const Expr* load = load_along(value, variable);
  if (load == nullptr) return 0;
  // Along merged axes most steps are like the first, and their mean would hide that.
  const Index& address = load->indices[0];
  Substitution at;
  for (const int other : address.variables()) at[other] = 0;
  const std::int64_t origin = address.substituted(at).constant();
  at[variable] = 1;
  const std::int64_t step = std::abs(address.substituted(at).constant() - origin);
  return step != 0 ? static_cast<double>(step) : address.step(variable);
}

PanelFiller::PanelFiller(const Group& group, const ExprRef& value, const Axis& place_axis,
                         const Axis& term_axis, const Panel& shape)
    : group_(group),
      value_(zero_beyond(zero_beyond(value, place_axis), term_axis)),
      place_variable_(place_axis.variable),
      term_variable_(term_axis.variable),
      shape_(shape) {
  const std::vector<Access> loads = accesses(Stage{.reductions = {{.value = value}}});
  const auto lanes_along = [&](int variable, std::int64_t size) {
    return step_in(value, variable) > 0
               ? aligned_lanes(loads, variable, size, group.emitter().target())
               : 1;
  };
  const int term_lanes = lanes_along(term_variable_, shape.terms);
  const int place_lanes = lanes_along(place_variable_, shape.places);
  const double term_step = step_in(value, term_variable_);
  along_terms_ = term_lanes != place_lanes
                     ? term_lanes > place_lanes
                     : term_step > 0 && term_step < step_in(value, place_variable_);
  lane_ = group.emitter().program().new_axis(along_terms_ ? term_lanes : place_lanes);
  group.emitter().bind(lane_.variable, {});
}

void PanelFiller::fetch(const Index& first_place, const Index& first_term) {
  Emitter& emitter = group_.emitter();
  const int lanes = static_cast<int>(lane_.extent);
  const std::int64_t vectors = (along_terms_ ? shape_.terms : shape_.places) / lanes;
  const std::int64_t runs = along_terms_ ? shape_.places : shape_.terms;
  // Where the copy turns the factor, neighbours share only a sector, or they would meet in a bank.
  const std::int64_t neighbours =
      along_terms_ == shape_.terms_are_inner
          ? vectors
          : std::gcd(vectors,
                     std::max<std::int64_t>(sector_bytes / element_size(value_->dtype) / lanes, 2));
  fetched_.clear();
  for (std::int64_t first = 0; first < vectors * runs; first += group_.size()) {
    const Index vector = group_.thread() + first;
    const Index along = (vector / (neighbours * runs) * neighbours + vector % neighbours) * lanes;
    const Index across = vector / neighbours % runs;
    const Index place = along_terms_ ? across : along;
    const Index term = along_terms_ ? along : across;
    Substitution at{{place_variable_, first_place + place}, {term_variable_, first_term + term}};
    Index& moving = at[along_terms_ ? term_variable_ : place_variable_];
    moving = moving + lane_.index();
    const ExprRef element = whole_masks(lane_)(schedule::Rewriter(at)(value_));
    const Value value = Point(emitter, lane_.variable, lanes).value(element);
    fetched_.push_back({emitter.builder().splat(value, lanes), place, term,
                        schedule::within(vector, vectors * runs)});
  }
}

void PanelFiller::send(const Panel& panel) {
  Emitter& emitter = group_.emitter();
  if (!sdk::has_op(emitter.target(), TG_OP_STAGE) || along_terms_ != panel.terms_are_inner ||
      !sdk::has_dtype(emitter.target(), static_cast<int>(value_->dtype)))
    return;
  std::erase_if(fetched_, [&](const Fetched& part) {
    if (!emitter.builder().can_stage(part.value)) return false;
    emitter.when(part.is_in_panel, [&] {
      emitter.builder().stage(emitter.memory(panel.array),
                              emitter.index(panel.address(part.place, part.term)), part.value);
    });
    return true;
  });
}

void PanelFiller::put(const Panel& panel) {
  send(panel);
  for (const Fetched& part : fetched_) {
    group_.emitter().when(part.is_in_panel, [&] {
      panel.write(group_.emitter(), part.place, part.term, part.value, along_terms_);
    });
  }
}

}  // namespace tg::lower
