#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "tg/arguments.hpp"
#include "tg/error.hpp"

namespace tg {

class Generator;
class Operand;
struct TensorImpl;

/// A handle to a lazy array: a copy of the handle is the same tensor. Operations mean what they
/// mean in PyTorch. They check their arguments at once, and run when a value is needed.
class TG_API Tensor {
 public:
  /// An undefined tensor, which stands for an absent argument or gradient.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<TensorImpl> impl) : impl_(std::move(impl)) {}
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// Assigning to a temporary writes its elements, as in `x[0] = 1`.
  Tensor& operator=(const Operand& value) &&;

  bool defined() const { return impl_ != nullptr; }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  bool is_alias_of(const Tensor& other) const;
  /// Throws if the tensor is undefined.
  const std::shared_ptr<TensorImpl>& impl() const;

  // Properties. Those without `sym_` take the present value of a symbolic size.
  DType dtype() const;
  DType scalar_type() const { return dtype(); }
  bool is_floating_point() const { return tg::is_floating_point(dtype()); }
  Device device() const;
  TensorOptions options() const { return TensorOptions(dtype()).device(device()); }
  std::int64_t dim() const;
  const std::vector<SymInt>& sym_sizes() const;
  SymInt sym_size(std::int64_t dim) const;
  SymInt sym_numel() const;
  std::vector<std::int64_t> sizes() const;
  std::int64_t size(std::int64_t dim) const { return sym_size(dim).value(); }
  std::int64_t numel() const { return sym_numel().value(); }
  const std::vector<std::int64_t>& strides() const;
  std::int64_t stride(std::int64_t dim) const;
  std::int64_t storage_offset() const;
  bool is_contiguous() const;

  /// Submits the work that stores this tensor, and does not wait for it.
  const Tensor& realize() const;

  // Reads by the host, which wait. Elements come in row-major order, converted to T.
  Scalar item() const;
  template <Arithmetic T>
  T item() const {
    T value{};
    read_one(dtype_of<T>(), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  template <Arithmetic T>
  std::vector<T> to_vector() const {
    using Element = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Element> values(static_cast<std::size_t>(numel()));
    read(dtype_of<T>(), std::as_writable_bytes(std::span(values)));
    if constexpr (std::is_same_v<T, bool>) {
      return std::vector<bool>(values.begin(), values.end());
    } else {
      return values;
    }
  }
  /// The elements in the tensor's own dtype.
  std::vector<std::byte> to_bytes() const;
  bool equal(const Tensor& other) const;
  bool allclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false) const;

  // Autograd
  bool requires_grad() const;
  const Tensor& requires_grad_(bool on = true) const;
  const Tensor& set_requires_grad(bool on) const { return requires_grad_(on); }
  bool is_leaf() const;
  Tensor grad() const;
  Tensor& mutable_grad() const;
  void retain_grad() const;
  void backward(const Tensor& gradient = {}, std::optional<bool> retain_graph = {},
                bool create_graph = false) const;
  Tensor detach() const;
  /// Makes this tensor, under all its handles, an alias of `data`.
  void set_data(const Tensor& data) const;

  // Copies. `to` and `contiguous` return the tensor itself if nothing would change.
  Tensor to(const TensorOptions& options) const;
  Tensor to(Device device, DType dtype) const { return to(TensorOptions(device).dtype(dtype)); }
  Tensor clone() const;
  Tensor contiguous() const;

  // Views, which share their elements with this tensor. `reshape` and `flatten` copy if they must.
  Tensor view(const SymIntArrayRef& size) const;
  Tensor reshape(const SymIntArrayRef& shape) const;
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const;
  Tensor squeeze() const;
  Tensor squeeze(const IntArrayRef& dim) const;
  Tensor unsqueeze(std::int64_t dim) const;
  Tensor permute(const IntArrayRef& dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor t() const;
  Tensor expand(const SymIntArrayRef& size) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.sym_sizes()); }
  Tensor narrow(std::int64_t dim, const SymInt& start, const SymInt& length) const;
  Tensor slice(std::int64_t dim = 0, const std::optional<SymInt>& start = {},
               const std::optional<SymInt>& end = {}, std::int64_t step = 1) const;
  Tensor select(std::int64_t dim, const SymInt& index) const;
  Tensor operator[](const SymInt& index) const { return select(0, index); }
  std::vector<Tensor> split(std::int64_t split_size, std::int64_t dim = 0) const;

  // Indexing by tensors, which copies. An index out of range is an error at the next read.
  Tensor operator[](const Tensor& index) const;
  Tensor index_select(std::int64_t dim, const Tensor& index) const;
  Tensor gather(std::int64_t dim, const Tensor& index) const;
  Tensor scatter(std::int64_t dim, const Tensor& index, const Operand& src) const;
  Tensor scatter_add(std::int64_t dim, const Tensor& index, const Tensor& src) const;

