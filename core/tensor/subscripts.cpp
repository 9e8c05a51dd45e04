// Python's subscripts, and the selections whose size depends on data.

#include <algorithm>
#include <utility>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/creation.hpp"
#include "tg/indexing.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using graph::Shape;
using indexing::TensorIndex;

bool is_mask(const Tensor& tensor) { return tensor.dtype() == kBool; }

std::int64_t dims_taken(const TensorIndex& index) {
  if (const auto* tensor = std::get_if<Tensor>(&index.value())) {
    return is_mask(*tensor) ? tensor->dim() : 1;
  }
  const bool takes_one = std::holds_alternative<SymInt>(index.value()) ||
                         std::holds_alternative<indexing::Slice>(index.value());
  return takes_one ? 1 : 0;
}

/// A tensor subscript, and the first dimension of the view that it applies to.
struct Picker {
  std::int64_t dim;
  Tensor tensor;
};

/// The view that numbers, slices and new axes make, and the tensors that are left to apply.
struct Subscripts {
  Subscripts(const char* op, const Tensor& self, const std::vector<TensorIndex>& indices)
      : op(op), view(self) {
    std::int64_t untaken = self.dim();
    for (const TensorIndex& index : indices) untaken -= dims_taken(index);
    if (untaken < 0) fail("{}: too many subscripts for a tensor of shape {}", op, shape_text(self));
    const auto is_ellipsis = [](const TensorIndex& index) {
      return std::holds_alternative<indexing::EllipsisType>(index.value());
    };
    if (std::ranges::count_if(indices, is_ellipsis) > 1) fail("{}: there are two ellipses", op);
    for (const TensorIndex& index : indices) {
      if (is_ellipsis(index)) next += untaken;
      std::visit([this](const auto& subscript) { apply(subscript); }, index.value());
    }
  }

  void apply(indexing::EllipsisType /*ellipsis*/) {}
  void apply(std::nullopt_t /*new_axis*/) { view = view.unsqueeze(next++); }
  void apply(bool keeps) { apply(full({}, keeps, view.device())); }
  void apply(const SymInt& position) { view = view.select(next, position); }
  void apply(const indexing::Slice& s) { view = view.slice(next++, s.start, s.stop, s.step); }

  void apply(const Tensor& tensor) {
    if (!is_mask(tensor) && tensor.dtype() != kInt64 && tensor.dtype() != kInt32) {
      fail("{}: an index must be int64, int32 or bool, but is {}", op, to_string(tensor.dtype()));
    }
    check_same_device(op, view, tensor);
    if (is_mask(tensor) && tensor.dim() == 0) {
      view = view.unsqueeze(next);
      apply(tensor.unsqueeze(0));
      return;
    }
    if (is_mask(tensor)) {
      const auto first = view.sym_sizes().begin() + next;
      check_shape(op, "the mask", tensor, {first, first + tensor.dim()});
    }
    pickers.push_back({next, tensor});
    next += is_mask(tensor) ? tensor.dim() : 1;
  }

  const char* op;
  Tensor view;
  std::vector<Picker> pickers;
  std::int64_t next = 0;
};

/// The view as rows, with the dimensions that tensors index merged into the first one.
class PickedRows {
 public:
  explicit PickedRows(const Subscripts& subscripts) : view_(subscripts.view) {
    std::vector<Tensor> positions;
    for (const auto& [dim, tensor] : subscripts.pickers) {
      int at = static_cast<int>(dim);
      for (const Tensor& own : is_mask(tensor) ? tensor.nonzero().unbind(1) : std::vector{tensor}) {
        picks_ = broadcast_shapes(subscripts.op, picks_, own.sym_sizes());
        positions.push_back(own);
        order_.push_back(at++);
      }
    }
    const Shape sizes = build::sizes_at(view_.sym_sizes(), order_);
    row_count_ = graph::element_count(sizes);
    if (row_count_ == 0 && graph::element_count(picks_) > 0) {
      fail("{}: a tensor of shape {} has no elements to index", subscripts.op, shape_text(view_));
    }
    std::vector<Value> coordinates;
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const Value given = build::expand(build::cast(load(positions[i]), kInt64), picks_);
      coordinates.push_back(
          build::select(given < 0, given + build::size_like(given, sizes[i]), given));
    }
    rows_ = build::reshape(build::linear_index(coordinates, sizes), {graph::element_count(picks_)});
    // Indexed dimensions that stand together keep their place, and others go to the front.
    const bool are_adjacent = order_.back() - order_.front() + 1 == std::ssize(order_);
    before_ = are_adjacent ? order_.front() : 0;
    const build::Dims others = build::other_dims(static_cast<int>(view_.dim()), order_);
    row_shape_ = build::sizes_at(view_.sym_sizes(), others);
    order_.insert(order_.end(), others.begin(), others.end());
  }

  Shape result_shape() const {
    Shape shape = row_shape_;
    shape.insert(shape.begin() + before_, picks_.begin(), picks_.end());
    return shape;
  }

  Value read() const {
    const Value picked = build::gather(table(), 0, index());
    Shape shape = picks_;
    shape.insert(shape.end(), row_shape_.begin(), row_shape_.end());
    return build::permute(build::reshape(picked, shape), build::inverse(picks_first()));
  }

  /// The view, with `part` of the result's shape written to it.
  Value written(const Value& part, bool add) const {
    const Value places = index();
    const Value rows = build::reshape(build::permute(part, picks_first()), places.shape());
    const Value whole = build::scatter(table(), 0, places, rows, add);
    return build::permute(build::reshape(whole, build::sizes_at(view_.sym_sizes(), order_)),
                          build::inverse(order_));
  }

 private:
  Shape rows_of(const SymInt& count) const {
    Shape shape = row_shape_;
    shape.insert(shape.begin(), count);
    return shape;
  }
  Value table() const {
    return build::reshape(build::permute(load(view_), order_), rows_of(row_count_));
  }
  Value index() const {
    const Shape shape = rows_of(rows_.shape()[0]);
    return build::spread(rows_, shape, build::other_dims(static_cast<int>(shape.size()), {0}));
  }
  build::Dims picks_first() const {
    build::Dims dims = build::all_dims(static_cast<int>(picks_.size() + row_shape_.size()));
    std::rotate(dims.begin(), dims.begin() + before_, dims.begin() + before_ + std::ssize(picks_));
    return dims;
  }

  const Tensor& view_;
  /// The view's dimensions, with the indexed ones first.
  build::Dims order_;
  Shape picks_, row_shape_;
  SymInt row_count_;
  Value rows_;
  int before_ = 0;
};

