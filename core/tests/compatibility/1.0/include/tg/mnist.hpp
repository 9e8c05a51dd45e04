#pragma once

#include <string>

#include "tg/tensor.hpp"

namespace tg::data {

/// Images are uint8 [N, 1, height, width], and labels are int64 [N].
struct Mnist {
  Tensor train_images, train_labels, test_images, test_labels;
};

/// Reads a folder's four idx files, gzipped or not, onto `device` or the default one.
TG_API Mnist load_mnist(const std::string& folder, std::optional<Device> device = {});

}  // namespace tg::data
