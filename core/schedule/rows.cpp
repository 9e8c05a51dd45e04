// Fuses chained stages that share rows: a softmax, a norm, or attention's two products and the
// softmax between them. A tile of rows then passes through all of them while it is in cache.
#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <optional>

#include "schedule/attention.hpp"
#include "schedule/groups.hpp"
#include "schedule/schedule.hpp"

namespace tg::schedule {
namespace {

constexpr std::size_t most_stages = 10;
/// Below this many instructions, a kernel gains nothing from threads.
constexpr double little_work = 1 << 18;
/// A longer sum is split, to keep its rounding error small, and a split needs a kernel of its own.
constexpr std::int64_t longest_reduction = 1 << 20;
/// A deeper contraction is bound by arithmetic, and gains nothing from keeping its result near.
constexpr std::int64_t deepest_first_contraction = 256;
/// Rows that repay the staging of a contraction's other factor.
constexpr std::int64_t rows_for_contraction = 48;
/// Rows that give whole vectors and cache lines, where neighbours in memory are in different rows.
constexpr std::int64_t rows_when_interleaved = 64;

const Axis& axis_of(const Stage& stage, int variable) {
  return *std::ranges::find(stage.axes, variable, &Axis::variable);
}

bool has_windows(const Stage& stage) {
  return std::ranges::any_of(stage.factors, [](const Factor& factor) {
    return std::ranges::any_of(
        factor.dims, [](const Factor::Dim& dim) { return dim.coordinate.terms().size() > 1; });
  });
}

/// Contractions share a kernel only in attention's pattern: first, and after that last.
bool may_follow(const Kernel& kernel, const Stage& stage) {
  const Stage& first = kernel.stages.front();
  if (first.sealed || stage.sealed || kernel.stages.size() == most_stages) return false;
  if (has_windows(first) || has_windows(stage)) return false;
  if (stage.is_contraction() && !first.is_contraction()) return false;
  if (kernel.stages.size() > 1) return !kernel.stages.back().is_contraction();
  return !first.is_contraction() ||
         (!stage.reductions.empty() && volume(first.reduce_axes) <= deepest_first_contraction);
}

/// The axis of `stage` along which it reads what the kernel stores along `row`, if there is one.
std::optional<int> follow_row(const Kernel& kernel, std::size_t row, const Stage& stage,
                              const std::vector<Access>& reads) {
  std::optional<int> found;
  for (std::size_t i = 0; i < kernel.stages.size(); ++i) {
    const Axis& written = axis_of(kernel.stages[i], kernel.rows[i][row]);
    for (const Store& store : kernel.stages[i].stores) {
      const auto dim = std::ranges::find(store.coordinates, written.index());
      for (const Access& read : reads) {
        if (read.array != store.array) continue;
        if (dim == store.coordinates.end()) return std::nullopt;
        const Index& coordinate = read.coordinates[dim - store.coordinates.begin()];
        const auto axis = std::ranges::find(stage.axes, coordinate, &Axis::index);
        if (axis == stage.axes.end() || !axis->spans_as(written) ||
            (found && found != axis->variable)) {
          return std::nullopt;
        }
        found = axis->variable;
      }
    }
  }
  return found;
}

/// The kernel with one more stage, and only the rows that this stage shares.
Kernel extended(const Kernel& kernel, const Stage& stage) {
  Kernel result{.stages = kernel.stages};
  result.stages.push_back(stage);
  result.rows.resize(result.stages.size());
  const std::vector<Access> reads = accesses(stage);
  for (std::size_t row = 0; row < kernel.rows[0].size(); ++row) {
    const std::optional<int> variable = follow_row(kernel, row, stage, reads);
    if (!variable || std::ranges::count(result.rows.back(), *variable) > 0) continue;
    for (std::size_t i = 0; i < kernel.stages.size(); ++i)
      result.rows[i].push_back(kernel.rows[i][row]);
    result.rows.back().push_back(*variable);
  }
  return result;
}

bool has_interleaved_rows(const Stage& stage, const std::vector<int>& rows,
                          const Program& program) {
  const Index address = main_address(stage, program, false);
  constexpr double none = std::numeric_limits<double>::max();
  double across = none;
  double along = none;
  for (const Axis& axis : stage.all_axes()) {
    double& least = std::ranges::count(rows, axis.variable) > 0 ? across : along;
    if (const double step = address.step(axis.variable); step > 0) least = std::min(least, step);
  }
  return along != none && across < along;
}

/// A group's threads see each other's results only in shared memory, so one row of them must fit.
bool suits_a_group(const Kernel& kernel, std::int64_t rows, const Program& program,
                   const tg_target& target) {
  std::int64_t bytes = 0;
  for (const Stage& stage : kernel.stages) {
    // At worst one thread takes a whole row of each stage.
    const auto row = static_cast<std::uint64_t>(volume(stage.all_axes()) / rows);
    if (stage.is_contraction() ||
        (target.max_loop_iterations != 0 && row > target.max_loop_iterations / 2 / most_stages))
      return false;
    if (&stage == &kernel.stages.back()) break;
    for (const Store& store : stage.stores) bytes += program.arrays[store.array].bytes() / rows;
  }
  return bytes * kernel.least_rows <= static_cast<std::int64_t>(target.shared_bytes / 2);
}

/// Whether all rows share a factor that each tile would stage again, at more cost than keeping the
/// rows near saves. Attention's keys are shared too, but far outnumber their features.
bool has_wide_weight(const Stage& stage, const std::vector<int>& rows, std::int64_t row_count) {
  constexpr std::int64_t most_restaged = 1 << 14;
  const std::int64_t columns = volume(stage.axes) / row_count;
  const std::int64_t depth = volume(stage.reduce_axes);
  return columns * depth > most_restaged &&
         std::max(columns, depth) < 8 * std::min(columns, depth) &&
         std::ranges::any_of(
             stage.factors,
             [&](const Factor& factor) {
               return std::ranges::none_of(rows, [&](int row) { return factor.uses(row); });
             });
}

/// Also sets the kernel's `least_rows`.
bool pays(Kernel& kernel, const Program& program, const tg_target& target) {
  std::int64_t rows = 1;
  for (const int variable : kernel.rows[0]) rows *= axis_of(kernel.stages[0], variable).extent;
  double work = 0;
  std::int64_t longest_row = 1;
  bool interleaved = false;
  for (std::size_t i = 0; i < kernel.stages.size(); ++i) {
    const Stage& stage = kernel.stages[i];
    const std::int64_t depth = volume(stage.reduce_axes);
    if (depth > longest_reduction) return false;
    work += static_cast<double>(volume(stage.axes)) *
            static_cast<double>(depth * cost(stage.body()) + cost(stage.epilogue()));
    if (stage.is_contraction()) {
      if (has_wide_weight(stage, kernel.rows[i], rows)) return false;
      const std::int64_t inner =
          kernel.rows[i].empty() ? 1 : axis_of(stage, kernel.rows[i].back()).extent;
      const bool batch =
          !kernel.rows[i].empty() && std::ranges::all_of(stage.factors, [&](const Factor& factor) {
            return std::ranges::any_of(factor.dims, [&](const Factor::Dim& dim) {
              return dim.coordinate.uses(kernel.rows[i].back());
            });
          });
      if (!batch)
        kernel.least_rows = std::max(kernel.least_rows, std::min(inner, rows_for_contraction));
    } else {
      longest_row = std::max(longest_row, volume(stage.axes) / rows * depth);
      interleaved = interleaved || has_interleaved_rows(stage, kernel.rows[i], program);
    }
  }
  if (interleaved) kernel.least_rows = std::min(rows, rows_when_interleaved);
  if (has_groups(target) && !suits_a_group(kernel, rows, program, target)) return false;
  if (work < little_work) return true;
  if (interleaved &&
      longest_row * kernel.least_rows * 4 > static_cast<std::int64_t>(target.cache_bytes[1])) {
    return false;
  }
  const std::int64_t tiles = graph::ceil_div(rows, kernel.least_rows);
  const std::int64_t cores = cores_of(target);
  return 4 * tiles >= 3 * graph::round_up(tiles, cores);
}

Kernel alone(Stage stage, const Program& program) {
  Axes axes = stage.axes;
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  if (!stage.is_contraction()) {
    const Index address = main_address(stage, program, false);
    std::ranges::stable_sort(axes, std::greater(),
                             [&](const Axis& axis) { return address.step(axis.variable); });
  }
  Kernel kernel{.stages = {std::move(stage)}};
  std::vector<int>& rows = kernel.rows.emplace_back();
  for (const Axis& axis : axes) rows.push_back(axis.variable);
  return kernel;
}

}  // namespace

std::vector<Kernel> fuse_rows(std::vector<Stage> stages, const Program& program,
                              const tg_target& target) {
  const Limits limits(target);
  Groups groups(program.arrays.size());
  std::vector<Kernel> kernels;
  // A group of threads cannot hold whole rows of scores, so its attention is a kernel of its own
  // kind. Each of those stages waits for the last.
  std::map<int, int> last_of;
  if (has_groups(target)) {
    for (const std::vector<int>& members : find_attentions(stages, program)) {
      for (const int member : members) last_of[member] = members.back();
    }
  }
  std::map<int, Kernel> attentions;
  for (int position = 0; position < std::ssize(stages); ++position) {
    Stage& stage = stages[position];
    if (const auto last = last_of.find(position); last != last_of.end()) {
      Kernel& kernel = attentions[last->second];
      kernel.stages.push_back(std::move(stage));
      if (position != last->second) continue;
      std::vector<int> needs;
      for (const Stage& member : kernel.stages)
        std::ranges::copy(groups.needs(member), std::back_inserter(needs));
      groups.start(kernel.stages.back(), needs);
      kernels.push_back(std::move(kernel));
      continue;
    }
    const std::vector<int> needs = groups.needs(stage);
    const auto joins = [&](int group) {
      if (!groups.can_join(group, needs) || !may_follow(kernels[group], stage)) return false;
      Kernel kernel = extended(kernels[group], stage);
      std::vector<const Stage*> members;
      members.reserve(kernel.stages.size());
      for (const Stage& member : kernel.stages) members.push_back(&member);
      if (!limits.admit(members) || !pays(kernel, program, target)) return false;
      kernels[group] = std::move(kernel);
      groups.join(group, stage, needs);
      return true;
    };
    if (std::ranges::any_of(needs, joins)) continue;
    groups.start(stage, needs);
    kernels.push_back(alone(std::move(stage), program));
  }
  std::vector<Kernel> ordered;
  for (const int group : groups.in_order()) ordered.push_back(std::move(kernels[group]));
  return ordered;
}

}  // namespace tg::schedule