  // Elementwise
  Tensor neg() const;
  Tensor abs() const;
  Tensor sign() const;
  Tensor floor() const;
  Tensor ceil() const;
  Tensor trunc() const;
  Tensor round() const;
  Tensor reciprocal() const;
  Tensor square() const;
  Tensor sqrt() const;
  Tensor rsqrt() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor sin() const;
  Tensor cos() const;
  Tensor tanh() const;
  Tensor erf() const;
  Tensor sigmoid() const;
  Tensor relu() const;
  Tensor isnan() const;
  Tensor logical_not() const;
  Tensor bitwise_not() const;
  Tensor add(const Operand& other) const;
  Tensor add(const Operand& other, const Scalar& alpha) const;
  Tensor sub(const Operand& other) const;
  Tensor sub(const Operand& other, const Scalar& alpha) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  Tensor pow(const Operand& exponent) const;
  Tensor maximum(const Operand& other) const;
  Tensor minimum(const Operand& other) const;
  Tensor bitwise_and(const Operand& other) const;
  Tensor bitwise_or(const Operand& other) const;
  Tensor bitwise_xor(const Operand& other) const;
  Tensor eq(const Operand& other) const;
  Tensor ne(const Operand& other) const;
  Tensor lt(const Operand& other) const;
  Tensor le(const Operand& other) const;
  Tensor gt(const Operand& other) const;
  Tensor ge(const Operand& other) const;
  Tensor clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max = {}) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;

  // Reductions. An empty list of dimensions means all of them.
  Tensor sum(const IntArrayRef& dim = {}, bool keepdim = false,
             std::optional<DType> dtype = {}) const;
  Tensor sum(DType dtype) const { return sum({}, false, dtype); }
  Tensor mean(const IntArrayRef& dim = {}, bool keepdim = false,
              std::optional<DType> dtype = {}) const;
  Tensor mean(DType dtype) const { return mean({}, false, dtype); }
  Tensor var(const IntArrayRef& dim = {}, bool unbiased = true, bool keepdim = false) const;
  template <std::same_as<bool> Bool>
  Tensor var(Bool unbiased) const {
    return var({}, unbiased);
  }
  Tensor amax(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor amin(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor max() const { return amax(); }
  Tensor min() const { return amin(); }
  /// The values and their indices.
  std::tuple<Tensor, Tensor> max(std::int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> min(std::int64_t dim, bool keepdim = false) const;
  Tensor argmax(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor any(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor all(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor softmax(std::int64_t dim) const;
  Tensor log_softmax(std::int64_t dim) const;

  Tensor matmul(const Tensor& other) const;

  // In-place writes, which every alias sees. An operation built earlier keeps the old value.
  const Tensor& copy_(const Tensor& src) const;
  const Tensor& fill_(const Operand& value) const;
  const Tensor& zero_() const;
  const Tensor& add_(const Operand& other) const;
  const Tensor& add_(const Operand& other, const Scalar& alpha) const;
  const Tensor& sub_(const Operand& other) const;
  const Tensor& sub_(const Operand& other, const Scalar& alpha) const;
  const Tensor& mul_(const Operand& other) const;
  const Tensor& div_(const Operand& other) const;
  const Tensor& relu_() const;
  const Tensor& clamp_(const std::optional<Scalar>& min,
                       const std::optional<Scalar>& max = {}) const;
  const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const;
  const Tensor& uniform_(double from = 0, double to = 1) const;
  const Tensor& uniform_(double from, double to, const Generator& generator) const;
  const Tensor& normal_(double mean = 0, double std = 1) const;
  const Tensor& normal_(double mean, double std, const Generator& generator) const;
  const Tensor& operator+=(const Operand& other) const& { return add_(other); }
  const Tensor& operator-=(const Operand& other) const& { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const& { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const& { return div_(other); }
  const Tensor& operator+=(const Operand& other) && { return shared().add_(other); }
  const Tensor& operator-=(const Operand& other) && { return shared().sub_(other); }
  const Tensor& operator*=(const Operand& other) && { return shared().mul_(other); }
  const Tensor& operator/=(const Operand& other) && { return shared().div_(other); }
  Tensor operator-() const { return neg(); }
  Tensor operator~() const { return bitwise_not(); }

 private:
  /// Throws if nothing else could see a write to this temporary, as in `x[indices] += 1`.
  const Tensor& shared() const;
  void read(DType as, std::span<std::byte> out) const;
  void read_one(DType as, std::span<std::byte> out) const;

  std::shared_ptr<TensorImpl> impl_;
};

/// An argument that is a tensor or a number. It refers to the tensor, so do not keep one.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  template <std::convertible_to<Scalar> Number>
  Operand(const Number& number) : scalar_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

/// Submits the work that stores all of `tensors` as one graph, and does not wait for it.
TG_API void realize(const std::vector<Tensor>& tensors);

/// Submits this thread's pending in-place writes, and waits for the work on the device. With no
/// argument it waits for every device to which this thread has submitted work.
TG_API void synchronize();
TG_API void synchronize(Device device);

TG_API std::ostream& operator<<(std::ostream& out, const Tensor& tensor);
TG_API std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace tg
