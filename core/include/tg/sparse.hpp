#pragma once

#include <cstdint>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// A tensor in coordinate format: column i of `indices()` says where `values()[i]` lies, and values
/// with the same coordinates add up. Gradients reach the values.
class TG_API SparseTensor {
 public:
  const Tensor& indices() const { return indices_; }
  const Tensor& values() const { return values_; }
  const std::vector<std::int64_t>& sizes() const { return sizes_; }
  std::int64_t size(std::int64_t dim) const;
  std::int64_t dim() const { return std::ssize(sizes_); }
  std::int64_t sparse_dim() const { return indices_.size(0); }
  std::int64_t dense_dim() const { return values_.dim() - 1; }
  std::int64_t nnz() const { return values_.size(0); }
  DType dtype() const { return values_.dtype(); }
  Device device() const { return values_.device(); }

  /// Whether the coordinates are known to be unique, and in row-major order.
  bool is_coalesced() const { return is_coalesced_; }
  /// It waits for the indices, on which the number of values depends.
  SparseTensor coalesce() const;
  SparseTensor to(const TensorOptions& options) const;
  SparseTensor t() const;
  Tensor to_dense() const;
  /// A sparse matrix times a dense matrix or vector.
  Tensor matmul(const Tensor& dense) const;
  Tensor mm(const Tensor& dense) const { return matmul(dense); }

 private:
  friend class Tensor;
  friend TG_API SparseTensor sparse_coo_tensor(const Tensor&, const Tensor&, const IntArrayRef&);
  TG_LOCAL SparseTensor(Tensor indices, Tensor values, std::vector<std::int64_t> sizes,
                        bool is_coalesced);

  Tensor indices_, values_;
  std::vector<std::int64_t> sizes_;
  bool is_coalesced_;
};

/// With no `size`, it waits for the indices and takes the least that holds them. An index out of
/// range is an error at the first read that depends on it.
TG_API SparseTensor sparse_coo_tensor(const Tensor& indices, const Tensor& values,
                                      const IntArrayRef& size = {});

TG_API std::ostream& operator<<(std::ostream& out, const SparseTensor& sparse);

inline Tensor matmul(const SparseTensor& sparse, const Tensor& dense) { return sparse.mm(dense); }
inline Tensor mm(const SparseTensor& sparse, const Tensor& dense) { return sparse.mm(dense); }

}  // namespace tg
