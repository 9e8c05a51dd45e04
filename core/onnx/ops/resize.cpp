// Resize and Upsample, an axis at a time, by tables of positions and weights made on the host.

#include <algorithm>
#include <cmath>

#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

/// Of one axis's table.
constexpr double most_taps = 1 << 24;

struct ResizedAxis {
  std::int64_t axis;
  SymInt from, to;
  double scale;
  /// The region of interest, as fractions of the axis.
  double start = 0, end = 1;
};

class Resizer {
 public:
  explicit Resizer(const Call& c)
      : c_(c),
        is_old_(c.node.opset < 11),
        mode_(c.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        mapping_(is_old_ ? "asymmetric"
                         : c.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                     "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                     "tf_crop_and_resize"})),
        rounding_(is_old_ ? "floor"
                          : c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil",
                                                      "floor", "ceil"})) {}

  Tensor run() const {
    const Tensor x = c_[0];
    Tensor y = mode_ == "nearest" ? x : widened(x), is_outside;
    for (const ResizedAxis& a : resized_axes(x)) {
      if (a.scale == 1 && a.start == 0 && a.end == 1 && mapping_ != "tf_half_pixel_for_nn")
        continue;
      if (only_repeats(a)) {
        y = y.repeat_interleave(static_cast<std::int64_t>(a.scale), a.axis);
        continue;
      }
      const std::vector<double> places = source_places(a);
      y = mode_ == "nearest" ? nearest(y, a, places) : blend(y, a, places);
      if (mapping_ != "tf_crop_and_resize") continue;
      const Tensor given = along(tensor(places, c_.options(kFloat32)), a.axis, y.dim());
      const Tensor is_off = (given < 0) | (given > a.from - 1);
      is_outside = is_outside.defined() ? is_outside | is_off : is_off;
    }
    if (is_outside.defined()) y = y.masked_fill(is_outside, c_.real("extrapolation_value", 0));
    if (y.dtype() != x.dtype() && !x.is_floating_point()) {
      y = y.round().clamp(lowest_of(x.dtype()), highest_of(x.dtype()));
    }
    return y.to(x.dtype());
  }

