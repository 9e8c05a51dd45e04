#include <algorithm>
#include <cmath>
#include <numbers>

#include "tg/models/vision.hpp"
#include "vision/pixels.hpp"

namespace tg::models {
namespace {

/// A bright one. Steps of the golden ratio round the hues keep neighbouring classes apart.
std::uint8_t class_colour(std::int64_t id, int channel) {
  const double hue = static_cast<double>(id) * std::numbers::phi - channel / 3.0;
  return std::lround(255 * std::clamp(0.5 + std::cos(2 * std::numbers::pi * hue), 0.0, 1.0));
}

std::int64_t pixel_at(double place, std::int64_t side) {
  return std::llround(std::fmin(std::fmax(place, 0), static_cast<double>(side)));
}

}  // namespace

Tensor draw_boxes(const Tensor& image, const std::vector<Detection>& detections) {
  Pixels pixels(image);
  const auto [height, width] = pixels.size;
  const std::int64_t line = 1 + (height + width) / 600;
  // The best come first, and end up on top.
  for (auto box = detections.rbegin(); box != detections.rend(); ++box) {
    const std::int64_t left = pixel_at(box->left, width), right = pixel_at(box->right, width);
    const std::int64_t top = pixel_at(box->top, height), bottom = pixel_at(box->bottom, height);
    for (int channel = 0; channel < 3 && left < right; ++channel) {
      const std::uint8_t colour = class_colour(box->id, channel);
      for (std::int64_t y = top; y < bottom; ++y) {
        const bool is_edge = y < top + line || y >= bottom - line;
        const std::int64_t run = is_edge ? right - left : std::min(line, right - left);
        std::fill_n(pixels.row(channel, y) + left, run, colour);
        std::fill_n(pixels.row(channel, y) + right - run, run, colour);
      }
    }
  }
  return pixels.to_tensor(image.device());
}

}  // namespace tg::models
