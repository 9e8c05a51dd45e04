// YOLOv8's result is [1, 4 + classes, places]: a box's middle and size, and each class's score.
#include <algorithm>
#include <sstream>

#include "hub/fail.hpp"
#include "vision/boxes.hpp"
#include "vision/labels.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t most_yolo_classes = 1 << 16;

/// An export that takes any size notes the one that it is meant for, as "[640, 640]".
Size frame_of(const ImageNetwork& network) {
  if (network.size) return *network.size;
  Size size{640, 640};
  char mark = 0;
  std::istringstream text(network.metadata("imgsz"));
  text.imbue(std::locale::classic());  // The host's may take the comma for part of a number.
  text >> mark >> size.height >> mark >> size.width;
  return checked_size(size, network.name);
}

}  // namespace

struct ObjectDetector::State {
  State(const std::string& name, const LoadOptions& options, const ObjectDetectorOptions& own)
      : network(load_image_network(name, own.file, options)), frame(frame_of(network)) {
    if (const std::string task = network.metadata("task"); !task.empty() && task != "detect")
      fail("'{}' is made to {:.40}, not to detect", name, task);
    std::vector<std::int64_t> shape = network.result_shape;
    if (shape.size() != 3 || shape[1] == 0) shape = run(Pixels(frame, 0)).sizes();
    // Other versions, and exports that suppress overlaps themselves, have a row for each box.
    if (shape.size() != 3 || shape[1] <= 4 || shape[1] > most_yolo_classes ||
        (shape[2] != 0 && shape[2] < shape[1]))
      fail("'{}' does not give [1, 4 + classes, places], as YOLOv8 does without nms=True", name);
    labels = find_labels(own.labels, network, shape[1] - 4);
    if (labels.empty()) labels = Config().labels(shape[1] - 4);
  }

  Tensor run(const Pixels& pixels) const {
    const Tensor bytes = pixels.to_tensor(network.device).unsqueeze(0);
    return network.run(network.takes_bytes ? bytes : vision::convert_image_dtype(bytes));
  }

  ImageNetwork network;
  Size frame;
  std::vector<std::string> labels;
};

ObjectDetector ObjectDetector::from_pretrained(const std::string& name, const LoadOptions& options,
                                               const ObjectDetectorOptions& own) {
  return ObjectDetector(std::make_shared<const State>(name, options, own));
}

const std::vector<std::string>& ObjectDetector::id2label() const { return state_->labels; }

std::vector<Detection> ObjectDetector::operator()(const Tensor& image,
                                                  const DetectOptions& options) const {
  const auto is_fraction = [](double value) { return value >= 0 && value <= 1; };
  if (!is_fraction(options.confidence) || !is_fraction(options.iou) || options.max_detections < 0)
    fail("confidence and iou must be from 0 to 1, and max_detections at least 0");
  const Pixels pixels(image);
  const Letterbox framed(pixels, state_->frame);
  const std::vector<float> all = state_->run(framed.pixels).to_vector<float>();
  const std::int64_t classes = std::ssize(id2label()), places = std::ssize(all) / (4 + classes);
  std::vector<Detection> boxes;
  for (std::int64_t place = 0; place < places; ++place) {
    const auto at = [&](std::int64_t row) { return double{all[row * places + place]}; };
    std::int64_t id = 0;
    for (std::int64_t other = 1; other < classes; ++other) {
      if (at(4 + other) > at(4 + id)) id = other;
    }
    if (at(4 + id) > options.confidence) {
      boxes.push_back({at(0) - at(2) / 2, at(1) - at(3) / 2, at(0) + at(2) / 2, at(1) + at(3) / 2,
                       at(4 + id), id, id2label()[id]});
    }
  }
  boxes = suppress_overlaps(std::move(boxes), options.iou, options.max_detections);
  const auto unframe = [&](double& place, std::int64_t Size::* side) {
    place = std::clamp((place - static_cast<double>(framed.before.*side)) / framed.gain, 0.0,
                       static_cast<double>(pixels.size.*side));
  };
  for (Detection& box : boxes) {
    for (double* x : {&box.left, &box.right}) unframe(*x, &Size::width);
    for (double* y : {&box.top, &box.bottom}) unframe(*y, &Size::height);
  }
  return boxes;
}

}  // namespace tg::models
