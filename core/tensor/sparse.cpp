#include "tg/sparse.hpp"

#include <utility>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/creation.hpp"
#include "tg/indexing.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

/// Each value's row-major position among the sparse dimensions, or -1 if it lies outside them.
Tensor sparse_positions(const SparseTensor& sparse) {
  std::vector<Value> coordinates;
  for (const Tensor& row : sparse.indices().unbind()) coordinates.push_back(load(row));
  const auto first = sparse.sizes().begin();
  return wrap(build::linear_index(coordinates, {first, first + sparse.sparse_dim()}));
}

/// `count` rows of zeros, to which row i of `rows` is added at `places[i]`.
Tensor add_rows(std::int64_t count, const Tensor& places, const Tensor& rows) {
  std::vector<std::int64_t> shape = rows.sizes();
  shape[0] = count;
  return zeros(shape, rows.options()).index_add(0, places, rows);
}

void check_sparse_matrix(const char* op, const SparseTensor& sparse) {
  if (sparse.sparse_dim() != 2 || sparse.dense_dim() != 0) {
    fail("{}: expected a sparse matrix, but got {} with {} sparse dimensions", op,
         list_text(sparse.sizes()), sparse.sparse_dim());
  }
}

}  // namespace

SparseTensor::SparseTensor(Tensor indices, Tensor values, std::vector<std::int64_t> sizes,
                           bool is_coalesced)
    : indices_(std::move(indices)),
      values_(std::move(values)),
      sizes_(std::move(sizes)),
      is_coalesced_(is_coalesced || nnz() < 2) {}

SparseTensor sparse_coo_tensor(const Tensor& indices, const Tensor& values,
                               const IntArrayRef& size) {
  const char* op = "sparse_coo_tensor";
  check_same_device(op, indices, values);
  if (indices.dtype() != kInt64 && indices.dtype() != kInt32) {
    fail("{}: the indices must be int64 or int32, but are {}", op, to_string(indices.dtype()));
  }
  if (indices.dim() != 2 || indices.size(0) == 0 || values.dim() == 0 ||
      indices.size(1) != values.size(0)) {
    fail("{}: the indices {} must have a column for each of the values {}", op, shape_text(indices),
         shape_text(values));
  }
  std::vector<std::int64_t> sizes = size;
  const std::vector<std::int64_t> dense = values.sizes();
  if (sizes.empty()) {
    sizes.resize(indices.size(0));
    if (dense[0] > 0) sizes = (indices.amax(1) + 1).to_vector<std::int64_t>();
    sizes.insert(sizes.end(), dense.begin() + 1, dense.end());
  }
  checked_shape(op, sizes);
  if (std::ssize(sizes) != indices.size(0) + values.dim() - 1 ||
      !std::equal(dense.begin() + 1, dense.end(), sizes.begin() + indices.size(0))) {
    fail("{}: the size {} does not fit the indices {} and the values {}", op, list_text(sizes),
         shape_text(indices), shape_text(values));
  }
  return {indices.to(kInt64), values, std::move(sizes), false};
}

SparseTensor Tensor::to_sparse() const {
  if (dim() == 0) fail("to_sparse: a tensor of no dimensions has no coordinates");
  const Tensor indices = nonzero().t().contiguous().realize();
  const std::vector<Tensor> rows = indices.unbind();
  return {indices, index({rows.begin(), rows.end()}), sizes(), true};
}

std::int64_t SparseTensor::size(std::int64_t dim) const {
  return sizes_[wrap_dim("size", dim, this->dim())];
}

SparseTensor SparseTensor::coalesce() const {
  if (is_coalesced_) return *this;
  const auto [positions, order] = sparse_positions(*this).sort();
  realize({positions, order});
  if (positions[0].item<std::int64_t>() < 0 ||
      (sparse_dim() == 1 && positions[-1].item<std::int64_t>() >= sizes_[0])) {
    fail("coalesce: an index is out of range for the size {}", list_text(sizes_));
  }
  const Tensor is_first = positions != constant_pad_nd(positions, {1, -1}, -1);
  const Tensor firsts = order.masked_select(is_first);
  const Tensor sums =
      add_rows(firsts.size(0), is_first.cumsum(0) - 1, values_.index_select(0, order));
  return {indices_.index_select(1, firsts), sums, sizes_, true};
}

SparseTensor SparseTensor::to(const TensorOptions& options) const {
  const Tensor values = values_.to(options);
  return {indices_.to(values.device()), values, sizes_, is_coalesced_};
}

SparseTensor SparseTensor::t() const {
  check_sparse_matrix("t", *this);
  return {indices_.flip(0), values_, {sizes_[1], sizes_[0]}, false};
}

Tensor SparseTensor::to_dense() const {
  const SymInt count = graph::element_count({sizes_.begin(), sizes_.begin() + sparse_dim()});
  return add_rows(count.value(), sparse_positions(*this), values_).view(sizes_);
}

Tensor SparseTensor::matmul(const Tensor& dense) const {
  check_sparse_matrix("matmul", *this);
  check_alike("matmul", values_, {dense});
  if (dense.dim() == 0 || dense.dim() > 2 || dense.size(0) != sizes_[1]) {
    fail("matmul: the shapes {} and {} cannot be multiplied", list_text(sizes_), shape_text(dense));
  }
  const DType wide = build::widened(dtype());
  const Tensor weights = (dense.dim() == 2 ? values_.unsqueeze(1) : values_).to(wide);
  return add_rows(sizes_[0], indices_[0], weights * dense.index_select(0, indices_[1])).to(dtype());
}

}  // namespace tg
