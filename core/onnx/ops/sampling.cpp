// Operators that read an image between its pixels, at places that are data.

#include <algorithm>
#include <cmath>

#include "ops/geometry.hpp"
#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

/// Pixels along one axis, and how much each counts.
struct Tap {
  Tensor position, weight;
};
using Taps = std::vector<Tap>;

Taps taps_at(const Tensor& place, const std::string& mode) {
  if (mode == "nearest") return {{place.round(), ones_like(place)}};
  const Tensor low = place.floor(), part = place - low;
  if (mode.ends_with("linear")) return {{low, 1 - part}, {low + 1, part}};
  constexpr double a = -0.75;
  return {{low - 1, cubic_weight(part + 1, false, a)},
          {low, cubic_weight(part, true, a)},
          {low + 1, cubic_weight(1 - part, true, a)},
          {low + 2, cubic_weight(2 - part, false, a)}};
}

/// Makes the taps outside the axis count for nothing.
Taps zero_outside(Taps taps, const SymInt& size) {
  for (Tap& tap : taps)
    tap.weight = where((tap.position >= 0) & (tap.position < size), tap.weight, 0);
  return taps;
}

/// The weighted pixels of x for each way to take one tap of each spatial axis. Taps are
/// [batch, places], and results [batch, channels, places].
std::vector<Tensor> weighted_pixels(const Tensor& x, const std::vector<Taps>& axes) {
  const Tensor pixels = x.flatten(2);
  Taps corners{{zeros({}, x.options().dtype(kInt64)), ones({}, x.options())}};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const SymInt size = spatial_sizes(x)[i];
    Taps next;
    for (const Tap& corner : corners) {
      for (const Tap& tap : axes[i]) {
        const Tensor position = tap.position.nan_to_num().clamp(0, size - 1).to(kInt64);
        next.push_back({corner.position * size + position, corner.weight * tap.weight});
      }
    }
    corners = std::move(next);
  }
  std::vector<Tensor> terms;
  for (const auto& [position, weight] : corners) {
    const Tensor index = position.unsqueeze(1).expand({x.sym_size(0), x.sym_size(1), -1});
    terms.push_back(pixels.gather(2, index) * weight.unsqueeze(1));
  }
  return terms;
}

Tensor combined(const std::vector<Tensor>& terms,
                Tensor (*combine)(const Operand&, const Operand&) = add) {
  Tensor result = terms[0];
  for (const Tensor& term : std::span(terms).subspan(1)) result = combine(result, term);
  return result;
}

Tensor grid_sample(const Call& c) {
  const Tensor x = widened(c.with_rank(0, 3, 6)), grid = c.with_rank(1, x.dim(), x.dim());
  const std::string mode = c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = c.flag("align_corners") ? 0 : 0.5;
  std::vector<Taps> axes;
  for (std::int64_t dim = 2; dim < x.dim(); ++dim) {
    const double span = static_cast<double>(x.size(dim) - 1) + 2 * margin;
    const Tensor given = grid.select(-1, x.dim() - 1 - dim).flatten(1).to(x.dtype());
    Taps taps = taps_at((given + 1) * (span / 2) - margin, mode);
    for (Tap& tap : taps) {
      if (padding != "reflection" || span == 0) continue;
      tap.position = span - margin - ((tap.position + margin) % (2 * span) - span).abs();
    }
    axes.push_back(padding == "zeros" ? zero_outside(taps, x.sym_size(dim)) : taps);
  }
  const Shape places(grid.sym_sizes().begin() + 1, grid.sym_sizes().end() - 1);
  return combined(weighted_pixels(x, axes)).unflatten(2, places).to(c[0].dtype());
}

Tensor affine_grid(const Call& c) {
  const Tensor theta = c.with_rank(0, 3, 3);
  const Ints size = c.ints(1);
  if (size.size() != 4 && size.size() != 5) refuse("its size must have 4 or 5 numbers");
  std::vector<Tensor> lines;
  for (const std::int64_t count : std::span(size).subspan(2)) {
    const double edge = c.flag("align_corners") ? 1 : 1 - 1 / static_cast<double>(count);
    lines.push_back(linspace(-edge, edge, count, theta.options()));
  }
  std::vector<Tensor> coordinates = meshgrid(lines);
  std::ranges::reverse(coordinates);
  coordinates.push_back(ones_like(coordinates[0]));
  const Tensor points = stack(coordinates, -1).flatten(0, -2);
  return points.matmul(theta.mT()).unflatten(1, coordinates[0].sym_sizes());
}

