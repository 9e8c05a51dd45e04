// Operations whose result shares its cell with their argument.

#include <algorithm>
#include <utility>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tg/autograd.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using build::Dims;
using graph::Layout;
using graph::Shape;

const Layout& layout_of(const Tensor& tensor) { return *tensor.impl()->layout; }

/// `function` does to values what the change of layout does, and gives the view its history.
template <typename Function>
Tensor make_view(const Tensor& self, Layout layout, const Function& function) {
  Tensor view = view_of(self, std::move(layout));
  if (GradMode::is_enabled() && history_of(self)) set_history(view.impl(), function(load(self)));
  return view;
}

/// A view of the same elements in the same order.
Tensor make_reshaped(const Tensor& self, Layout layout) {
  const Shape sizes = layout.sizes;
  return make_view(self, std::move(layout),
                   [&](const Value& x) { return build::reshape(x, sizes); });
}

void erase_dim(Layout& layout, int dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

/// Checks a new shape, and works out the size that is given as -1.
Shape resolve_shape(const char* op, const Shape& present, const SymIntArrayRef& requested) {
  const auto refuse = [&](const char* why) {
    fail("{}: cannot give the shape {} to a tensor of shape {}: {}", op,
         graph::to_string(requested), graph::to_string(present), why);
  };
  SymIntArrayRef shape = requested;
  const auto is_open = [](const SymInt& size) { return size.is_same(-1); };
  if (std::ranges::count_if(shape, is_open) > 1) refuse("only one size may be -1");
  const auto open = std::ranges::find_if(shape, is_open);
  if (open != shape.end()) *open = 1;
  SymInt count = graph::element_count(checked_shape(op, shape));
  if (open != shape.end()) {
    if (count == 0) refuse("with no elements, -1 could be any size");
    *open = graph::element_count(present) / count;
    count = count * *open;
  }
  if (count != graph::element_count(present)) refuse("the numbers of elements differ");
  return shape.vec();
}

Tensor reshape_or_copy(const Tensor& self, const Shape& shape) {
  auto layout = graph::reshaped(layout_of(self), shape);
  return layout ? make_reshaped(self, std::move(*layout)) : wrap(build::reshape(load(self), shape));
}

Tensor permuted(const Tensor& self, const Dims& order) {
  Layout layout = layout_of(self);
  layout.sizes = build::sizes_at(layout.sizes, order);
  for (std::size_t i = 0; i < order.size(); ++i) layout.strides[i] = self.strides()[order[i]];
  return make_view(self, std::move(layout),
                   [&](const Value& x) { return build::permute(x, order); });
}

Tensor sliced(const Tensor& self, int dim, const SymInt& start, const SymInt& length,
              std::int64_t step) {
  Layout layout = layout_of(self);
  layout.offset = layout.offset + start * layout.strides[dim];
  layout.sizes[dim] = length;
  // With one element the step no longer matters, and a huge one would overflow the stride.
  step = std::min(step, std::max<std::int64_t>(self.sym_sizes()[dim].max(), 1));
  layout.strides[dim] *= step;
  return make_view(self, std::move(layout),
                   [&](const Value& x) { return build::narrow(x, dim, start, length, step); });
}

}  // namespace

Tensor Tensor::view(const SymIntArrayRef& size) const {
  const Shape shape = resolve_shape("view", sym_sizes(), size);
  auto layout = graph::reshaped(layout_of(*this), shape);
  if (!layout) {
    fail("view: a tensor of shape {} and strides {} cannot be viewed as {}; use reshape()",
         shape_text(*this), list_text(strides()), graph::to_string(shape));
  }
  return make_reshaped(*this, std::move(*layout));
}

Tensor Tensor::reshape(const SymIntArrayRef& shape) const {
  return reshape_or_copy(*this, resolve_shape("reshape", sym_sizes(), shape));
}

