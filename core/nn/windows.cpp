// Operations on sliding windows: convolution and pooling.

#include <algorithm>
#include <limits>
#include <utility>

#include "autograd/adjoint.hpp"
#include "graph/symbol.hpp"
#include "tensor/autocast.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using graph::AffineMap;
using graph::AffineRow;
using graph::axis_row;
using graph::Fold;
using graph::Shape;

/// How a kernel moves over the last dimensions of an input of shape [batch,] channels, ...
class Windows {
 public:
  Windows(const char* op, int count, const Tensor& input, const IntArrayRef& stride,
          const IntArrayRef& padding, const IntArrayRef& dilation)
      : op_(op),
        input_(input),
        first_(static_cast<int>(input.dim()) - count),
        stride_(per_dimension(op, "the stride", stride, count, 1)),
        padding_(per_dimension(op, "the padding", padding, count, 0)),
        dilation_(per_dimension(op, "the dilation", dilation, count, 1)) {
    if (first_ != 1 && first_ != 2) {
      fail("{}: the input must have {} or {} dimensions, but is {}", op, count + 1, count + 2,
           shape_text(input));
    }
  }

  int channel_dim() const { return first_ - 1; }
  std::int64_t padding(int i) const { return padding_[i]; }
  std::int64_t stride(int i) const { return stride_[i]; }

  /// The size along spatial dimension i that has the input's size of windows, and `extra` to spare.
  SymInt size_before(int i, std::int64_t kernel, std::int64_t extra) const {
    const SymInt& count = input_.sym_sizes()[first_ + i];
    const SymInt size =
        (count - 1) * stride_[i] - 2 * padding_[i] + dilation_[i] * SymInt(kernel - 1) + extra + 1;
    if (extra >= std::max(stride_[i], dilation_[i])) {
      fail("{}: the output padding {} must be below the stride or the dilation", op_, extra);
    }
    if (count == 0 || kernel == 0 || size < 1) {
      fail("{}: dimension {} of {} leaves no output with a padding of {}", op_, first_ + i,
           shape_text(input_), padding_[i]);
    }
    return size;
  }

  /// How many windows there are along spatial dimension i.
  SymInt positions(int i, const SymInt& kernel, bool ceil_mode = false) const {
    const SymInt& size = input_.sym_sizes()[first_ + i];
    const SymInt reach = dilation_[i] * (kernel - 1) + 1;
    const SymInt room = size + 2 * padding_[i] - reach + (ceil_mode ? stride_[i] - 1 : 0);
    if (size == 0 || kernel == 0 || room < 0) {
      fail("{}: a kernel that spans {} does not fit dimension {} of {} with a padding of {}", op_,
           reach.hint(), first_ + i, shape_text(input_), padding_[i]);
    }
    const SymInt last = room / stride_[i];
    const bool starts_in_padding = ceil_mode && last * stride_[i] >= size + padding_[i];
    return starts_in_padding ? last : last + 1;
  }

  /// The input's coordinate along spatial dimension i.
  AffineRow row(int i, std::size_t axes, std::size_t position_axis, std::size_t tap_axis) const {
    AffineRow row{graph::Strides(axes), -padding_[i]};
    row.steps[position_axis] = stride_[i];
    row.steps[tap_axis] = dilation_[i];
    return row;
  }

 private:
  const char* op_;
  const Tensor& input_;
  int first_;
  std::vector<std::int64_t> stride_, padding_, dilation_;
};

void check_filters(const char* op, int count, const Tensor& input, int channel_dim,
                   const Tensor& weight, const Tensor& bias, std::int64_t groups,
                   bool is_transposed) {
  check_alike(op, input, {weight, bias});
  refuse_bool(op, input.dtype());
  if (weight.dim() != count + 2) {
    fail("{}: the weight must have {} dimensions, but is {}", op, count + 2, shape_text(weight));
  }
  if (groups < 1 || weight.size(0) % groups != 0) {
    fail("{}: {} filters cannot be split into {} groups", op, weight.size(0), groups);
  }
  const SymInt wide = weight.sym_size(1) * groups;
  const SymInt channels = is_transposed ? weight.sym_size(0) : wide;
  if (input.sym_size(channel_dim) != channels) {
    fail("{}: a weight of shape {} with groups = {} needs {} channels, but the input is {}", op,
         shape_text(weight), groups, channels.hint(), shape_text(input));
  }
  check_shape(op, "the bias", bias, {is_transposed ? wide : weight.size(0)});
}

