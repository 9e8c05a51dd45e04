// Chooses the order of a stage's loops and the axis of its vectors, by what its accesses would
// cost.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "lower/loops.hpp"
#include "lower/strided_access.hpp"
#include "schedule/schedule.hpp"

namespace tg::lower {
namespace {

// In instructions: for each lane of a gather or a scatter, and for each vector that is transposed.
constexpr double gather_cost = 0.8;
constexpr double scatter_cost = 1.6;
constexpr double transpose_cost = 7;

int lanes_along(const Axis& axis, int lanes) {
  return axis.extent >= lanes
             ? lanes
             : static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(axis.extent)));
}

/// Loops follow the access that touches the most memory.
void order_axes(Stage& stage) {
  const Axes all = stage.all_axes();
  Index main;
  double most = 0;
  for (const Access& access : accesses(stage)) {
    // On a tie, a store wins: a line that is written in parts is also read.
    double bytes = static_cast<double>(element_size(access.dtype)) * (access.is_store ? 1.01 : 1);
    for (const Axis& axis : all) {
      if (access.coordinates[0].uses(axis.variable)) bytes *= static_cast<double>(axis.extent);
    }
    if (bytes <= most) continue;
    most = bytes;
    main = access.coordinates[0];
  }
  const auto step = [&](const Axis& axis) {
    return main.uses(axis.variable) ? main.step(axis.variable) : most;
  };
  std::ranges::stable_sort(stage.axes, std::greater(), step);
  const auto seeks_position = [](const auto& reduction) { return reduction.position != nullptr; };
  if (std::ranges::any_of(stage.reductions, seeks_position)) return;
  std::ranges::stable_sort(stage.reduce_axes, std::greater(), step);
}

class Planner {
 public:
  Planner(Stage& stage, const tg_target& target)
      : stage_(stage), target_(target), lanes_(lanes_of(stage, target)) {}

  LoopPlan choose() {
    accesses_ = accesses(stage_);
    body_cost_ = static_cast<double>(cost(stage_.body()));
    epilogue_cost_ = static_cast<double>(cost(stage_.epilogue()));
    depth_ = static_cast<double>(volume(stage_.reduce_axes));

    LoopPlan plan{.variable = stage_.axes.back().variable};
    int across = -1;
    double least = estimate(stage_.axes.back(), 1, false, nullptr);
    const auto consider = [&](const Axis& axis, bool is_reduced, const Axis* other) {
      const int lanes = other != nullptr ? lanes_ : lanes_along(axis, lanes_);
      const double cycles = estimate(axis, lanes, is_reduced, other);
      if (axis.ordered || lanes == 1 || cycles > least) return;
      least = cycles;
      plan = {axis.variable, is_reduced, lanes};
      across = other != nullptr ? other->variable : -1;
    };
    for (const Axis& axis : stage_.reduce_axes) consider(axis, true, nullptr);
    for (const Axis& axis : stage_.axes) {
      for (const Axis& other : stage_.axes) {
        if (may_transpose() && &other != &axis) consider(axis, false, &other);
      }
      consider(axis, false, nullptr);
    }

    Axes& axes = plan.is_reduced ? stage_.reduce_axes : stage_.axes;
    for (const int variable : {across, plan.variable}) {
      std::ranges::stable_partition(axes,
                                    [&](const Axis& axis) { return axis.variable != variable; });
    }
    if (across >= 0) plan.transposed = turned_loads(axes.back(), axes[axes.size() - 2]);
    if (plan.is_reduced) plan.abreast = put_abreast();
    if (!stage_.is_map())
      plan.unroll =
          std::max(unroll(axes.back(), plan) / static_cast<int>(product(plan.abreast)), 1);
    return plan;
  }

 private:
  static int lanes_of(const Stage& stage, const tg_target& target) {
    for (const auto& roots : {stage.body(), stage.epilogue()}) {
      for (const ExprRef& part : parts(roots)) {
        if (part->dtype == DType::Float64) return schedule::lanes_for(DType::Float64, target);
      }
    }
    return schedule::lanes_for(DType::Float32, target);
  }

