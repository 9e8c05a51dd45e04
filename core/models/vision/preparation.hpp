#pragma once

#include "tg/models/vision.hpp"
#include "vision/image_network.hpp"

namespace tg::models {

/// How an image becomes a classifier's input. It starts as is usual for ImageNet.
class Preparation {
 public:
  Preparation(const ImageNetwork& network, const ImageClassifierOptions& options);

  Tensor operator()(const Tensor& image) const;

 private:
  void read_timm(const Config& config);
  void read_transformers(const Config& config);
  void crop_by(double fraction);

  Device device_;
  /// The image is resized to cover the first, or squashed to it; the second is its middle.
  Size resized_, cropped_;
  bool squashes_ = false, rounds_margin_down_ = false, keeps_bytes_;
  vision::InterpolationMode mode_ = vision::InterpolationMode::BILINEAR;
  std::vector<double> mean_{0.485, 0.456, 0.406}, std_{0.229, 0.224, 0.225};
};

}  // namespace tg::models
