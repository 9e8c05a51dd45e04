#pragma once

#include "tg/models/vision.hpp"

namespace tg::models {

/// From the best down, those that no better one of their class overlaps by more than `iou`.
std::vector<Detection> suppress_overlaps(std::vector<Detection> candidates, double iou,
                                         std::int64_t most);

}  // namespace tg::models
