#include "tasks.hpp"

#include <algorithm>

#include "source.hpp"

namespace tg::ascend {
namespace {

/// Elements that repay starting one more core.
constexpr std::int64_t least_core_work = 512;

/// Whether the store's index is known, and rises from each task to the next.
bool rises(const Outline& outline, Id store) {
  const Id index = outline[store].args[1];
  std::int64_t span = 1;
  for (auto axis = outline.kept.rbegin(); axis != outline.kept.rend(); ++axis) {
    const std::int64_t stride = outline.stride(index, *axis).value_or(0);
    if (stride < span) return false;
    span += stride * (outline.extent(*axis) - 1);
  }
  return outline.origin(index).has_value();
}

/// The line of the first or the last element that a task stores.
std::int64_t line_of(const Outline& outline, const Tasks& tasks, Id store, std::int64_t task,
                     bool is_last) {
  const Id index = outline[store].args[1];
  std::int64_t element = *outline.origin(index);
  for (auto axis = outline.kept.rbegin(); axis != outline.kept.rend(); ++axis) {
    const std::int64_t extent = outline.extent(*axis);
    const std::int64_t step = *axis == tasks.lane ? tasks.chunk : 1;
    const std::int64_t first = task % ceil_div(extent, step) * step;
    element +=
        *outline.stride(index, *axis) * (is_last ? std::min(first + step, extent) - 1 : first);
    task /= ceil_div(extent, step);
  }
  return element * sdk::byte_size(outline[outline[store].args[0]].dtype) / line_bytes;
}

bool keeps_lines_apart(const Outline& outline, const Tasks& tasks) {
  for (std::int64_t first = tasks.share; first < tasks.count; first += tasks.share) {
    for (const Id store : outline.stores) {
      if (line_of(outline, tasks, store, first - 1, true) ==
          line_of(outline, tasks, store, first, false))
        return false;
    }
  }
  return true;
}

}  // namespace

Id lane_axis(const Outline& outline) {
  const bool is_consecutive =
      !outline.kept.empty() && std::ranges::all_of(outline.stores, [&](Id store) {
        return outline.stride(outline[store].args[1], outline.kept.back()) == 1;
      });
  return is_consecutive ? outline.kept.back() : absent;
}

Tasks share_tasks(const Outline& outline, std::int64_t chunk, int cores) {
  Tasks tasks{lane_axis(outline), chunk};
  const std::int64_t lanes = outline.extent(tasks.lane);
  tasks.count = outline.volume(outline.kept) / lanes * ceil_div(lanes, chunk);
  if (std::ranges::all_of(outline.stores, [&](Id store) { return rises(outline, store); })) {
    const std::int64_t work = std::min(chunk, lanes) * outline.volume(outline.folded);
    const std::int64_t least =
        std::max(ceil_div(tasks.count, cores), ceil_div(least_core_work, work));
    // Whole rows end on a line every 64 at the latest, if they start on one.
    for (const std::int64_t unit : {std::int64_t{1}, ceil_div(lanes, chunk)}) {
      for (std::int64_t extra = 0; extra < line_bytes; ++extra) {
        tasks.share = round_up(least, unit) + extra * unit;
        if (keeps_lines_apart(outline, tasks)) return tasks;
      }
    }
  }
  tasks.share = tasks.count;
  return tasks;
}

}  // namespace tg::ascend
