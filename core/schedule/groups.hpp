#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "schedule/stage.hpp"

namespace tg::schedule {

/// Puts stages, which come in a valid order, into groups, and keeps the groups in a valid order.
/// Its test for cycles takes constant time, at the price of refusing some joins that are safe.
class Groups {
 public:
  explicit Groups(std::size_t array_count) : writer_(array_count, -1) {}

  /// The group that stores the array, or -1.
  int writer(int array) const { return writer_[array]; }

  /// The groups that store what the stage reads, the latest first.
  std::vector<int> needs(const Stage& stage) const {
    std::vector<int> found;
    for (const int array : arrays_read(stage)) {
      const int group = writer_[array];
      if (group >= 0 && std::ranges::count(found, group) == 0) found.push_back(group);
    }
    std::ranges::sort(found, std::greater(), [&](int group) { return groups_[group].place; });
    return found;
  }

  /// The group must come after all else that the stage needs, or be free to move there.
  bool can_join(int group, const std::vector<int>& needs) const {
    return is_after(group, needs) || !groups_[group].is_needed;
  }

  void join(int group, const Stage& stage, const std::vector<int>& needs) {
    if (!is_after(group, needs)) groups_[group].place = places_++;
    for (const int needed : needs) {
      if (needed != group) groups_[needed].is_needed = true;
    }
    for (const Store& store : stage.stores) writer_[store.array] = group;
  }

  /// Returns the new group. Groups are numbered from 0.
  int start(const Stage& stage, const std::vector<int>& needs) {
    groups_.push_back({places_++});
    const int group = static_cast<int>(groups_.size()) - 1;
    join(group, stage, needs);
    return group;
  }

  std::vector<int> in_order() const {
    std::vector<int> order(groups_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int group) { return groups_[group].place; });
    return order;
  }

 private:
  struct Group {
    int place = 0;
    bool is_needed = false;
  };

  bool is_after(int group, const std::vector<int>& needs) const {
    return needs.empty() || groups_[needs.front()].place <= groups_[group].place;
  }

  std::vector<int> writer_;
  std::vector<Group> groups_;
  int places_ = 0;
};

}  // namespace tg::schedule