/// A convolution as a contraction. Its axes are [batch,] [group,] filter, positions...; and, summed
/// over, channel, taps...
struct Convolution {
  /// `shape` is that of its result.
  Convolution(const Windows& windows, const Shape& shape, const IntArrayRef& kernel,
              std::int64_t groups)
      : kept(shape), summed(kernel.begin() + 1, kernel.end()) {
    const int channel_dim = windows.channel_dim();
    const int count = static_cast<int>(kernel.size()) - 2;
    const std::size_t filter = channel_dim + (groups > 1 ? 1 : 0);
    const std::size_t channel = filter + 1 + count;
    const std::size_t axes = channel + 1 + count;
    input_map.assign(channel_dim, axis_row(axes, 0));
    input_map.push_back(axis_row(axes, channel));
    weight_map = {axis_row(axes, filter), axis_row(axes, channel)};
    for (int i = 0; i < count; ++i) {
      input_map.push_back(windows.row(i, axes, filter + 1 + i, channel + 1 + i));
      weight_map.push_back(axis_row(axes, channel + 1 + i));
    }
    if (groups == 1) return;
    kept[channel_dim] = kernel[0] / groups;
    kept.insert(kept.begin() + channel_dim, groups);
    input_map[channel_dim].steps[channel_dim] = kernel[1];
    weight_map[0].steps[channel_dim] = kernel[0] / groups;
  }

  Shape kept, summed;
  AffineMap input_map, weight_map;
};

/// With an `output_padding` it is transposed: the gradient of a convolution that yields the input.
Tensor convolve(const char* op, int count, const Tensor& input, const Tensor& weight,
                const Tensor& bias, const IntArrayRef& stride, const IntArrayRef& padding,
                const IntArrayRef& dilation, std::int64_t groups,
                const IntArrayRef* output_padding) {
  const Windows windows(op, count, input, stride, padding, dilation);
  const int channel_dim = windows.channel_dim();
  const bool is_transposed = output_padding != nullptr;
  check_filters(op, count, input, channel_dim, weight, bias, groups, is_transposed);
  const IntArrayRef kernel = weight.sizes();
  const auto extra =
      per_dimension(op, "the output padding", is_transposed ? *output_padding : 0, count, 0);
  Shape shape(input.sym_sizes().begin(), input.sym_sizes().begin() + channel_dim);
  shape.emplace_back(is_transposed ? kernel[1] * groups : kernel[0]);
  for (int i = 0; i < count; ++i) {
    shape.push_back(is_transposed ? windows.size_before(i, kernel[2 + i], extra[i])
                                  : windows.positions(i, kernel[2 + i]));
  }
  checked_shape(op, shape);

  const Convolution c(windows, is_transposed ? input.sym_sizes() : shape, kernel, groups);
  const Value x = load(input), w = load(weight);
  Shape axes = c.kept;
  axes.insert(axes.end(), c.summed.begin(), c.summed.end());
  Value y = is_transposed
                ? build::widen(autograd::contraction_adjoint(build::reshape(x, c.kept), axes, shape,
                                                             c.input_map, w, c.weight_map))
                : build::reshape(build::contract(x, c.input_map, w, c.weight_map, c.kept, c.summed),
                                 shape);
  if (bias.defined()) {
    y = y +
        build::spread(build::widen(load(bias)), shape, build::other_dims(y.rank(), {channel_dim}));
  }
  return wrap_images(build::cast(y, input.dtype()), input);
}

/// A pool's windows as one view, with the axes [batch,] channel, and then position, tap in turn. In
/// that order the gradient of windows that do not overlap is already laid out as the input is.
struct Patches {
  Patches(const char* op, int count, const Tensor& self, const IntArrayRef& kernel_size,
          const IntArrayRef& stride, const IntArrayRef& padding, const IntArrayRef& dilation,
          bool ceil_mode)
      : kernel(per_dimension(op, "the kernel's size", kernel_size, count, 1)),
        windows(op, count, self, stride.empty() ? kernel_size : stride, padding, dilation) {
    refuse_complex(op, self.dtype());
    const int outer = windows.channel_dim() + 1;
    const std::size_t axes = outer + 2 * count;
    shape.assign(self.sym_sizes().begin(), self.sym_sizes().begin() + outer);
    for (int dim = 0; dim < outer; ++dim) map.push_back(axis_row(axes, dim));
    for (int i = 0; i < count; ++i) {
      if (windows.padding(i) > kernel[i] / 2) {
        fail("{}: the padding {} is more than half the kernel's size {}", op, list_text(padding),
             list_text(kernel_size));
      }
      is_padded = is_padded || windows.padding(i) > 0;
      map.push_back(windows.row(i, axes, shape.size(), shape.size() + 1));
      shape.push_back(windows.positions(i, kernel[i], ceil_mode));
      taps.push_back(static_cast<int>(shape.size()));
      shape.emplace_back(kernel[i]);
    }
    checked_shape(op, shape);
  }

  std::vector<std::int64_t> kernel;
  Windows windows;
  Shape shape;
  AffineMap map;
  build::Dims taps;
  bool is_padded = false;
};

