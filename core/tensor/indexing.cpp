// Operations that copy elements to other places: indexing by tensors, joining and padding.

#include <algorithm>
#include <utility>

#include "autograd/tape.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tg/ops.hpp"

namespace tg {

using build::cast;
using graph::Shape;

namespace {

/// The slices along `dim` that the one-dimensional `index` names.
Value take_slices(const Value& x, int dim, const Value& index) {
  Shape shape = x.shape();
  shape[dim] = index.shape()[0];
  return build::gather(x, dim, build::spread(index, shape, build::other_dims(x.rank(), {dim})));
}

Value load_index(const char* op, const Tensor& self, int dim, const Tensor& index) {
  check_same_device(op, self, index);
  if (index.dtype() != kInt64 && index.dtype() != kInt32) {
    fail("{}: an index must be int64 or int32, but is {}", op, to_string(index.dtype()));
  }
  if (self.dim() > 0 && self.sym_size(dim) == 0 && index.sym_numel() > 0) {
    fail("{}: dimension {} of {} has no elements to index", op, dim, shape_text(self));
  }
  return load(index);
}

/// Gathering and scattering treat a tensor of no dimensions as one of one element.
Value at_least_1d(const Value& x) { return x.rank() == 0 ? build::expand(x, {1}) : x; }

int indexed_dim(const char* op, const Tensor& self, std::int64_t dim) {
  return wrap_dim(op, dim, std::max<std::int64_t>(self.dim(), 1));
}

/// The index has the tensor's rank, and is no larger in any dimension but `free`.
void check_covers(const char* op, const Value& x, const Value& index, int free) {
  bool covers = x.rank() == index.rank();
  for (int d = 0; covers && d < x.rank(); ++d) {
    covers = d == free || index.shape()[d] <= x.shape()[d];
  }
  if (!covers) {
    fail("{}: an index of shape {} does not fit a tensor of shape {}", op,
         graph::to_string(index.shape()), graph::to_string(x.shape()));
  }
}

Tensor scattered(const char* op, const Tensor& self, std::int64_t dim, const Tensor& index,
                 const Operand& src, bool add) {
  const int d = indexed_dim(op, self, dim);
  const Value base = at_least_1d(load(self));
  const Value places = at_least_1d(load_index(op, self, d, index));
  check_covers(op, base, places, d);
  Value part;
  if (src.tensor()) {
    check_alike(op, self, {*src.tensor()});
    part = at_least_1d(load(*src.tensor()));
    check_covers(op, part, places, -1);
    part = build::view(part, places.shape(), graph::identity_map(places.shape().size()));
  } else {
    check_fits(op, src.scalar(), self.dtype());
    part = build::parameter(src.scalar(), self.dtype(), places.shape(), self.device());
  }
  return wrap_like(build::reshape(build::scatter(base, d, places, part, add), self.sym_sizes()),
                   {&self});
}

/// Writes or adds slice i of `source` along `dim` to slice `index[i]` of `self`.
Tensor put_slices(const char* op, const Tensor& self, std::int64_t dim, const Tensor& index,
                  const Operand& source, bool add) {
  const int d = indexed_dim(op, self, dim);
  if (index.dim() > 1)
    fail("{}: the index must have one dimension, but is {}", op, shape_text(index));
  Shape shape = self.dim() > 0 ? self.sym_sizes() : Shape{1};
  shape[d] = index.sym_numel();
  if (source.tensor() && self.dim() > 0) check_shape(op, "the source", *source.tensor(), shape);
  Shape line(shape.size(), 1);
  line[d] = shape[d];
  return scattered(op, self, d, index.reshape(line).expand(shape), source, add);
}

/// `whole` with `part` from `start` on along `dim`, as a selection, which fuses with its users.
Value select_part(const Value& whole, const Value& part, int dim, std::int64_t start) {
  graph::AffineMap map = graph::identity_map(whole.rank());
  map[dim].offset = -start;
  Value padded = build::padded_view(part, whole.shape(), std::move(map));
  if (start == 0) return padded;
  const DType counter = whole.shape()[dim].max() > INT32_MAX ? kInt64 : kInt32;
  const Value position = build::coordinate(whole.shape(), dim, counter, whole.device());
  return build::select(position < build::size_like(position, start), whole, padded);
}

/// The same as a write, which costs only the part's elements. Parts of one shape share a kernel.
Value write_part(const Value& whole, const Value& part, int dim, const SymInt& start) {
  graph::AffineMap map = graph::identity_map(whole.rank());
  map[dim].shifted = true;
  return build::update(whole, part, std::move(map), {start});
}

/// The parts, which differ only along `dim`, one after another.
Value join(const std::vector<Value>& parts, int dim) {
  // A selection looks at every part for each element, so it only pays for a few.
  constexpr std::size_t most_selected = 4;
  Shape shape = parts[0].shape();
  std::vector<SymInt> starts{0};
  for (const Value& part : parts) starts.push_back(starts.back() + part.shape()[dim]);
  shape[dim] = starts.back();
  const bool selects = parts.size() <= most_selected && !shape[dim].is_symbolic();
  Value whole =
      build::constant(0, parts[0].dtype(), checked_shape("cat", shape), parts[0].device());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const SymInt& start = starts[i];
    const Value next = selects
                           ? select_part(whole.detached(), parts[i].detached(), dim, start.hint())
                           : write_part(whole.detached(), parts[i].detached(), dim, start);
    // No part overwrites another, so the gradient goes on to the earlier ones with nothing zeroed.
    const auto rule = [dim, start, own = parts[i].shape()](autograd::Backward& b) {
      b.grads = {b.grad, build::expand(build::narrow(b.grad, dim, start, own[dim]), own)};
    };
    whole = autograd::record(next.node, {&whole, &parts[i]}, {rule});
  }
  return whole;
}

}  // namespace

