// Fuses stages that have the same axes: epilogues and siblings.
#include <algorithm>
#include <array>
#include <optional>

#include "schedule/groups.hpp"
#include "schedule/schedule.hpp"

namespace tg::schedule {
namespace {

/// How many of an array's latest readers a stage tries as its sibling.
constexpr std::size_t siblings_tried = 4;

const Store* store_of(const Stage& stage, int array) {
  const auto found = std::ranges::find(stage.stores, array, &Store::array);
  return found == stage.stores.end() ? nullptr : &*found;
}

/// The values of `axes` at which `read` equals `written`, if `read` counts through them densely.
std::optional<Substitution> invert(const Index& read, Axes axes, const Index& written) {
  std::ranges::sort(axes, {}, [&](const Axis& axis) { return read.factor_of(axis.variable); });
  Substitution inverse;
  Index dense;
  std::int64_t stride = 1;
  for (const Axis& axis : axes) {
    dense = dense + axis.index() * stride;
    inverse[axis.variable] = written / stride % axis.extent;
    stride *= axis.extent;
  }
  if (dense != read) return std::nullopt;
  return inverse;
}

/// Whether each symbolic axis of either stage stands for an equal axis of the other.
bool limits_agree(const Axes& from, const Axes& to, const Substitution& mapping) {
  const auto is_limited = [](const Axis& axis) { return !axis.limits.empty(); };
  for (const Axis& axis : from) {
    const auto is_image = [&](const Axis& other) {
      return other.spans_as(axis) && other.index() == mapping.at(axis.variable);
    };
    if (is_limited(axis) && std::ranges::none_of(to, is_image)) return false;
  }
  return std::ranges::count_if(from, is_limited) == std::ranges::count_if(to, is_limited);
}

void append(Stage& to, const Stage& from) {
  to.reductions.insert(to.reductions.end(), from.reductions.begin(), from.reductions.end());
  to.lookups.insert(to.lookups.end(), from.lookups.begin(), from.lookups.end());
  to.stores.insert(to.stores.end(), from.stores.begin(), from.stores.end());
}

class Merger {
 public:
  Merger(const Program& program, const Limits& limits)
      : program_(program),
        limits_(limits),
        groups_(program.arrays.size()),
        readers_(program.arrays.size()) {}

  void add(Stage stage) {
    const std::vector<int> needs = groups_.needs(stage);
    const std::vector<int> reads = arrays_read(stage);
    int group = stage.sealed ? -1 : join(stage, needs, reads);
    if (group < 0) {
      group = groups_.start(stage, needs);
      stages_.push_back(std::move(stage));
    }
    for (const int array : reads) {
      if (groups_.writer(array) != group) readers_[array].push_back(group);
    }
  }

  /// Without the stores that only an epilogue read.
  std::vector<Stage> finish() {
    std::vector<Stage> ordered;
    for (const int group : groups_.in_order()) {
      Stage& stage = stages_[group];
      std::erase_if(stage.stores, [&](const Store& store) {
        return !stage.sealed && !program_.arrays[store.array].root && readers_[store.array].empty();
      });
      if (!stage.stores.empty()) ordered.push_back(std::move(stage));
    }
    return ordered;
  }

 private:
  /// Returns the group that took the stage, or -1.
  int join(const Stage& stage, const std::vector<int>& needs, const std::vector<int>& reads) {
    const auto takes = [&](int group, const auto& adapt) {
      Stage& host = stages_[group];
      if (host.sealed || !groups_.can_join(group, needs)) return false;
      const std::optional<Stage> guest = (this->*adapt)(host, stage);
      if (!guest || !limits_.admit(std::array<const Stage*, 2>{&host, &*guest})) return false;
      append(host, *guest);
      groups_.join(group, stage, needs);
      return true;
    };
    for (const int group : needs) {
      if (takes(group, &Merger::as_epilogue)) return group;
    }
    for (const int array : reads) {
      const std::vector<int>& readers = readers_[array];
      for (std::size_t i = 0; i < std::min(readers.size(), siblings_tried); ++i) {
        const int group = readers[readers.size() - 1 - i];
        if (std::ranges::count(needs, group) == 0 && takes(group, &Merger::as_sibling))
          return group;
      }
    }
    return -1;
  }

  Index address(int array, const std::vector<Index>& coordinates) const {
    return program_.arrays[array].address(coordinates);
  }

  /// The map in the host's axes, if at each point it reads only what the host stores there.
  std::optional<Stage> as_epilogue(const Stage& host, const Stage& map) const {
    if (!map.is_map() || volume(map.axes) != volume(host.axes)) return std::nullopt;
    std::optional<Substitution> mapping;
    for (const Access& access : accesses(map)) {
      const Store* store = store_of(host, access.array);
      if (store == nullptr) continue;
      const Index read = address(access.array, access.coordinates);
      const Index written = address(store->array, store->coordinates);
      if (!mapping) mapping = invert(read, map.axes, written);
      if (!mapping || read.substituted(*mapping) != written) return std::nullopt;
    }
    if (!mapping || !limits_agree(map.axes, host.axes, *mapping)) return std::nullopt;

    Stage guest = map;
    guest.substitute(*mapping);
    Rewriter forward([&](Expr expr) {
      const Store* store = expr.kind == Expr::Kind::Load ? store_of(host, expr.id) : nullptr;
      return store != nullptr ? store->value : make(std::move(expr));
    });
    guest.rewrite(forward);
    if (host.is_contraction() && !host.axes.empty()) {
      // Its tiles need not line up with a division, which would then be made for every lane.
      for (const Access& access : accesses(guest)) {
        const Index place = address(access.array, access.coordinates);
        if (!place.is_linear_in(host.axes.back().variable)) return std::nullopt;
      }
    }
    return guest;
  }

  /// The stage in the host's axes, if both then sweep one array in the same way.
  std::optional<Stage> as_sibling(const Stage& host, const Stage& stage) const {
    const Axes from = stage.all_axes();
    const Axes to = host.all_axes();
    if (host.is_contraction() || stage.is_contraction() || host.axes.size() != stage.axes.size() ||
        !std::ranges::equal(from, to, &Axis::spans_as)) {
      return std::nullopt;
    }
    Substitution mapping;
    for (std::size_t i = 0; i < from.size(); ++i) mapping[from[i].variable] = to[i].index();
    Stage guest = stage;
    guest.substitute(mapping);

    const std::vector<Access> hosts = accesses(host);
    const auto is_shared = [&](const Access& access) {
      const Index place = address(access.array, access.coordinates);
      return std::ranges::all_of(to, [&](const Axis& axis) { return place.uses(axis.variable); }) &&
             std::ranges::any_of(hosts, [&](const Access& other) {
               return other.array == access.array && other.coordinates == access.coordinates;
             });
    };
    if (std::ranges::none_of(accesses(guest), is_shared)) return std::nullopt;
    Rewriter renumber([&](Expr expr) {
      if (expr.kind == Expr::Kind::Result) expr.id += static_cast<int>(host.reductions.size());
      return make(std::move(expr));
    });
    guest.rewrite(renumber);
    return guest;
  }

  const Program& program_;
  const Limits& limits_;
  Groups groups_;
  std::vector<Stage> stages_;
  /// The other groups that read each array.
  std::vector<std::vector<int>> readers_;
};

}  // namespace

std::vector<Stage> merge_stages(std::vector<Stage> stages, const Program& program,
                                const Limits& limits) {
  Merger merger(program, limits);
  for (Stage& stage : stages) merger.add(std::move(stage));
  return merger.finish();
}

}  // namespace tg::schedule