/// The row-major positions of the elements that are not zero.
Tensor flat_nonzero(const Tensor& self) {
  const Tensor is_kept = self.detach().to(kBool).reshape(self.numel());
  if (self.numel() == 0) return zeros(0, self.options().dtype(kInt64));
  const Tensor ends = is_kept.cumsum(0).realize();
  const auto count = ends[-1].item<std::int64_t>();
  // The others all go to a spare place at the end.
  const Tensor places = where(is_kept, ends - 1, count);
  return zeros(count + 1, ends.options())
      .scatter(0, places, arange(self.numel(), ends.options()))
      .narrow(0, 0, count);
}

}  // namespace

Value build::linear_index(const std::vector<Value>& coordinates, const Shape& sizes) {
  if (coordinates.size() == 1) return coordinates[0];
  Value linear = constant_like(coordinates[0], 0);
  Value fits = linear == 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Value size = size_like(linear, sizes[i]);
    fits = fits & (0 <= coordinates[i]) & (coordinates[i] < size);
    linear = linear * size + coordinates[i];
  }
  return select(fits, linear, -1);
}

TensorIndex::TensorIndex(const char* ellipsis) : value_(Ellipsis) {
  if (ellipsis == nullptr || std::string_view(ellipsis) != "...") {
    fail(R"(index: the only text that is a subscript is "...")");
  }
}

Tensor Tensor::operator[](const Tensor& index) const { return this->index({index}); }

Tensor Tensor::index(const std::vector<TensorIndex>& indices) const {
  const Subscripts subscripts("index", *this, indices);
  if (!subscripts.pickers.empty()) return wrap(PickedRows(subscripts).read());
  return subscripts.view.is_same(*this) ? view(sym_sizes()) : subscripts.view;
}

const Tensor& Tensor::index_put_(const std::vector<TensorIndex>& indices, const Operand& value,
                                 bool accumulate) const {
  const char* op = "index_put_";
  const Subscripts subscripts(op, *this, indices);
  const Tensor& target = subscripts.view;
  if (!value.tensor()) check_fits(op, value.scalar(), dtype());
  Tensor source =
      value.tensor() ? value.tensor()->to(options()) : full({}, value.scalar(), options());
  const auto fit_to = [&](const Shape& shape) {
    while (source.dim() > std::ssize(shape) && source.sym_size(0) == 1) source = source.squeeze(0);
    check_broadcasts_to(op, source.sym_sizes(), shape);
  };
  if (subscripts.pickers.empty()) {
    fit_to(target.sym_sizes());
    accumulate ? target.add_(source) : target.copy_(source);
    return *this;
  }
  if (const auto& [dim, mask] = subscripts.pickers[0];
      subscripts.pickers.size() == 1 && is_mask(mask) && source.dim() == 0) {
    // One value under one mask needs no count of the places, and so no wait.
    Shape aligned = mask.sym_sizes();
    aligned.resize(target.dim() - dim, 1);
    target.take(op, where(mask.reshape(aligned), accumulate ? target + source : source, target));
    return *this;
  }
  const PickedRows rows(subscripts);
  fit_to(rows.result_shape());
  Tensor written = wrap(rows.written(build::expand(load(source), rows.result_shape()), accumulate));
  target.take(op, std::move(written));
  return *this;
}

Tensor Tensor::nonzero() const {
  Tensor rest = flat_nonzero(*this);
  if (dim() == 0 || rest.numel() == 0) return zeros({rest.numel(), dim()}, rest.options());
  std::vector<Tensor> coordinates(dim());
  for (std::int64_t d = dim(); d-- > 0;) {
    coordinates[d] = rest.fmod(size(d));
    rest = rest.div(size(d), "trunc");
  }
  return stack(coordinates, 1);
}

Tensor Tensor::masked_select(const Tensor& mask) const {
  check_same_device("masked_select", *this, mask);
  check_mask("masked_select", mask);
  const Shape shape = broadcast_shapes("masked_select", sym_sizes(), mask.sym_sizes());
  return expand(shape).flatten().index_select(0, flat_nonzero(mask.expand(shape)));
}

}  // namespace tg