Tensor Tensor::index_select(std::int64_t dim, const Tensor& index) const {
  const int d = wrap_dim("index_select", dim, this->dim());
  if (index.dim() > 1) {
    fail("index_select: the index must have one dimension, but is {}", shape_text(index));
  }
  const Value places = at_least_1d(load_index("index_select", *this, d, index));
  return wrap(take_slices(load(*this), d, places));
}

Tensor Tensor::gather(std::int64_t dim, const Tensor& index) const {
  const int d = indexed_dim("gather", *this, dim);
  const Value x = at_least_1d(load(*this));
  const Value places = at_least_1d(load_index("gather", *this, d, index));
  check_covers("gather", x, places, d);
  return wrap(build::reshape(build::gather(x, d, places), index.sym_sizes()));
}

Tensor Tensor::scatter(std::int64_t dim, const Tensor& index, const Operand& src) const {
  return scattered("scatter", *this, dim, index, src, false);
}

Tensor Tensor::scatter_add(std::int64_t dim, const Tensor& index, const Tensor& src) const {
  return scattered("scatter_add", *this, dim, index, src, true);
}

Tensor Tensor::index_add(std::int64_t dim, const Tensor& index, const Tensor& source,
                         const Scalar& alpha) const {
  const bool is_one = alpha.type() == kInt64 && alpha.integer().is_same(1);
  return put_slices("index_add", *this, dim, index, is_one ? source : source * alpha, true);
}

Tensor Tensor::index_copy(std::int64_t dim, const Tensor& index, const Tensor& source) const {
  return put_slices("index_copy", *this, dim, index, source, false);
}

Tensor Tensor::index_fill(std::int64_t dim, const Tensor& index, const Scalar& value) const {
  const SymInt size = this->dim() > 0 ? sym_size(indexed_dim("index_fill", *this, dim)) : 1;
  return put_slices("index_fill", *this, dim, where(index < 0, index + size, index), value, false);
}

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim) {
  if (tensors.empty()) fail("cat: the list of tensors is empty");
  // As in PyTorch, a tensor of shape [0] goes with any shape.
  const auto is_placeholder = [](const Tensor& t) { return graph::is_same(t.sym_sizes(), {0}); };
  const auto found = std::ranges::find_if_not(tensors, is_placeholder);
  const Tensor& first = found == tensors.end() ? tensors[0] : *found;
  const int d = wrap_dim("cat", dim, first.dim());
  DType dtype = first.dtype();
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  std::vector<Value> parts;
  for (const Tensor& tensor : tensors) {
    check_same_device("cat", first, tensor);
    if (is_placeholder(tensor) && first.dim() > 1) continue;
    Shape expected = first.sym_sizes();
    if (tensor.dim() == first.dim()) expected[d] = tensor.sym_size(d);
    if (tensor.sym_sizes() != expected) {
      fail("cat: the shapes {} and {} may differ only in dimension {}", shape_text(first),
           shape_text(tensor), dim);
    }
    parts.push_back(cast(load(tensor), dtype));
  }
  return wrap(join(parts, d));
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim) {
  if (tensors.empty()) fail("stack: the list of tensors is empty");
  const int d = wrap_dim("stack", dim, tensors[0].dim() + 1);
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) {
    check_same_device("stack", tensors[0], tensor);
    check_shape("stack", "one tensor", tensor, tensors[0].sym_sizes());
    slices.push_back(tensor.unsqueeze(d));
  }
  return cat(slices, d);
}

Tensor constant_pad_nd(const Tensor& self, const IntArrayRef& pad, const Scalar& value) {
  const char* op = "constant_pad_nd";
  check_padding(op, self, pad);
  check_fits(op, value, build::part_dtype(self.dtype()));
  Shape shape = self.sym_sizes();
  graph::AffineMap map = graph::identity_map(shape.size());
  for (std::size_t pair = 0; pair < pad.size() / 2; ++pair) {
    const std::size_t dim = shape.size() - 1 - pair;
    shape[dim] = shape[dim] + pad[2 * pair] + pad[2 * pair + 1];
    map[dim].offset = (-SymInt(pad[2 * pair])).hint();
  }
  return wrap(build::padded_view(load(self), checked_shape(op, shape), std::move(map),
                                 to_bits(value, self.dtype())));
}

}  // namespace tg
