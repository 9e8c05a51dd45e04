// Copies whose every element comes from a place that the shapes alone decide.

#include <algorithm>
#include <utility>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using graph::Shape;

/// Each dimension of x as the inner part, or else the outer, of one that is `counts` times as long.
Value repeated(const char* op, const Value& x, const std::vector<std::int64_t>& counts,
               bool inner) {
  Shape split, merged;
  build::Dims added;
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (counts[dim] < 0) fail("{}: the count {} is negative", op, counts[dim]);
    merged.push_back(x.shape()[dim] * counts[dim]);
    split.push_back(x.shape()[dim]);
    if (counts[dim] == 1) continue;
    added.push_back(static_cast<int>(split.size()) - (inner ? 1 : 0));
    split.insert(split.begin() + added.back(), counts[dim]);
  }
  return build::reshape(build::spread(x, checked_shape(op, split), added), merged);
}

Tensor triangle(const char* op, const Tensor& self, std::int64_t diagonal, bool lower) {
  if (self.dim() < 2) fail("{}: expected a matrix or more, but got {}", op, shape_text(self));
  const Value x = load(self);
  const auto position = [&](int dim) {
    return build::coordinate(x.shape(), dim, kInt64, x.device());
  };
  const Value offset = position(x.rank() - 1) - position(x.rank() - 2);
  const Value edge = build::parameter_like(offset, diagonal);
  return wrap(build::select(lower ? offset <= edge : edge <= offset, x, 0));
}

/// The `count` elements that go before the start of dimension `dim`, or else after its end.
Tensor border(std::string_view mode, const Tensor& x, std::int64_t dim, std::int64_t count,
              bool before) {
  const std::int64_t size = x.size(dim);
  const std::int64_t most = mode == "reflect" ? size - 1 : size;
  if (size == 0 || (mode != "replicate" && count > most)) {
    fail(R"(pad: dimension {} of {} is too short for a padding of {} in the mode "{}")", dim,
         shape_text(x), count, mode);
  }
  if (mode == "circular") return x.narrow(dim, before ? size - count : 0, count);
  if (mode == "reflect") return x.narrow(dim, before ? 1 : size - 1 - count, count).flip(dim);
  Shape shape = x.sym_sizes();
  shape[dim] = count;
  return x.narrow(dim, before ? 0 : size - 1, 1).expand(shape);
}

}  // namespace

Value build::flip(const Value& x, const Dims& dims) {
  Value fixed = x;
  AffineMap map = graph::identity_map(x.rank());
  for (const int dim : dims) {
    fixed = with_fixed_size(fixed, dim);
    map[dim].steps[dim] = -1;
    map[dim].offset = fixed.shape()[dim].max() - 1;
  }
  return expand(view(fixed, fixed.shape(), std::move(map)), x.shape());
}

Tensor Tensor::flip(const IntArrayRef& dims) const {
  if (dims.empty()) return clone();
  return wrap_like(build::flip(load(*this), wrap_dims("flip", dims, dim())), {this});
}

Tensor Tensor::roll(const IntArrayRef& shifts, const IntArrayRef& dims) const {
  if (dims.empty() && shifts.size() == 1) return flatten().roll(shifts, 0).view(sym_sizes());
  if (shifts.size() != dims.size() || dims.empty()) {
    fail("roll: the shifts {} do not match the dimensions {}", list_text(shifts), list_text(dims));
  }
  Tensor rolled = clone();
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const int d = wrap_dim("roll", dims[i], dim());
    if (size(d) == 0) continue;
    const std::int64_t cut = (size(d) - shifts[i] % size(d)) % size(d);
    if (cut > 0) rolled = cat({rolled.slice(d, cut), rolled.slice(d, 0, cut)}, d);
  }
  return rolled;
}

Tensor Tensor::repeat(const IntArrayRef& repeats) const {
  if (std::ssize(repeats) < dim()) {
    fail("repeat: {} has no count for each dimension of {}", list_text(repeats), shape_text(*this));
  }
  Shape shape = sym_sizes();
  shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  return wrap(repeated("repeat", build::expand(load(*this), shape), repeats, true));
}

Tensor Tensor::tile(const IntArrayRef& dims) const {
  IntArrayRef repeats = dims;
  repeats.insert(repeats.begin(), std::max<std::int64_t>(dim() - std::ssize(dims), 0), 1);
  return repeat(repeats);
}

Tensor Tensor::repeat_interleave(std::int64_t repeats, std::optional<std::int64_t> dim) const {
  if (!dim) return flatten().repeat_interleave(repeats, 0);
  std::vector<std::int64_t> counts(this->dim(), 1);
  counts.at(wrap_dim("repeat_interleave", *dim, this->dim())) = repeats;
  return wrap(repeated("repeat_interleave", load(*this), counts, false));
}

Tensor Tensor::tril(std::int64_t diagonal) const { return triangle("tril", *this, diagonal, true); }
Tensor Tensor::triu(std::int64_t diagonal) const {
  return triangle("triu", *this, diagonal, false);
}

Tensor Tensor::diag(std::int64_t diagonal) const {
  if (dim() == 2) return this->diagonal(diagonal).clone();
  if (dim() != 1) fail("diag: expected a vector or a matrix, but got {}", shape_text(*this));
  const SymInt side = sym_size(0) + diagonal * SymInt(diagonal < 0 ? -1 : 1);
  const Tensor matrix = zeros({side, side}, options());
  matrix.diagonal(diagonal).copy_(*this);
  return matrix;
}

Tensor pad(const Tensor& self, const IntArrayRef& pad, std::string_view mode,
           std::optional<double> value) {
  if (mode == "constant") return constant_pad_nd(self, pad, value.value_or(0));
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail(R"(pad: the mode is "{}", but must be "constant", "reflect", "replicate" or "circular")",
         mode);
  }
  if (value.value_or(0) != 0) fail(R"(pad: the mode "{}" takes no value)", mode);
  check_padding("pad", self, pad);
  IntArrayRef crop = pad;
  for (std::int64_t& amount : crop) amount = std::min<std::int64_t>(amount, 0);
  // As in PyTorch, only a circular border is taken from what cropping leaves.
  Tensor padded = mode == "circular" ? constant_pad_nd(self, crop) : self;
  for (std::int64_t pair = 0; pair < std::ssize(pad) / 2; ++pair) {
    const std::int64_t dim = self.dim() - 1 - pair;
    std::vector<Tensor> parts;
    if (const std::int64_t count = pad[2 * pair]; count > 0) {
      parts.push_back(border(mode, padded, dim, count, true));
    }
    parts.push_back(padded);
    if (const std::int64_t count = pad[2 * pair + 1]; count > 0) {
      parts.push_back(border(mode, padded, dim, count, false));
    }
    padded = cat(parts, dim);
  }
  return mode == "circular" ? padded : constant_pad_nd(padded, crop);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") {
    fail(R"(meshgrid: indexing is "{}", but must be "ij" or "xy")", indexing);
  }
  build::Dims places = build::all_dims(static_cast<int>(tensors.size()));
  if (indexing == "xy" && places.size() > 1) std::swap(places[0], places[1]);
  Shape shape(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    check_alike("meshgrid", tensors[0], {tensors[i]});
    if (tensors[i].dim() > 1)
      fail("meshgrid: expected vectors, but got {}", shape_text(tensors[i]));
    shape[places[i]] = tensors[i].sym_numel();
  }
  std::vector<Tensor> grids;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Shape line(tensors.size(), 1);
    line[places[i]] = shape[places[i]];
    grids.push_back(tensors[i].view(line).expand(shape));
  }
  return grids;
}

}  // namespace tg
