#include "vision/boxes.hpp"

#include <algorithm>

namespace tg::models {
namespace {

double area_of(const Detection& box) { return (box.right - box.left) * (box.bottom - box.top); }

double intersection_over_union(const Detection& a, const Detection& b) {
  const double shared = std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0) *
                        std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0);
  return shared / (area_of(a) + area_of(b) - shared);
}

}  // namespace

std::vector<Detection> suppress_overlaps(std::vector<Detection> candidates, double iou,
                                         std::int64_t most) {
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& box : candidates) {
    if (std::ssize(kept) >= most) break;
    const auto hides = [&](const Detection& better) {
      return better.id == box.id && intersection_over_union(better, box) > iou;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(box);
  }
  return kept;
}

}  // namespace tg::models