Tensor average(const char* op, const Tensor& self, const Patches& patches, bool count_include_pad,
               std::optional<std::int64_t> divisor_override) {
  check_floating(op, self.dtype());
  if (divisor_override == 0) fail("{}: the divisor is 0", op);
  const Value x = build::widen(load(self));
  const Value total = build::sum(build::padded_view(x, patches.shape, patches.map), patches.taps);
  Value divisor = build::constant(1, kInt64, total.shape(), x.device());
  for (int i = 0; i < std::ssize(patches.kernel) && !divisor_override; ++i) {
    // A window counts up to the end of the input, or of the padding, which ceil_mode may pass.
    const int dim = patches.windows.channel_dim() + 1 + i;
    const std::int64_t padding = patches.windows.padding(i),
                       counted = count_include_pad ? padding : 0;
    const auto number = [&](const SymInt& value) { return build::size_like(divisor, value); };
    const Value start = build::coordinate(total.shape(), dim, kInt64, x.device()) *
                            number(patches.windows.stride(i)) -
                        number(padding);
    const Value end = build::binary(graph::Alu::Min, start + number(patches.kernel[i]),
                                    number(x.shape()[dim] + counted));
    const bool is_whole =
        (count_include_pad || padding == 0) &&
        graph::is_surely_at_most(
            (total.shape()[dim] - 1) * patches.windows.stride(i) + patches.kernel[i],
            x.shape()[dim] + 2 * padding);
    divisor = divisor * (is_whole ? number(patches.kernel[i])
                                  : end - build::binary(graph::Alu::Max, start, number(-counted)));
  }
  if (divisor_override) divisor = build::size_like(divisor, *divisor_override);
  return wrap_images(build::cast(total / build::cast(divisor, x.dtype()), self.dtype()), self);
}

Tensor take_maxima(const Tensor& self, const Patches& windows) {
  const auto& [kernel, geometry, shape, map, taps, is_padded] = windows;
  const Value x = load(self);
  const Value patches = build::padded_view(x, shape, map, lowest_bits(x.dtype()));
  if (!x.entry) return wrap_images(build::reduce(Fold::Max, patches, taps), self);
  Value winner = build::reduce(Fold::ArgMax, patches, taps);
  if (is_padded) {
    // Where all the elements are -inf, the first of them wins, and not the padding before it.
    const Value inside = build::padded_view(build::constant_like(x, 1), shape, map);
    const Value best = build::reduce(Fold::Max, patches.detached(), taps);
    winner = build::select(best == -std::numeric_limits<double>::infinity(),
                           build::reduce(Fold::ArgMax, inside, taps), winner);
  }
  return wrap_images(build::extreme_at(Fold::Max, patches, taps, winner), self);
}

}  // namespace

#define TG_WINDOW_OPS(count)                                                                       \
  Tensor conv##count##d(const Tensor& input, const Tensor& weight, const Tensor& bias,             \
                        const IntArrayRef& stride, const IntArrayRef& padding,                     \
                        const IntArrayRef& dilation, std::int64_t groups) {                        \
    return convolve("conv" #count "d", count, autocast::lowered(input), autocast::lowered(weight), \
                    autocast::lowered(bias), stride, padding, dilation, groups, nullptr);          \
  }                                                                                                \
  Tensor conv_transpose##count##d(const Tensor& input, const Tensor& weight, const Tensor& bias,   \
                                  const IntArrayRef& stride, const IntArrayRef& padding,           \
                                  const IntArrayRef& output_padding, std::int64_t groups,          \
                                  const IntArrayRef& dilation) {                                   \
    return convolve("conv_transpose" #count "d", count, autocast::lowered(input),                  \
                    autocast::lowered(weight), autocast::lowered(bias), stride, padding, dilation, \
                    groups, &output_padding);                                                      \
  }                                                                                                \
  Tensor max_pool##count##d(const Tensor& self, const IntArrayRef& kernel_size,                    \
                            const IntArrayRef& stride, const IntArrayRef& padding,                 \
                            const IntArrayRef& dilation, bool ceil_mode) {                         \
    return take_maxima(self, {"max_pool" #count "d", count, self, kernel_size, stride, padding,    \
                              dilation, ceil_mode});                                               \
  }                                                                                                \
  Tensor avg_pool##count##d(const Tensor& self, const IntArrayRef& kernel_size,                    \
                            const IntArrayRef& stride, const IntArrayRef& padding, bool ceil_mode, \
                            bool count_include_pad,                                                \
                            std::optional<std::int64_t> divisor_override) {                        \
    const char* op = "avg_pool" #count "d";                                                        \
    return average(op, self, {op, count, self, kernel_size, stride, padding, 1, ceil_mode},        \
                   count_include_pad, divisor_override);                                           \
  }
TG_WINDOW_OPS(1)
TG_WINDOW_OPS(2)
TG_WINDOW_OPS(3)
#undef TG_WINDOW_OPS

}  // namespace tg
