// Operations on sliding windows: convolution and pooling.

#include <limits>
#include <utility>

#include "tensor/autocast.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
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
                   const Tensor& weight, const Tensor& bias, std::int64_t groups) {
  check_alike(op, input, {weight, bias});
  if (input.dtype() == kBool) fail("{}: this is not defined for bool; convert it with to()", op);
  if (weight.dim() != count + 2) {
    fail("{}: the weight must have {} dimensions, but is {}", op, count + 2, shape_text(weight));
  }
  if (groups < 1 || weight.size(0) % groups != 0) {
    fail("{}: {} filters cannot be split into {} groups", op, weight.size(0), groups);
  }
  if (input.sym_size(channel_dim) != weight.sym_size(1) * groups) {
    fail("{}: a weight of shape {} with groups = {} needs {} channels, but the input is {}", op,
         shape_text(weight), groups, weight.size(1) * groups, shape_text(input));
  }
  check_shape(op, "the bias", bias, {weight.size(0)});
}

/// The axes are [batch,] [group,] filter, positions...; and, summed over, channel, taps...
Tensor convolve(const char* op, int count, const Tensor& input, const Tensor& weight,
                const Tensor& bias, const IntArrayRef& stride, const IntArrayRef& padding,
                const IntArrayRef& dilation, std::int64_t groups) {
  const Windows windows(op, count, input, stride, padding, dilation);
  const int channel_dim = windows.channel_dim();
  check_filters(op, count, input, channel_dim, weight, bias, groups);
  const std::vector<std::int64_t> kernel = weight.sizes();
  const std::size_t filter = channel_dim + (groups > 1 ? 1 : 0);
  const std::size_t channel = filter + 1 + count;
  const std::size_t axes = channel + 1 + count;

  Shape shape(input.sym_sizes().begin(), input.sym_sizes().begin() + channel_dim);
  AffineMap input_map(channel_dim, axis_row(axes, 0));
  input_map.push_back(axis_row(axes, channel));
  AffineMap weight_map{axis_row(axes, filter), axis_row(axes, channel)};
  shape.emplace_back(kernel[0]);
  for (int i = 0; i < count; ++i) {
    shape.push_back(windows.positions(i, kernel[2 + i]));
    input_map.push_back(windows.row(i, axes, filter + 1 + i, channel + 1 + i));
    weight_map.push_back(axis_row(axes, channel + 1 + i));
  }
  Shape grouped = checked_shape(op, shape);
  if (groups > 1) {
    grouped[channel_dim] = kernel[0] / groups;
    grouped.insert(grouped.begin() + channel_dim, groups);
    input_map[channel_dim].steps[channel_dim] = kernel[1];
    weight_map[0].steps[channel_dim] = kernel[0] / groups;
  }

  const Value x = load(input);
  Value y = build::contract(x, std::move(input_map), load(weight), std::move(weight_map), grouped,
                            {kernel.begin() + 1, kernel.end()});
  y = build::reshape(y, shape);
  if (bias.defined()) {
    y = y +
        build::spread(build::widen(load(bias)), shape, build::other_dims(y.rank(), {channel_dim}));
  }
  return wrap_images(build::cast(y, input.dtype()), input);
}

/// The windows are one view, with the axes [batch,] channel, and then position, tap in turn. In
/// that order the gradient of windows that do not overlap is already laid out as the input is.
Tensor max_pool(const char* op, int count, const Tensor& self, const IntArrayRef& kernel_size,
                const IntArrayRef& stride, const IntArrayRef& padding, const IntArrayRef& dilation,
                bool ceil_mode) {
  const auto kernel = per_dimension(op, "the kernel's size", kernel_size, count, 1);
  const Windows windows(op, count, self, stride.empty() ? kernel_size : stride, padding, dilation);
  const int outer = windows.channel_dim() + 1;
  const std::size_t axes = outer + 2 * count;
  Shape shape(self.sym_sizes().begin(), self.sym_sizes().begin() + outer);
  AffineMap map;
  for (int dim = 0; dim < outer; ++dim) map.push_back(axis_row(axes, dim));
  build::Dims taps;
  bool is_padded = false;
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
  shape = checked_shape(op, shape);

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
                    autocast::lowered(bias), stride, padding, dilation, groups);                   \
  }                                                                                                \
  Tensor max_pool##count##d(const Tensor& self, const IntArrayRef& kernel_size,                    \
                            const IntArrayRef& stride, const IntArrayRef& padding,                 \
                            const IntArrayRef& dilation, bool ceil_mode) {                         \
    return max_pool("max_pool" #count "d", count, self, kernel_size, stride, padding, dilation,    \
                    ceil_mode);                                                                    \
  }
TG_WINDOW_OPS(1)
TG_WINDOW_OPS(2)
TG_WINDOW_OPS(3)
#undef TG_WINDOW_OPS

}  // namespace tg
