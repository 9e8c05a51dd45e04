// A network that takes one image, with what its files say about it.
#pragma once

#include <functional>
#include <map>

#include "checkpoint/weights.hpp"
#include "vision/pixels.hpp"

namespace tg::models {

struct ImageNetwork {
  /// Empty if there is no such entry.
  std::string metadata(const std::string& key) const {
    return entries.contains(key) ? entries.at(key) : "";
  }

  std::string name;
  Device device;
  /// From float32 [images, 3, H, W] to float32.
  std::function<Tensor(const Tensor&)> run;
  /// The shape of its result for one image, with 0 for a size that varies. It may be unknown.
  std::vector<std::int64_t> result_shape;
  /// Unset if it takes any.
  std::optional<Size> size;
  /// Whether it takes pixels from 0 to 255, and normalises them itself.
  bool takes_bytes = false;
  /// config.json and preprocessor_config.json, which may be empty, and an ONNX file's metadata.
  Config config, preprocessor;
  std::map<std::string, std::string> entries;
};

/// `name` is an ONNX file, or a model that has `file`, or one with a ResNet or a usual ONNX file.
ImageNetwork load_image_network(const std::string& name, const std::string& file,
                                const LoadOptions& options);

/// Throws unless each side is from 1 to 4,096.
Size checked_size(Size size, const std::string& origin);

}  // namespace tg::models
