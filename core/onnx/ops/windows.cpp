// Convolutions and pools.

#include <algorithm>
#include <array>

#include "ops/geometry.hpp"
#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

Ints checked_list(const char* name, Ints list, std::size_t count, std::int64_t least) {
  const auto is_sane = [&](std::int64_t number) { return number >= least && number <= INT32_MAX; };
  if (list.size() != count || !std::ranges::all_of(list, is_sane)) {
    refuse("its {} are {}, but must be {} numbers from {} on", name, shape_text(list), count,
           least);
  }
  return list;
}

/// An empty list counts as none.
Ints listed_or(const Call& c, const char* name, std::size_t count, std::int64_t least) {
  const Ints list = c.integers(name, Ints());
  return checked_list(name, list.empty() ? Ints(count, least) : list, count, least);
}

std::string auto_pad(const Call& c) {
  return c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

Ints kernel_of(const Tensor& x, const Tensor& weight) {
  check_convolution(x.dim() - 2);
  if (x.dim() < 3 || weight.dim() != x.dim()) {
    refuse("the weight {} does not fit the input {}", shape_text(weight.sizes()),
           shape_text(x.sizes()));
  }
  const Ints sizes = weight.sizes();
  return {sizes.begin() + 2, sizes.end()};
}

Tensor conv_transpose_rule(const Call& c) {
  const Tensor x = c[0], weight = c[1];
  Geometry g(c, kernel_of(x, weight));
  const Ints extra = listed_or(c, "output_padding", g.count(), 0);
  const Ints wanted = c.integers("output_shape", Ints());
  if (!wanted.empty() && wanted.size() < g.count()) refuse("its output_shape is too short");
  for (std::size_t i = 0; i < g.count(); ++i) {
    if (wanted.empty() && !auto_pad(c).starts_with("SAME")) continue;
    const SymInt size = spatial_sizes(x)[i];
    const SymInt target =
        wanted.empty() ? size * g.strides[i] : wanted[wanted.size() - g.count() + i];
    const std::int64_t total = ((size - 1) * g.strides[i] + extra[i] + g.reach(i) - target).value();
    g.before[i] = (std::max<std::int64_t>(total, 0) + (auto_pad(c) == "SAME_UPPER" ? 0 : 1)) / 2;
    g.after[i] = total - g.before[i];
  }
  const auto conv = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[g.count() - 1];
  const std::int64_t groups = c.positive("group", 1);
  if (g.before == g.after) {
    return conv(x, weight, c.optional(2), g.strides, g.before, extra, groups, g.dilations);
  }
  for (std::size_t i = 0; i < g.count(); ++i) {
    g.before[i] = -g.before[i];
    g.after[i] = -g.after[i];
  }
  const Tensor y =
      pad_from(conv(x, weight, {}, g.strides, 0, extra, groups, g.dilations), 2, g.before, g.after);
  return c.has(2) ? y + along(c[2], 1, y.dim()) : y;
}

struct Pool : Geometry {
  explicit Pool(const Call& c)
      : Geometry(c, c.integers("kernel_shape")),
        x(c.with_rank(0, std::ssize(kernel) + 2, std::ssize(kernel) + 2)),
        is_ceil(c.flag("ceil_mode") && !auto_pad(c).starts_with("SAME")),
        taps(axes_from(x.dim(), x.dim() + std::ssize(kernel))) {
    pad_for(c, spatial_sizes(x));
  }

  /// Whether PyTorch's pools can say the same.
  bool is_plain() const {
    for (std::size_t i = 0; i < count(); ++i) {
      if (before[i] != after[i] || before[i] > kernel[i] / 2) return false;
    }
    return count() <= 3;
  }

  /// `pad` lies round the tensor, and `beyond` where ceil_mode's last window passes even that.
  Tensor windows(const Tensor& tensor, const Scalar& pad, const Scalar& beyond) const {
    Ints more(count());
    for (std::size_t i = 0; i < count() && is_ceil; ++i) {
      const SymInt end = spatial_sizes(x)[i] + before[i], room = end + after[i] - reach(i);
      const SymInt last = (room + strides[i] - 1) / strides[i] * strides[i];
      if (last < end) more[i] = (last - room).value();
    }
    return windows_of(
        pad_from(pad_from(tensor, 2, before, after, pad), 2, Ints(count()), more, beyond));
  }

  Tensor x;
  bool is_ceil;
  Ints taps;
};

Outputs max_pool_rule(const Call& c) {
  const Pool p(c);
  if (p.is_plain() && !c.wants(1)) {
    const auto pool = std::array{max_pool1d, max_pool2d, max_pool3d}[p.count() - 1];
    return {pool(p.x, p.kernel, p.strides, p.before, p.dilations, p.is_ceil)};
  }
  const Scalar lowest = lowest_of(p.x.dtype());
  const Tensor windows = p.windows(p.x, lowest, lowest), best = windows.amax(p.taps, true);
  if (!c.wants(1)) return {best.squeeze(p.taps)};
  // The winner is the first in row-major order, however its position is then counted.
  const Tensor positions = arange(p.x.sym_numel(), c.options(kInt64));
  Tensor winners =
      where(windows == best, p.windows(positions.reshape_as(p.x), INT64_MAX, INT64_MAX), INT64_MAX)
          .amin(p.taps);
  if (c.flag("storage_order")) {
    Shape shape = p.x.sym_sizes();
    Ints order = axes_from(0, p.x.dim());
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(order.begin() + 2, order.end());
    winners = positions.reshape(shape).permute(order).flatten()[winners];
  }
  return {best.squeeze(p.taps), winners};
}

Tensor average_pool_rule(const Call& c) {
  const Pool p(c);
  const bool counts_pads = c.flag("count_include_pad");
  if (p.is_plain() && p.dilations == Ints(p.count(), 1)) {
    const auto pool = std::array{avg_pool1d, avg_pool2d, avg_pool3d}[p.count() - 1];
    return pool(p.x, p.kernel, p.strides, p.before, p.is_ceil, counts_pads, {});
  }
  const Tensor x = widened(p.x),
               plane = ones(spatial_sizes(x), x.options()).unsqueeze(0).unsqueeze(0);
  const Tensor counts = p.windows(plane, counts_pads ? 1 : 0, 0).sum(p.taps);
  return (p.windows(x, 0, 0).sum(p.taps) / counts).to(p.x.dtype());
}

Tensor lp_pool_rule(const Call& c) {
  const Pool p(c);
  return p.windows(p.x, 0, 0).norm(static_cast<double>(c.positive("p", 2)), p.taps);
}

Tensor max_unpool(const Call& c) {
  const Geometry g(c, c.integers("kernel_shape"));
  const Tensor x = c.with_rank(0, std::ssize(g.kernel) + 2, std::ssize(g.kernel) + 2);
  Shape shape = x.sym_sizes();
  for (std::size_t i = 0; i < g.count(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * g.strides[i] + g.kernel[i] - g.before[i] - g.after[i];
  }
  const Tensor flat = zeros({product(shape, 0, shape.size())}, x.options());
  Tensor y = flat.scatter(0, c[1].flatten(), x.flatten()).reshape(shape);
  if (!c.has(2)) return y;
  Ints more = c.ints(2);
  if (more.size() != shape.size()) refuse("its output_shape must have {} sizes", shape.size());
  for (std::size_t dim = 0; dim < more.size(); ++dim) more[dim] = (more[dim] - shape[dim]).value();
  return pad_from(y, 0, Ints(more.size()), more);
}

Tensor col2im(const Call& c) {
  const Tensor x = c.with_rank(0, 3, 3);
  const Geometry g(c, c.ints(2));
  Shape shape = c.sizes(1);
  if (shape.size() != g.count()) refuse("its image and its blocks differ in rank");
  Ints crop_before, crop_after;
  for (std::size_t i = 0; i < g.count(); ++i) {
    shape[i] = shape[i] + g.before[i] + g.after[i];
    crop_before.push_back(-g.before[i]);
    crop_after.push_back(-g.after[i]);
  }
  const SymInt area = product(shape, 0, shape.size());
  const Tensor plane = arange(area, c.options(kInt64)).reshape(shape).unsqueeze(0).unsqueeze(0);
  const Tensor places = g.windows_of(plane).flatten(-std::ssize(shape)).flatten(0, -2).t();
  const Tensor columns = x.unflatten(1, {-1, places.sym_size(0)}).flatten(2);
  const Tensor image = zeros({x.sym_size(0), columns.sym_size(1), area}, x.options())
                           .index_add(2, places.flatten(), columns);
  return pad_from(image.unflatten(2, shape), 2, crop_before, crop_after);
}

}  // namespace

Geometry::Geometry(const Call& call, Ints kernel_sizes) : kernel(std::move(kernel_sizes)) {
  checked_list("kernel's sizes", kernel, std::max<std::size_t>(count(), 1), 1);
  strides = listed_or(call, "strides", count(), 1);
  dilations = listed_or(call, "dilations", count(), 1);
  const Ints pads =
      auto_pad(call) == "VALID" ? Ints(2 * count()) : listed_or(call, "pads", 2 * count(), 0);
  before.assign(pads.begin(), pads.begin() + std::ssize(kernel));
  after.assign(pads.begin() + std::ssize(kernel), pads.end());
}

void Geometry::pad_for(const Call& call, const Shape& sizes) {
  if (!auto_pad(call).starts_with("SAME")) return;
  for (std::size_t i = 0; i < count(); ++i) {
    const std::int64_t last = ((sizes[i] - 1) % strides[i]).value();
    const std::int64_t total = std::max<std::int64_t>(reach(i) - 1 - last, 0);
    before[i] = (total + (auto_pad(call) == "SAME_LOWER" ? 1 : 0)) / 2;
    after[i] = total - before[i];
  }
}

Tensor Geometry::windows_of(Tensor padded) const {
  for (std::size_t i = 0; i < count(); ++i) {
    const auto dim = static_cast<std::int64_t>(2 + i);
    padded = padded.unfold(dim, reach(i), strides[i]).slice(-1, {}, {}, dilations[i]);
  }
  return padded;
}

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Geometry g(call, kernel_of(x, weight));
  g.pad_for(call, spatial_sizes(x));
  const auto conv = std::array{conv1d, conv2d, conv3d}[g.count() - 1];
  const bool is_even = g.before == g.after;
  return conv(is_even ? x : pad_from(x, 2, g.before, g.after), weight, bias, g.strides,
              is_even ? g.before : Ints{0}, g.dilations, call.positive("group", 1));
}

Operators window_operators() {
  return {
      {"AveragePool", average_pool_rule},
      {"Col2Im", col2im},
      {"Conv", [](const Call& c) { return convolve(c, c[0], c[1], c.optional(2)); }},
      {"ConvTranspose", conv_transpose_rule},
      {"LpPool", lp_pool_rule},
      {"MaxPool", max_pool_rule},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace tg::onnx