  bool may_transpose() const { return stage_.is_map() && stage_.lookups.empty(); }

  static bool is_turned(const Index& address, DType dtype, const Axis& axis, const Axis& other) {
    return dtype != DType::Bool && address.uses(axis.variable) && !is_consecutive(address, axis) &&
           is_consecutive(address, other);
  }

  std::vector<ExprRef> turned_loads(const Axis& axis, const Axis& other) const {
    std::vector<ExprRef> loads = parts(stage_.epilogue());
    std::erase_if(loads, [&](const ExprRef& part) {
      return part->kind != Expr::Kind::Load ||
             !is_turned(part->indices[0], part->dtype, axis, other);
    });
    return loads;
  }

  /// Whether the address takes a value from data that changes along the axis.
  bool is_looked_up(const Index& address, const Axis& axis) const {
    return std::ranges::any_of(stage_.lookups, [&](const schedule::Lookup& lookup) {
      return address.uses(lookup.variable) &&
             std::ranges::any_of(schedule::parts({lookup.index}), [&](const ExprRef& part) {
               return !part->indices.empty() && part->indices[0].uses(axis.variable);
             });
    });
  }

  /// Instructions for each point of the stage's axes.
  double estimate(const Axis& axis, int lanes, bool is_reduced, const Axis* other) const {
    const auto vectors_per_element = [&](const Axis& along) {
      return static_cast<double>(ceil_div(along.extent, lanes)) / static_cast<double>(along.extent);
    };
    double body = body_cost_ + 1;
    double epilogue = epilogue_cost_ + 1;
    bool turns = false;
    for (const Access& access : accesses_) {
      const Index& address = access.coordinates[0];
      double& total = access.in_body ? body : epilogue;
      const bool is_simple = !address.uses(axis.variable) || is_consecutive(address, axis);
      if (lanes == 1 || (is_simple && !is_looked_up(address, axis))) continue;
      if (other != nullptr && !access.is_store && is_turned(address, access.dtype, axis, *other)) {
        total += transpose_cost * lanes * vectors_per_element(*other);
        turns = true;
      } else if (stage_.lookups.empty() &&
                 is_closely_strided(address, access.dtype, axis.variable, lanes, target_)) {
        total += 2 * address.step(axis.variable);
      } else {
        total += (access.is_store ? scatter_cost : gather_cost) * lanes +
                 (address.is_linear_in(axis.variable) ? 0 : 8);
      }
    }
    if (other != nullptr && !turns) return std::numeric_limits<double>::infinity();
    if (!is_reduced) return (body * depth_ + epilogue) * vectors_per_element(axis);
    const double folding = 3.0 * std::bit_width(static_cast<unsigned>(lanes)) *
                           static_cast<double>(stage_.reductions.size());
    return body * depth_ * vectors_per_element(axis) + folding + epilogue;
  }

  /// Moves last the axes along which a load of the fold stays the same, the shortest innermost.
  /// With one such axis there is little to share, and memory serves one stream faster than several.
  Sizes put_abreast() {
    const auto shares_a_load = [&](const Axis& axis) {
      return axis.extent > 1 && std::ranges::any_of(accesses_, [&](const Access& access) {
               const Index& address = access.coordinates[0];
               return access.in_body && address.uses(stage_.reduce_axes.back().variable) &&
                      !address.uses(axis.variable);
             });
    };
    if (body_cost_ > 12 || !stage_.reductions[0].factor ||
        std::ranges::count_if(stage_.axes, shares_a_load) < 2)
      return {};
    const auto sharing = std::ranges::stable_partition(stage_.axes, std::not_fn(shares_a_load));
    std::ranges::stable_sort(sharing, std::greater(), &Axis::extent);
    Sizes sizes;
    std::int64_t room = std::max<std::int64_t>(target_.vector_registers, 8) * 4 / 5;
    for (const Axis& axis : sharing | std::views::reverse | std::views::take(2)) {
      const std::int64_t size = std::min<std::int64_t>(axis.extent <= 5 ? axis.extent : 4, room);
      sizes.insert(sizes.begin(), size);
      room /= size;
    }
    return sizes;
  }