Tensor deform_conv(const Call& c) {
  const Tensor x = c.with_rank(0, 3, 6), weight = c.with_rank(1, x.dim(), x.dim());
  const Ints filter = weight.sizes();
  const Geometry g(c, {filter.begin() + 2, filter.end()});
  const Shape out = spatial_sizes(c.with_rank(2, x.dim(), x.dim()));
  const std::int64_t count = x.dim() - 2, taps = weight.flatten(2).size(2);
  const std::int64_t parts = c.positive("offset_group", 1), groups = c.positive("group", 1);
  // Each group of channels with its own offsets counts as an image of the batch.
  const Tensor offsets = c[2].unflatten(1, {parts, taps, count}).flatten(0, 1);
  std::vector<Taps> axes;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto line = [&](const SymInt& size, std::int64_t step, std::int64_t axis) {
      return along(arange(size, c.options(kInt64)) * step, axis, 2 * count);
    };
    const Tensor plain =
        line(g.kernel[i], g.dilations[i], i) + line(out[i], g.strides[i], count + i);
    const Tensor place = offsets.select(2, i).unflatten(1, g.kernel) + (plain - g.before[i]);
    axes.push_back(zero_outside(taps_at(place.flatten(1), "linear"), x.sym_size(2 + i)));
  }
  Tensor columns = combined(weighted_pixels(x.unflatten(1, {parts, -1}).flatten(0, 1), axes));
  if (c.has(4)) columns = columns * c[4].reshape({columns.sym_size(0), 1, -1});
  columns = columns.reshape({x.sym_size(0), groups, filter[1] * taps, -1});
  const Tensor y = weight.flatten(1).unflatten(0, {groups, -1}).matmul(columns).flatten(1, 2);
  return (c.has(3) ? y + c[3].unsqueeze(1) : y).unflatten(2, out);
}

/// Where RoiAlign samples along one axis, as [regions, bins, samples].
struct BinSamples {
  BinSamples(const Call& c, const Tensor& regions, int column, std::int64_t bins) {
    const bool is_centred =
        c.node.opset >= 16 && c.choice("coordinate_transformation_mode",
                                       {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const Tensor start = along(regions.select(1, column), 0, 3);
    const Tensor length = along(regions.select(1, column + 2), 0, 3) - start;
    const Tensor bin = (is_centred ? length : length.clamp_min(1)) / bins;
    std::int64_t most = c.integer("sampling_ratio", 0);
    count = most > 0 ? full_like(bin, most) : bin.ceil().clamp_min(1);
    if (most <= 0)
      most = regions.sym_size(0) == 0 ? 1 : count.max().clamp_max(0x1p40).item<std::int64_t>();
    const Tensor sample = arange(most, regions.options());
    // A region with fewer samples than others repeats its last one.
    is_counted = sample < count;
    place =
        start - (is_centred ? 0.5 : 0) +
        (along(arange(bins, regions.options()), 1, 3) + (sample.minimum(count - 1) + 0.5) / count) *
            bin;
  }

  Tensor place, count, is_counted;
};

Tensor roi_align(const Call& c) {
  const Tensor x = widened(c.with_rank(0, 4, 4));
  const Tensor regions = c.with_rank(1, 2, 2).to(x.dtype()) * c.real("spatial_scale", 1);
  const BinSamples rows(c, regions, 1, c.positive("output_height", 1));
  const BinSamples columns(c, regions, 0, c.positive("output_width", 1));
  const auto down = [](const Tensor& own) { return own.unsqueeze(3).unsqueeze(4); };
  const auto across = [](const Tensor& own) { return own.unsqueeze(1).unsqueeze(2); };
  const Shape shape = (down(rows.place) + across(columns.place)).sym_sizes();
  const auto as_row = [&](const Tensor& own) { return own.expand(shape).flatten().unsqueeze(0); };
  // The batch is one more axis of a single image, so that each region may choose its own.
  std::vector<Taps> axes{{{as_row(along(c[2], 0, 5)), ones({}, x.options())}}};
  for (const Tensor& place : {down(rows.place), across(columns.place)}) {
    const SymInt size = x.sym_size(std::ssize(axes) + 1);
    Taps taps = taps_at(as_row(place.clamp(0, size - 1)), "linear");
    for (Tap& tap : taps) tap.weight = tap.weight * as_row((place >= -1) & (place <= size));
    axes.push_back(taps);
  }
  const bool averages = c.choice("mode", {"avg", "max"}) == "avg";
  const Tensor samples =
      combined(weighted_pixels(x.transpose(0, 1).unsqueeze(0), axes), averages ? add : maximum)[0]
          .unflatten(1, shape);
  const Tensor share =
      down(rows.is_counted / rows.count) * across(columns.is_counted / columns.count);
  const Tensor y = averages ? (samples * share).sum({3, 5}) : samples.amax({3, 5});
  return y.transpose(0, 1).to(c[0].dtype());
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", deform_conv},
      {"GridSample", grid_sample},
      {"RoiAlign", roi_align},
  };
}

}  // namespace tg::onnx
