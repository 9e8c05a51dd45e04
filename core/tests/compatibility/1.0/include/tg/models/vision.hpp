// Models of images. Each is a handle: its copies share the weights, and threads may use it.
// An image is [C, H, W], as tg::vision::read_image gives it, or of floats from 0 to 1.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tg/models/text.hpp"

namespace tg::models {

/// The lines of a UTF-8 file, one for each class.
TG_MODELS_API std::vector<std::string> read_labels(const std::string& path);

/// What is empty or unset comes from the model's files, and else is what is usual for ImageNet.
struct ImageClassifierOptions {
  /// An ONNX file within the model. By default that is model.onnx or onnx/model.onnx.
  std::string file;
  std::vector<std::string> labels;
  /// Of pixels from 0 to 1: one number, or one for each channel.
  std::vector<double> mean, std;
  /// How much of the image's shorter side the model sees.
  std::optional<double> crop_fraction;
  /// A model of 1,000 unnamed classes gets ImageNet's names from the config.json of this one, if
  /// that can be had. Empty asks for none.
  std::string imagenet_labels_from = "microsoft/resnet-50";
};

/// One of timm's ResNets, or any classifier as ONNX.
class TG_MODELS_API ImageClassifier {
 public:
  /// `name` may also be the path of an ONNX file.
  static ImageClassifier from_pretrained(const std::string& name, const LoadOptions& options = {},
                                         const ImageClassifierOptions& own = {});

  const std::vector<std::string>& id2label() const;
  /// float32 [3, H, W]: resized, cropped and normalised for the model, and on its device.
  Tensor preprocess(const Tensor& image) const;
  /// float32 [images, labels] for a stack of those. An ONNX model may give probabilities instead.
  Tensor logits(const Tensor& batch) const;
  /// The likeliest labels, from the first down.
  std::vector<Prediction> operator()(const Tensor& image, std::int64_t count = 5) const;

 private:
  struct State;
  explicit ImageClassifier(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

struct Detection {
  /// In the image's pixels, from its top left corner.
  double left = 0, top = 0, right = 0, bottom = 0;
  double score = 0;
  std::int64_t id = 0;
  std::string label;
};

struct DetectOptions {
  /// A box needs a score above this.
  double confidence = 0.25;
  /// Of two boxes of a class whose intersection over union is above this, the worse is dropped.
  double iou = 0.7;
  std::int64_t max_detections = 300;
};

struct ObjectDetectorOptions {
  /// An ONNX file within the model. By default that is model.onnx or onnx/model.onnx.
  std::string file;
  /// If empty, they come from the model's files.
  std::vector<std::string> labels;
};

/// YOLOv8, as ultralytics exports it to ONNX.
class TG_MODELS_API ObjectDetector {
 public:
  /// `name` may also be the path of an ONNX file.
  static ObjectDetector from_pretrained(const std::string& name, const LoadOptions& options = {},
                                        const ObjectDetectorOptions& own = {});

  const std::vector<std::string>& id2label() const;
  /// From the best score down.
  std::vector<Detection> operator()(const Tensor& image, const DetectOptions& options = {}) const;

 private:
  struct State;
  explicit ObjectDetector(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// A uint8 RGB copy of the image, with each box outlined in the colour of its class.
TG_MODELS_API Tensor draw_boxes(const Tensor& image, const std::vector<Detection>& detections);

}  // namespace tg::models