Tensor Tensor::flatten(std::int64_t start_dim, std::int64_t end_dim) const {
  Shape shape = dim() == 0 ? Shape{1} : sym_sizes();
  const auto first = shape.begin() + wrap_dim("flatten", start_dim, std::ssize(shape));
  const auto last = shape.begin() + wrap_dim("flatten", end_dim, std::ssize(shape));
  if (first > last) fail("flatten: start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (first == last && dim() > 0) return *this;
  *first = graph::element_count({first, last + 1});
  shape.erase(first + 1, last + 1);
  return reshape_or_copy(*this, shape);
}

Tensor Tensor::unflatten(std::int64_t dim, const SymIntArrayRef& sizes) const {
  const int d = wrap_dim("unflatten", dim, this->dim());
  if (sizes.empty()) fail("unflatten: the list of sizes is empty");
  const Shape parts = resolve_shape("unflatten", {sym_size(d)}, sizes);
  Shape shape = sym_sizes();
  shape.insert(shape.erase(shape.begin() + d), parts.begin(), parts.end());
  return reshape(shape);
}

Tensor Tensor::squeeze() const { return squeeze(build::all_dims(static_cast<int>(dim()))); }

Tensor Tensor::squeeze(const IntArrayRef& dim) const {
  Dims dims = dim.empty() ? Dims() : wrap_dims("squeeze", dim, this->dim());
  std::erase_if(dims, [&](int d) { return sym_sizes()[d] != 1; });
  Layout layout = layout_of(*this);
  for (std::size_t i = dims.size(); i-- > 0;) erase_dim(layout, dims[i]);
  return make_reshaped(*this, std::move(layout));
}

Tensor Tensor::unsqueeze(std::int64_t dim) const {
  const int at = wrap_dim("unsqueeze", dim, this->dim() + 1);
  Layout layout = layout_of(*this);
  const std::int64_t stride = at == this->dim() ? 1 : layout.sizes[at].max() * layout.strides[at];
  layout.sizes.insert(layout.sizes.begin() + at, 1);
  layout.strides.insert(layout.strides.begin() + at, stride);
  checked_shape("unsqueeze", layout.sizes);
  return make_reshaped(*this, std::move(layout));
}

Tensor Tensor::permute(const IntArrayRef& dims) const {
  if (std::ssize(dims) != dim()) {
    fail("permute: {} is not an order of the dimensions of {}", list_text(dims), shape_text(*this));
  }
  wrap_dims("permute", dims, dim());
  Dims order;
  for (const std::int64_t d : dims) order.push_back(wrap_dim("permute", d, dim()));
  return permuted(*this, order);
}

Tensor Tensor::transpose(std::int64_t dim0, std::int64_t dim1) const {
  Dims order = build::all_dims(static_cast<int>(dim()));
  const int a = wrap_dim("transpose", dim0, std::max<std::int64_t>(dim(), 1));
  const int b = wrap_dim("transpose", dim1, std::max<std::int64_t>(dim(), 1));
  if (a != b) std::swap(order[a], order[b]);
  return permuted(*this, order);
}

Tensor Tensor::movedim(std::int64_t source, std::int64_t destination) const {
  const int from = wrap_dim("movedim", source, std::max<std::int64_t>(dim(), 1));
  const int to = wrap_dim("movedim", destination, std::max<std::int64_t>(dim(), 1));
  Dims order = build::other_dims(static_cast<int>(dim()), {from});
  if (dim() > 0) order.insert(order.begin() + to, from);
  return permuted(*this, order);
}

Tensor Tensor::t() const {
  if (dim() > 2) fail("t: expected at most 2 dimensions, but the shape is {}", shape_text(*this));
  return transpose(0, -1);
}

Tensor Tensor::expand(const SymIntArrayRef& size) const {
  const std::int64_t added = std::ssize(size) - dim();
  Layout layout{size, graph::Strides(size.size()), layout_of(*this).offset, is_complex()};
  for (std::int64_t own = 0; own < dim() && added >= 0; ++own) {
    SymInt& wanted = layout.sizes[own + added];
    const SymInt& present = sym_sizes()[own];
    if (wanted.is_same(-1)) wanted = present;
    const bool repeats = graph::is_unit(present) ? !graph::is_unit(wanted) : present != wanted;
    layout.strides[own + added] = repeats ? 0 : strides()[own];
  }
  const Shape shape = checked_shape("expand", layout.sizes);
  check_broadcasts_to("expand", sym_sizes(), shape);
  for (std::int64_t d = added; d-- > 0;) {
    if (graph::is_unit(shape[d]) && dim() > 0) {
      layout.strides[d] = shape[d + 1].max() * layout.strides[d + 1];
    }
  }
  return make_view(*this, std::move(layout),
                   [&](const Value& x) { return build::expand(x, shape); });
}

Tensor Tensor::narrow(std::int64_t dim, const SymInt& start, const SymInt& length) const {
  const int d = wrap_dim("narrow", dim, this->dim());
  const SymInt& size = sym_sizes()[d];
  const SymInt first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail("narrow: {} elements from {} do not fit in dimension {} of {}", length.hint(),
         start.hint(), dim, shape_text(*this));
  }
  return sliced(*this, d, first, length, 1);
}

