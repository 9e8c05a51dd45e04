#pragma once

#include "vision/image_network.hpp"

namespace tg::models {

/// The names of `count` classes: those given, or else those in the model's files. Else none.
std::vector<std::string> find_labels(const std::vector<std::string>& given,
                                     const ImageNetwork& network, std::int64_t count);

}  // namespace tg::models