  int unroll(const Axis& axis, const LoopPlan& plan) const {
    // A short fold needs no help: the processor overlaps it with the next one.
    if (!plan.is_reduced && depth_ < 16) return 1;
    const double size = body_cost_ + (plan.is_reduced ? 0 : epilogue_cost_);
    const std::int64_t affordable = size <= 16 ? 4 : size <= 32 ? 2 : 1;
    return static_cast<int>(std::clamp<std::int64_t>(axis.extent / plan.lanes, 1, affordable));
  }

  Stage& stage_;
  const tg_target& target_;
  int lanes_;
  std::vector<Access> accesses_;
  double body_cost_ = 0;
  double epilogue_cost_ = 0;
  double depth_ = 1;
};

bool strides_through_pages(const Stage& stage, const LoopPlan& plan, const Program& program,
                           const tg_target& target) {
  constexpr double page_bytes = 4096;
  if (plan.is_reduced || stage.reduce_axes.empty()) return false;
  return std::ranges::any_of(accesses(stage), [&](const Access& access) {
    const Index& address = access.coordinates[0];
    const auto size = static_cast<double>(element_size(access.dtype));
    return address.step(stage.reduce_axes.back().variable) * size >= page_bytes &&
           address.step(plan.variable) == 1 &&
           static_cast<double>(stage.axes.back().extent) * size >= page_bytes / 2 &&
           program.arrays[access.array].bytes() >
               2 * static_cast<std::int64_t>(target.cache_bytes[1]);
  });
}

/// A fold of lanes waits for its loads, and a map for the lines that it stores into.
std::vector<Access> streams_of(const Stage& stage, const LoopPlan& plan, const Program& program,
                               const tg_target& target) {
  const Axes axes = stage.all_axes();
  const auto least = static_cast<std::int64_t>(2 * target.cache_bytes[stage.is_map() ? 1 : 0]);
  if (least == 0 || !(plan.is_reduced || (stage.is_map() && plan.transposed.empty()))) return {};
  std::vector<Access> streams = accesses(stage);
  std::erase_if(streams, [&](const Access& access) {
    const schedule::Array& array = program.arrays[access.array];
    const Index& address = access.coordinates[0];
    const auto moves = [&](const Axis& axis) {
      return axis.extent == 1 || address.uses(axis.variable);
    };
    const bool is_tile = array.origin != 0;
    return !(stage.is_map() ? access.is_store : access.in_body) || is_tile ||
           array.bytes() < least || !is_consecutive(address, axes.back()) ||
           !std::ranges::all_of(axes, moves);
  });
  return streams;
}

}  // namespace

std::string LoopPlan::describe(const Stage& stage) const {
  return fmt::format(
      "loops {}{}{}, {} x {} lanes along the last {}{}{}", describe_sizes(extents(stage.axes)),
      stage.reduce_axes.empty() ? "" : " folding ", describe_sizes(extents(stage.reduce_axes)),
      unroll, lanes, is_reduced ? "folded axis" : "axis",
      transposed.empty() ? "" : ", transposed in registers",
      abreast.empty() ? "" : ", " + describe_sizes(abreast) + " abreast");
}

void simplify_axes(Stage& stage, Program& program) {
  expand_contraction(stage);
  split_divided_axes(stage, program);
  order_axes(stage);
  join_axes(stage);
  if (stage.axes.empty()) stage.axes.push_back(program.new_axis(1));
}

LoopPlan plan_loops(Stage& stage, Program& program, const tg_target& target) {
  simplify_axes(stage, program);
  LoopPlan plan = Planner(stage, target).choose();
  plan.strides_through_pages = strides_through_pages(stage, plan, program, target);
  plan.streams = streams_of(stage, plan, program, target);
  return plan;
}

}  // namespace tg::lower
