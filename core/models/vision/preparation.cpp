#include "vision/preparation.hpp"

#include <algorithm>
#include <cmath>

#include "hub/fail.hpp"

namespace tg::models {
namespace {

/// transformers gives a size as a number or as an object.
Size size_under(const Config& config, const std::string& key) {
  if (!config.is_object(key)) return {config.count(key), config.count(key)};
  const Config size = config[key];
  if (size.has("shortest_edge")) return size_under(size, "shortest_edge");
  return {size.count("height"), size.count("width")};
}

}  // namespace

Preparation::Preparation(const ImageNetwork& network, const ImageClassifierOptions& options)
    : device_(network.device),
      cropped_(network.size.value_or(Size{224, 224})),
      keeps_bytes_(network.takes_bytes) {
  crop_by(0.875);
  if (network.config.has("pretrained_cfg")) {
    read_timm(network.config["pretrained_cfg"]);
  } else if (network.preprocessor.has("size")) {
    read_transformers(network.preprocessor);
  } else if (network.metadata("task") == "classify") {  // An export of ultralytics.
    crop_by(1);
    mean_ = {0};
    std_ = {1};
  }
  if (options.crop_fraction) crop_by(*options.crop_fraction);
  if (!options.mean.empty()) mean_ = options.mean;
  if (!options.std.empty()) std_ = options.std;
  checked_size(cropped_, network.name);
  if (resized_.height < cropped_.height || resized_.width < cropped_.width)
    network.preprocessor.refuse("crop_size");
}

void Preparation::crop_by(double fraction) {
  if (std::isnan(fraction) || fraction < 0.1 || fraction > 1)
    fail("the fraction to crop is {}, and must be from 0.1 to 1", fraction);
  resized_ = {static_cast<std::int64_t>(static_cast<double>(cropped_.height) / fraction),
              static_cast<std::int64_t>(static_cast<double>(cropped_.width) / fraction)};
}

void Preparation::read_timm(const Config& config) {
  const auto shape = config.get<std::vector<std::int64_t>>("input_size");
  if (shape.size() != 3 || shape[0] != 3) config.refuse("input_size");
  cropped_ = checked_size({shape[1], shape[2]}, config.origin());
  crop_by(config.get("crop_pct", 0.875));
  squashes_ = config.text("crop_mode") == "squash";
  if (!squashes_ && config.text("crop_mode", "center") != "center") config.refuse("crop_mode");
  const std::string interpolation = config.text("interpolation", "bicubic");
  if (interpolation != "bicubic" && interpolation != "bilinear") config.refuse("interpolation");
  if (interpolation == "bicubic") mode_ = vision::InterpolationMode::BICUBIC;
  mean_ = config.get("mean", mean_);
  std_ = config.get("std", std_);
}

void Preparation::read_transformers(const Config& config) {
  using enum vision::InterpolationMode;
  resized_ = cropped_ = size_under(config, "size");
  const bool crops = config.get("do_center_crop", false);
  if (crops) cropped_ = size_under(config, "crop_size");
  squashes_ = config.is_object("size") ? config["size"].has("height") : !crops;
  // ConvNeXt's processor, which ResNets use too, squashes only large images.
  if (config.has("crop_pct") && !crops) {
    squashes_ = cropped_.height >= 384;
    if (!squashes_) crop_by(config.get<double>("crop_pct"));
  }
  rounds_margin_down_ = true;
  const auto filter = config.get<std::int64_t>("resample", 2);
  if (filter != 0 && filter != 2 && filter != 3) config.refuse("resample");
  mode_ = filter == 0 ? NEAREST : filter == 2 ? BILINEAR : BICUBIC;
  if (config.get("rescale_offset", false)) config.refuse("rescale_offset");
  if (!config.get("do_rescale", true)) config.refuse("do_rescale");
  if (std::abs(config.get("rescale_factor", 1.0 / 255) * 255 - 1) > 1e-6)
    config.refuse("rescale_factor");
  const bool normalizes = config.get("do_normalize", true);
  mean_ = normalizes ? config.get("image_mean", mean_) : std::vector{0.0};
  std_ = normalizes ? config.get("image_std", std_) : std::vector{1.0};
  // EfficientNet's divides twice.
  if (config.get("include_top", false)) {
    for (double& deviation : std_) deviation *= deviation;
  }
}

Tensor Preparation::operator()(const Tensor& image) const {
  const Pixels pixels(image);
  const auto [height, width] = pixels.size;
  Size whole = resized_;
  if (!squashes_) {
    whole = {std::max(resized_.height, resized_.width * height / width),
             std::max(resized_.width, resized_.height * width / height)};
  }
  // torchvision rounds a half to even.
  const auto half = [&](std::int64_t margin) {
    return margin / 2 + (margin % 4 == 3 && !rounds_margin_down_ ? 1 : 0);
  };
  const Size before{half(whole.height - cropped_.height), half(whole.width - cropped_.width)};
  const Tensor bytes = resized_part(pixels, whole, mode_, before, cropped_).to_tensor(device_);
  return keeps_bytes_ ? bytes.to(kFloat32)
                      : vision::normalize(vision::convert_image_dtype(bytes), mean_, std_);
}

}  // namespace tg::models