Tensor Tensor::slice(std::int64_t dim, const std::optional<SymInt>& start,
                     const std::optional<SymInt>& end, std::int64_t step) const {
  const int d = wrap_dim("slice", dim, this->dim());
  if (step <= 0) fail("slice: the step is {}, but must be positive", step);
  const SymInt& size = sym_sizes()[d];
  const auto bound = [&](const SymInt& given, const SymInt& least) {
    const SymInt position = given < 0 ? given + size : given;
    return position < least ? least : std::min(position, size);
  };
  const SymInt first = start ? bound(*start, 0) : 0;
  const SymInt last = end ? bound(*end, first) : size;
  return sliced(*this, d, first, (last - first - 1) / step + 1, step);
}

Tensor Tensor::select(std::int64_t dim, const SymInt& index) const {
  const int d = wrap_dim("select", dim, this->dim());
  const SymInt& size = sym_sizes()[d];
  const SymInt position = index < 0 ? index + size : index;
  if (position < 0 || position >= size) {
    fail("select: index {} is out of range for dimension {} of {}", index.hint(), dim,
         shape_text(*this));
  }
  Layout layout = layout_of(*this);
  layout.offset = layout.offset + position * layout.strides[d];
  erase_dim(layout, d);
  const Shape shape = layout.sizes;
  return make_view(*this, std::move(layout), [&](const Value& x) {
    return build::reshape(build::narrow(x, d, position, 1), shape);
  });
}

std::vector<Tensor> Tensor::split(std::int64_t split_size, std::int64_t dim) const {
  const int d = wrap_dim("split", dim, this->dim());
  const std::int64_t total = size(d);
  if (split_size < 0 || (split_size == 0 && total > 0)) {
    fail("split: the size of a part is {}, but must be positive", split_size);
  }
  std::vector<Tensor> parts;
  for (std::int64_t start = 0; start < total || parts.empty();) {
    const std::int64_t length = std::min(split_size, total - start);
    parts.push_back(sliced(*this, d, start, length, 1));
    start += length;
  }
  return parts;
}

std::vector<Tensor> Tensor::split(const IntArrayRef& split_sizes, std::int64_t dim) const {
  const int d = wrap_dim("split", dim, this->dim());
  std::vector<Tensor> parts;
  SymInt start = 0;
  for (const std::int64_t length : split_sizes) {
    if (length < 0 || length > sym_size(d) - start) break;
    parts.push_back(sliced(*this, d, start, length, 1));
    start = start + length;
  }
  if (parts.size() != split_sizes.size() || start != sym_size(d)) {
    fail("split: the sizes {} do not make up dimension {} of {}", list_text(split_sizes), dim,
         shape_text(*this));
  }
  return parts;
}

std::vector<Tensor> Tensor::chunk(std::int64_t chunks, std::int64_t dim) const {
  const std::int64_t total = size(wrap_dim("chunk", dim, this->dim()));
  if (chunks <= 0) fail("chunk: the number of chunks is {}, but must be positive", chunks);
  if (total == 0) return split(std::vector<std::int64_t>(chunks), dim);
  return split((total - 1) / chunks + 1, dim);
}

std::vector<Tensor> Tensor::unbind(std::int64_t dim) const {
  std::vector<Tensor> slices(size(wrap_dim("unbind", dim, this->dim())));
  for (std::int64_t i = 0; i < std::ssize(slices); ++i) slices[i] = select(dim, i);
  return slices;
}

Tensor Tensor::diagonal(std::int64_t offset, std::int64_t dim1, std::int64_t dim2) const {
  const int rows = wrap_dim("diagonal", dim1, dim()), columns = wrap_dim("diagonal", dim2, dim());
  if (rows == columns) fail("diagonal: dimensions {} and {} are the same", dim1, dim2);
  const Tensor corner = offset < 0 ? slice(rows, -SymInt(offset)) : slice(columns, offset);
  const Dims others = build::other_dims(static_cast<int>(dim()),
                                        {std::min(rows, columns), std::max(rows, columns)});
  Layout layout = layout_of(corner);
  erase_dim(layout, std::max(rows, columns));
  erase_dim(layout, std::min(rows, columns));
  layout.sizes.push_back(std::min(corner.sym_size(rows), corner.sym_size(columns)));
  layout.strides.push_back(stride(rows) + stride(columns));
  const Shape shape = layout.sizes;
  graph::AffineMap map(dim(), graph::axis_row(shape.size(), others.size()));
  for (std::size_t i = 0; i < others.size(); ++i) map[others[i]] = graph::axis_row(shape.size(), i);
  return make_view(corner, std::move(layout),
                   [&](const Value& x) { return build::view(x, shape, map); });
}