 private:
  std::vector<ResizedAxis> resized_axes(const Tensor& x) const {
    const Ints axes = c_.axes(4, x.dim()).value_or(axes_from(0, x.dim()));
    const bool has_sizes = c_.has(3) && c_[3].sym_numel() != 0;
    const Shape sizes = has_sizes ? c_.sizes(3) : Shape();
    std::vector<double> scales;
    if (!has_sizes) {
      scales = c_.has("scales") ? c_.get<std::vector<double>>("scales") : c_.reals(is_old_ ? 1 : 2);
    }
    const bool crops = mapping_ == "tf_crop_and_resize";
    const std::vector<double> region = crops ? c_.reals(1) : std::vector<double>();
    if (sizes.size() + scales.size() != axes.size() ||
        (crops && region.size() != 2 * axes.size())) {
      refuse("its scales, sizes or region do not suit {} axes", axes.size());
    }
    std::vector<ResizedAxis> all;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const SymInt from = x.sym_size(axes[i]);
      all.push_back(has_sizes ? to_size(axes[i], from, sizes[i])
                              : by_scale(axes[i], from, scales[i]));
      if (crops) std::tie(all[i].start, all[i].end) = std::pair(region[i], region[axes.size() + i]);
    }
    const std::string policy =
        c_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (!has_sizes || policy == "stretch") return all;
    const auto [least, most] = std::ranges::minmax(all, {}, &ResizedAxis::scale);
    for (ResizedAxis& a : all) {
      a.scale = policy == "not_larger" ? least.scale : most.scale;
      a.to = std::llround(std::min(a.scale * static_cast<double>(a.from.value()), 0x1p62));
    }
    return all;
  }

  static ResizedAxis to_size(std::int64_t axis, const SymInt& from, const SymInt& to) {
    if (from == to) return {axis, from, to, 1};
    if (from == 0 || to < 0) refuse("it cannot resize {} elements to {}", from.hint(), to.hint());
    const bool is_multiple = (to % from).is_same(0);
    return {axis, from, to,
            is_multiple ? static_cast<double>((to / from).value())
                        : static_cast<double>(to.value()) / static_cast<double>(from.value())};
  }

  static ResizedAxis by_scale(std::int64_t axis, const SymInt& from, double scale) {
    if (std::isnan(scale) || scale <= 0 || scale > most_taps) refuse("its scale is {}", scale);
    if (scale == std::floor(scale))
      return {axis, from, from * static_cast<std::int64_t>(scale), scale};
    const float size = static_cast<float>(scale) * static_cast<float>(from.value());
    return {axis, from, static_cast<std::int64_t>(std::min(size, 0x1p62F)), scale};
  }

  /// That needs no table, and holds for a symbolic size too.
  bool only_repeats(const ResizedAxis& a) const {
    if (mode_ != "nearest" || a.scale != std::floor(a.scale) || a.scale > most_taps) return false;
    if (mapping_ == "asymmetric") return rounding_ == "floor";
    return mapping_ == "half_pixel" && rounding_.starts_with("round");
  }

  std::vector<double> source_places(const ResizedAxis& a) const {
    const auto from = static_cast<double>(a.from.value()), to = static_cast<double>(a.to.value());
    c_.machine.expect_work(to);
    if (to > most_taps) refuse("an axis of {} is past the limit of 2^24", to);
    const double exact = c_.has(3) && std::abs(a.scale * from - to) < 1e-6 ? to : a.scale * from;
    std::vector<double> places;
    for (std::int64_t i = 0; i < a.to.hint(); ++i) {
      const auto x = static_cast<double>(i);
      double place = (x + 0.5) / a.scale - 0.5;
      if (mapping_ == "half_pixel_symmetric") place += from / 2 * (1 - to / exact);
      if (mapping_ == "pytorch_half_pixel" && to == 1) place = 0;
      if (mapping_ == "tf_half_pixel_for_nn") place += 0.5;
      if (mapping_ == "asymmetric") place = x / a.scale;
      if (mapping_ == "align_corners") place = exact == 1 ? 0 : x * (from - 1) / (exact - 1);
      if (mapping_ == "tf_crop_and_resize") {
        const double span = (a.end - a.start) * (from - 1);
        place = a.start * (from - 1) + (exact == 1 ? span / 2 : x * span / (exact - 1));
      }
      if (!std::isfinite(place)) refuse("its region is not finite");
      places.push_back(std::clamp(place, -from - 1, 2 * from));
    }
    return places;
  }

  Tensor pick(const Tensor& x, const ResizedAxis& a, Ints positions) const {
    for (std::int64_t& at : positions) at = std::clamp<std::int64_t>(at, 0, a.from.hint() - 1);
    return x.index_select(a.axis, tensor(positions, c_.options(kInt64)));
  }

  Tensor nearest(const Tensor& x, const ResizedAxis& a, const std::vector<double>& places) const {
    Ints positions;
    for (const double place : places) {
      double position = std::floor(rounding_ == "round_prefer_ceil" ? place + 0.5 : place);
      if (rounding_ == "round_prefer_floor") position = std::ceil(place - 0.5);
      if (rounding_ == "ceil" || (is_old_ && a.scale < 1)) position = std::ceil(place);
      positions.push_back(static_cast<std::int64_t>(position));
    }
    return pick(x, a, positions);
  }

  Tensor blend(const Tensor& x, const ResizedAxis& a, const std::vector<double>& places) const {
    const double squeeze = c_.flag("antialias") && !places.empty() ? std::min(a.scale, 1.0) : 1;
    const double radius = mode_ == "cubic" ? 2 : 1, cubic = c_.real("cubic_coeff_a", -0.75);
    const double reach = std::ceil(radius / squeeze);
    c_.machine.expect_tensors(2 * reach);
    if (2 * reach * static_cast<double>(places.size()) > most_taps) {
      refuse("an axis is past the limit of 2^24 taps");
    }
    const auto taps = static_cast<std::int64_t>(2 * reach);
    const bool excludes = c_.flag("exclude_outside");
    std::vector<Ints> positions(taps);
    std::vector<std::vector<double>> weights(taps);
    for (const double place : places) {
      double total = 0;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const auto at = static_cast<std::int64_t>(std::floor(place) - reach) + 1 + tap;
        const double distance = std::abs(static_cast<double>(at) - place) * squeeze;
        double weight = radius == 2 ? cubic_weight(distance, distance <= 1, cubic) : 1 - distance;
        if (distance >= radius || (excludes && (at < 0 || at >= a.from.hint()))) weight = 0;
        positions[tap].push_back(at);
        total += weights[tap].emplace_back(weight);
      }
      for (std::vector<double>& own : weights) own.back() /= total == 0 ? 1 : total;
    }
    Tensor sum;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const Tensor term =
          pick(x, a, positions[tap]) * along(tensor(weights[tap], x.options()), a.axis, x.dim());
      sum = tap == 0 ? term : sum + term;
    }
    return sum;
  }

  const Call& c_;
  bool is_old_;
  std::string mode_, mapping_, rounding_;
};

Tensor resize_rule(const Call& c) { return Resizer(c).run(); }

}  // namespace

Operators resize_operators() { return {{"Resize", resize_rule}, {"Upsample", resize_rule}}; }

}  // namespace tg::onnx
