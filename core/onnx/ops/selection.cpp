// Operators whose result's size depends on data, so that they read it on the host.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/operator.hpp"
#include "tg/image.hpp"

namespace tg::onnx {
namespace {

Tensor compress(const Call& c) {
  const Tensor x = c.has("axis") ? c[0] : c[0].flatten();
  return x.index_select(c.axis(0, x.dim()), c.with_rank(1, 1, 1).nonzero().flatten());
}

/// The positions of `count` things in a stable order.
template <typename Less>
Ints order_by(std::int64_t count, const Less& is_less) {
  Ints order = axes_from(0, count);
  std::stable_sort(order.begin(), order.end(), is_less);
  return order;
}

Outputs unique_rule(const Call& c) {
  const Tensor x = c.has("axis") ? c[0] : c[0].flatten();
  const std::int64_t axis = c.axis(0, x.dim()), count = x.size(axis);
  const std::vector<Scalar> numbers = read_known(x.movedim(axis, 0)).numbers;
  const std::size_t width = count == 0 ? 0 : numbers.size() / count;
  const auto is_below = [](const Scalar& a, const Scalar& b) {
    if (a.type() == kUInt64) return a.to<std::uint64_t>() < b.to<std::uint64_t>();
    if (a.type() != kFloat64) return a.integer() < b.integer();
    return std::isnan(b.to<double>()) ? !std::isnan(a.to<double>())
                                      : a.to<double>() < b.to<double>();
  };
  const auto is_before = [&](std::int64_t a, std::int64_t b) {
    const auto slice = [&](std::int64_t i) { return std::span(numbers).subspan(i * width, width); };
    return std::ranges::lexicographical_compare(slice(a), slice(b), is_below);
  };
  std::vector<Ints> groups;
  for (const std::int64_t i : order_by(count, is_before)) {
    if (groups.empty() || is_before(groups.back()[0], i)) groups.emplace_back();
    groups.back().push_back(i);
  }
  if (!c.flag("sorted", true)) std::ranges::sort(groups);
  Ints firsts, inverse(count), counts;
  for (const Ints& group : groups) {
    for (const std::int64_t i : group) inverse[i] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const auto uploaded = [&](const Ints& list) { return tensor(list, c.options(kInt64)); };
  return {x.index_select(axis, uploaded(firsts)), uploaded(firsts), uploaded(inverse),
          uploaded(counts)};
}

struct Box {
  Box(const float* given, bool is_centred) {
    for (const int i : {0, 1}) {
      const float a = given[i], b = given[i + 2];
      low[i] = is_centred ? a - b / 2 : std::min(a, b);
      high[i] = is_centred ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  /// Intersection over union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (const int i : {0, 1}) {
      shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{}, high{};
};

Tensor non_max_suppression(const Call& c) {
  const Ints shape = c.with_rank(1, 3, 3).sizes();
  if (c[0].sizes() != Ints{shape[0], shape[2], 4}) refuse("its boxes do not match its scores");
  const std::vector<float> boxes = c[0].to_vector<float>(), scores = c[1].to_vector<float>();
  const std::int64_t most = c.has(2) ? c.whole_number(2) : 0;
  const float limit = c.has(3) ? c.number(3).to<float>() : 0;
  const float least = c.has(4) ? c.number(4).to<float>() : -HUGE_VALF;
  const bool is_centred = c.flag("center_point_box");
  Ints selected;
  for (std::int64_t row = 0; row * shape[2] < std::ssize(scores); ++row) {
    const std::int64_t image = row / shape[1];
    const auto score = [&](std::int64_t i) { return scores[row * shape[2] + i]; };
    Ints candidates = axes_from(0, shape[2]);
    std::erase_if(candidates,
                  [&](std::int64_t i) { return std::isnan(score(i)) || score(i) <= least; });
    std::ranges::stable_sort(candidates, std::greater(), score);
    std::vector<Box> kept;
    for (const std::int64_t i : candidates) {
      if (std::ssize(kept) >= most) break;
      const Box box(&boxes[4 * (image * shape[2] + i)], is_centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > limit; }))
        continue;
      kept.push_back(box);
      selected.insert(selected.end(), {image, row % shape[1], i});
    }
  }
  return from_bytes(std::as_bytes(std::span(selected)), {std::ssize(selected) / 3, 3},
                    c.options(kInt64));
}

Tensor decode_rule(const Call& c) {
  const std::vector<std::byte> bytes = c[0].to_bytes();
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!text.starts_with("\xff\xd8") && !text.starts_with("\x89PNG")) {
    throw Unsupported({"images other than JPEG and PNG"});
  }
  using vision::ImageReadMode;
  const std::string format = c.choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const ImageReadMode mode = format == "Grayscale" ? ImageReadMode::GRAY : ImageReadMode::RGB;
  Tensor image = vision::decode_image(bytes, mode, false, c.machine.device);
  if (image.dtype() == kUInt16) image = (image >> 8).to(kUInt8);
  return (format == "BGR" ? image.flip(0) : image).movedim(0, 2);
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress},
      {"ImageDecoder", decode_rule},
      {"NonMaxSuppression", non_max_suppression},
      {"NonZero", [](const Call& c) { return c[0].nonzero().t(); }},
      {"Unique", unique_rule},
  };
}

}  // namespace tg::onnx