Tensor Tensor::unfold(std::int64_t dimension, std::int64_t size, std::int64_t step) const {
  if (dim() == 0) return unsqueeze(0).unfold(dimension, size, step).select(0, 0);
  const int d = wrap_dim("unfold", dimension, dim());
  if (size < 0 || size > sym_size(d) || step <= 0) {
    fail("unfold: windows of {} in steps of {} do not fit dimension {} of {}", size, step,
         dimension, shape_text(*this));
  }
  step = std::min(step, sym_size(d).max() + 1);
  Layout layout = layout_of(*this);
  layout.sizes[d] = (sym_size(d) - size) / step + 1;
  layout.sizes.emplace_back(size);
  layout.strides[d] *= step;
  layout.strides.push_back(stride(d));
  const Shape shape = checked_shape("unfold", layout.sizes);
  graph::AffineMap map = graph::identity_map(shape.size());
  map.pop_back();
  map[d].steps[d] = step;
  map[d].steps.back() = 1;
  return make_view(*this, std::move(layout),
                   [&](const Value& x) { return build::view(x, shape, map); });
}

Tensor Tensor::as_strided(const IntArrayRef& size, const IntArrayRef& stride,
                          std::optional<std::int64_t> storage_offset) const {
  Layout layout =
      checked_layout("as_strided", size, stride, storage_offset.value_or(this->storage_offset()));
  layout.has_pairs = is_complex();
  const Shape storage = impl()->cell->load()->shape;
  if (std::ranges::any_of(storage, &SymInt::is_symbolic)) {
    fail("as_strided: the storage {} has a symbolic size", graph::to_string(storage));
  }
  const std::int64_t room = graph::element_count(storage).value() / (is_complex() ? 2 : 1);
  if (!graph::is_empty(layout.sizes) && graph::extent(layout) > room) {
    fail("as_strided: the shape {} with strides {} from {} does not fit a storage of {} elements",
         list_text(size), list_text(stride), layout.offset.hint(), room);
  }
  Tensor view = view_of(*this, std::move(layout));
  if (GradMode::is_enabled() && history_of(*this)) take_history_from_base(view);
  return view;
}

Tensor view_as_real(const Tensor& self) {
  if (!self.is_complex())
    fail("view_as_real: expected complex numbers, but got {}", to_string(self.dtype()));
  return make_view(self, build::as_real(layout_of(self)),
                   [](const Value& z) { return build::as_real(z); });
}

Tensor view_as_complex(const Tensor& self) {
  if (self.dtype() != kFloat32 && self.dtype() != kFloat64) {
    fail("view_as_complex: expected float32 or float64, but got {}", to_string(self.dtype()));
  }
  Layout layout = layout_of(self);
  bool is_paired = self.dim() > 0 && layout.sizes.back().is_same(2) && layout.strides.back() == 1 &&
                   layout.offset % 2 == 0;
  for (std::int64_t dim = 0; dim < self.dim() - 1; ++dim) {
    is_paired = is_paired && (layout.strides[dim] % 2 == 0 || layout.sizes[dim].max() <= 1);
    layout.strides[dim] /= 2;
  }
  if (!is_paired) {
    fail(
        "view_as_complex: a tensor of shape {} and strides {} does not end in adjacent pairs at "
        "even positions",
        shape_text(self), list_text(self.strides()));
  }
  erase_dim(layout, static_cast<int>(self.dim()) - 1);
  layout.offset = layout.offset / 2;
  layout.has_pairs = true;
  return make_view(self, std::move(layout), build::as_complex);
}

Tensor real(const Tensor& self) {
  return self.is_complex() ? view_as_real(self).select(-1, 0) : self;
}

Tensor imag(const Tensor& self) {
  if (!self.is_complex())
    fail("imag: expected complex numbers, but got {}", to_string(self.dtype()));
  return view_as_real(self).select(-1, 1);
}

}  // namespace tg
