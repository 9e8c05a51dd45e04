#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "tg/arguments.hpp"
#include "tg/error.hpp"

namespace tg {

class Generator;
class Operand;
class SparseTensor;
struct TensorImpl;
namespace indexing {
class TensorIndex;
}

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
  /// For tg's own use. It throws if the tensor is undefined.
  const std::shared_ptr<TensorImpl>& impl() const;

  // Properties. Those without `sym_` take the present value of a symbolic size.
  DType dtype() const;
  DType scalar_type() const { return dtype(); }
  bool is_floating_point() const { return tg::is_floating_point(dtype()); }
  bool is_complex() const { return tg::is_complex(dtype()); }
  std::int64_t element_size() const { return tg::element_size(dtype()); }
  Device device() const;
  TensorOptions options() const { return TensorOptions(dtype()).device(device()); }
  std::int64_t dim() const;
  const std::vector<SymInt>& sym_sizes() const;
  SymInt sym_size(std::int64_t dim) const;
  SymInt sym_numel() const;
  IntArrayRef sizes() const;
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
  template <Element T>
  T item() const {
    T value{};
    read_one(dtype_of<T>(), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  template <Element T>
  std::vector<T> to_vector() const {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(numel()));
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

  /// The first element's address on the host. It pins the storage: see foreign.hpp.
  void* data_ptr() const;
  template <Element T>
  T* data_ptr() const {
    return static_cast<T*>(data_ptr_as(dtype_of<T>()));
  }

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
  Tensor to(const Tensor& other) const { return to(other.options()); }
  Tensor type_as(const Tensor& other) const { return to(other.dtype()); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }
  SparseTensor to_sparse() const;
  Tensor clone() const;
  Tensor contiguous() const;

  // Views, which share their elements with this tensor. `reshape` and `flatten` copy if they must.
  Tensor view(const SymIntArrayRef& size) const;
  Tensor reshape(const SymIntArrayRef& shape) const;
  Tensor view_as(const Tensor& other) const { return view(other.sym_sizes()); }
  Tensor reshape_as(const Tensor& other) const { return reshape(other.sym_sizes()); }
  Tensor unflatten(std::int64_t dim, const SymIntArrayRef& sizes) const;
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const;
  Tensor squeeze() const;
  Tensor squeeze(const IntArrayRef& dim) const;
  Tensor unsqueeze(std::int64_t dim) const;
  Tensor permute(const IntArrayRef& dims) const;
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const;
  Tensor t() const;
  Tensor mT() const { return transpose(-2, -1); }  // NOLINT(readability-identifier-naming)
  Tensor movedim(std::int64_t source, std::int64_t destination) const;
  Tensor expand(const SymIntArrayRef& size) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.sym_sizes()); }
  Tensor narrow(std::int64_t dim, const SymInt& start, const SymInt& length) const;
  Tensor slice(std::int64_t dim = 0, const std::optional<SymInt>& start = {},
               const std::optional<SymInt>& end = {}, std::int64_t step = 1) const;
  Tensor select(std::int64_t dim, const SymInt& index) const;
  Tensor operator[](const SymInt& index) const { return select(0, index); }
  std::vector<Tensor> split(std::int64_t split_size, std::int64_t dim = 0) const;
  std::vector<Tensor> split(const IntArrayRef& split_sizes, std::int64_t dim = 0) const;
  std::vector<Tensor> chunk(std::int64_t chunks, std::int64_t dim = 0) const;
  std::vector<Tensor> unbind(std::int64_t dim = 0) const;
  Tensor diagonal(std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1) const;
  Tensor unfold(std::int64_t dimension, std::int64_t size, std::int64_t step) const;
  Tensor as_strided(const IntArrayRef& size, const IntArrayRef& stride,
                    std::optional<std::int64_t> storage_offset = {}) const;

  // Rearrangements, which copy
  Tensor flip(const IntArrayRef& dims) const;
  Tensor roll(const IntArrayRef& shifts, const IntArrayRef& dims = {}) const;
  Tensor repeat(const IntArrayRef& repeats) const;
  Tensor tile(const IntArrayRef& dims) const;
  Tensor repeat_interleave(std::int64_t repeats, std::optional<std::int64_t> dim = {}) const;
  Tensor tril(std::int64_t diagonal = 0) const;
  Tensor triu(std::int64_t diagonal = 0) const;
  Tensor diag(std::int64_t diagonal = 0) const;

  // Python's x[...], written with the types of indexing.hpp. With no tensor among them it is a
  // view.
  Tensor index(const std::vector<indexing::TensorIndex>& indices) const;
  const Tensor& index_put_(const std::vector<indexing::TensorIndex>& indices, const Operand& value,
                           bool accumulate = false) const;

  // Indexing by tensors, which copies. An index out of range is an error at the next read.
  Tensor operator[](const Tensor& index) const;
  Tensor index_select(std::int64_t dim, const Tensor& index) const;
  Tensor gather(std::int64_t dim, const Tensor& index) const;
  Tensor scatter(std::int64_t dim, const Tensor& index, const Operand& src) const;
  Tensor scatter_add(std::int64_t dim, const Tensor& index, const Tensor& src) const;
  Tensor index_add(std::int64_t dim, const Tensor& index, const Tensor& source,
                   const Scalar& alpha = 1) const;
  Tensor index_copy(std::int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor index_fill(std::int64_t dim, const Tensor& index, const Scalar& value) const;
  // The sizes of these two depend on data, so they wait for it.
  Tensor nonzero() const;
  Tensor masked_select(const Tensor& mask) const;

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
  Tensor tan() const;
  Tensor asin() const;
  Tensor acos() const;
  Tensor atan() const;
  Tensor sinh() const;
  Tensor cosh() const;
  Tensor asinh() const;
  Tensor acosh() const;
  Tensor atanh() const;
  Tensor exp2() const;
  Tensor expm1() const;
  Tensor log2() const;
  Tensor log10() const;
  Tensor log1p() const;
  Tensor frac() const;
  Tensor erf() const;
  Tensor sigmoid() const;
  Tensor relu() const;
  Tensor isnan() const;
  Tensor isinf() const;
  Tensor isfinite() const;
  Tensor signbit() const;
  Tensor angle() const;
  Tensor conj() const;
  Tensor logical_not() const;
  Tensor nan_to_num(std::optional<double> nan = {}, std::optional<double> posinf = {},
                    std::optional<double> neginf = {}) const;
  Tensor bitwise_not() const;
  Tensor add(const Operand& other) const;
  Tensor add(const Operand& other, const Scalar& alpha) const;
  Tensor sub(const Operand& other) const;
  Tensor sub(const Operand& other, const Scalar& alpha) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  /// `rounding_mode` is "trunc" or "floor".
  Tensor div(const Operand& other, std::string_view rounding_mode) const;
  Tensor floor_divide(const Operand& other) const;
  Tensor remainder(const Operand& other) const;
  Tensor fmod(const Operand& other) const;
  Tensor atan2(const Operand& other) const;
  Tensor hypot(const Operand& other) const;
  Tensor copysign(const Operand& other) const;
  Tensor logaddexp(const Operand& other) const;
  Tensor pow(const Operand& exponent) const;
  Tensor maximum(const Operand& other) const;
  Tensor minimum(const Operand& other) const;
  Tensor bitwise_and(const Operand& other) const;
  Tensor bitwise_or(const Operand& other) const;
  Tensor bitwise_xor(const Operand& other) const;
  Tensor bitwise_left_shift(const Operand& other) const;
  Tensor bitwise_right_shift(const Operand& other) const;
  Tensor logical_and(const Operand& other) const;
  Tensor logical_or(const Operand& other) const;
  Tensor logical_xor(const Operand& other) const;
  Tensor eq(const Operand& other) const;
  Tensor ne(const Operand& other) const;
  Tensor lt(const Operand& other) const;
  Tensor le(const Operand& other) const;
  Tensor gt(const Operand& other) const;
  Tensor ge(const Operand& other) const;
  Tensor clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max = {}) const;
  Tensor clamp(const Tensor& min, const Tensor& max) const;
  Tensor clamp_min(const Scalar& min) const { return clamp(min); }
  Tensor clamp_max(const Scalar& max) const { return clamp(std::nullopt, max); }
  Tensor lerp(const Tensor& end, const Operand& weight) const;
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor isclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                 bool equal_nan = false) const;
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
  Tensor std(const IntArrayRef& dim = {}, bool unbiased = true, bool keepdim = false) const;
  template <std::same_as<bool> Bool>
  Tensor std(Bool unbiased) const {
    return std({}, unbiased);
  }
  Tensor prod(const IntArrayRef& dim = {}, bool keepdim = false,
              std::optional<DType> dtype = {}) const;
  Tensor logsumexp(const IntArrayRef& dim, bool keepdim = false) const;
  /// The vector norm of order `p`, which may be infinite.
  Tensor norm(double p = 2, const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor count_nonzero(const IntArrayRef& dim = {}) const { return to(kBool).sum(dim); }
  Tensor trace() const;
  Tensor amax(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor amin(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor max() const { return amax(); }
  Tensor min() const { return amin(); }
  Tensor max(const Tensor& other) const;
  Tensor min(const Tensor& other) const;
  /// The values and their indices.
  std::tuple<Tensor, Tensor> max(std::int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> min(std::int64_t dim, bool keepdim = false) const;
  Tensor argmax(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor argmin(std::optional<std::int64_t> dim = {}, bool keepdim = false) const;
  Tensor any(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor all(const IntArrayRef& dim = {}, bool keepdim = false) const;
  Tensor softmax(std::int64_t dim) const;
  Tensor log_softmax(std::int64_t dim) const;

  // Scans and sorts. Every sort is stable, and takes NaN for the largest number.
  Tensor cumsum(std::int64_t dim, std::optional<DType> dtype = {}) const;
  Tensor cumprod(std::int64_t dim, std::optional<DType> dtype = {}) const;
  std::tuple<Tensor, Tensor> sort(std::int64_t dim = -1, bool descending = false) const;
  Tensor argsort(std::int64_t dim = -1, bool descending = false) const;
  std::tuple<Tensor, Tensor> topk(std::int64_t k, std::int64_t dim = -1, bool largest = true,
                                  bool sorted = true) const;

  // Products
  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& mat2) const;
  Tensor bmm(const Tensor& mat2) const;
  Tensor mv(const Tensor& vec) const;
  Tensor dot(const Tensor& other) const;
  Tensor outer(const Tensor& vec2) const;
  Tensor addmm(const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1,
               const Scalar& alpha = 1) const;

  // Random draws, with the elements as probabilities
  Tensor bernoulli() const;
  Tensor bernoulli(const Generator& generator) const;
  Tensor multinomial(std::int64_t num_samples, bool replacement = false) const;
  Tensor multinomial(std::int64_t num_samples, bool replacement, const Generator& generator) const;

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
  const Tensor& bernoulli_(double p = 0.5) const;
  const Tensor& uniform_(double from = 0, double to = 1) const;
  const Tensor& uniform_(double from, double to, const Generator& generator) const;
  const Tensor& normal_(double mean = 0, double std = 1) const;
  const Tensor& normal_(double mean, double std, const Generator& generator) const;
  const Tensor& scatter_(std::int64_t dim, const Tensor& index, const Operand& src) const {
    return take("scatter_", scatter(dim, index, src));
  }
  const Tensor& div_(const Operand& other, std::string_view rounding_mode) const {
    return take("div_", div(other, rounding_mode));
  }
  const Tensor& operator%=(const Operand& other) const& { return remainder_(other); }
  const Tensor& operator%=(const Operand& other) && { return shared().remainder_(other); }
  const Tensor& operator&=(const Operand& other) const& { return bitwise_and_(other); }
  const Tensor& operator&=(const Operand& other) && { return shared().bitwise_and_(other); }
  const Tensor& operator|=(const Operand& other) const& { return bitwise_or_(other); }
  const Tensor& operator|=(const Operand& other) && { return shared().bitwise_or_(other); }
  const Tensor& operator^=(const Operand& other) const& { return bitwise_xor_(other); }
  const Tensor& operator^=(const Operand& other) && { return shared().bitwise_xor_(other); }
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

// x.name_(...) writes x.name(...) to x.
#define TG_IN_PLACE(name)                            \
  template <typename... Args>                        \
  const Tensor& name##_(const Args&... args) const { \
    return take(#name "_", name(args...));           \
  }
  // clang-format off
  TG_IN_PLACE(neg) TG_IN_PLACE(abs) TG_IN_PLACE(sign) TG_IN_PLACE(floor) TG_IN_PLACE(ceil)
  TG_IN_PLACE(trunc) TG_IN_PLACE(round) TG_IN_PLACE(frac) TG_IN_PLACE(reciprocal)
  TG_IN_PLACE(square) TG_IN_PLACE(sqrt) TG_IN_PLACE(rsqrt) TG_IN_PLACE(exp) TG_IN_PLACE(exp2)
  TG_IN_PLACE(expm1) TG_IN_PLACE(log) TG_IN_PLACE(log2) TG_IN_PLACE(log10) TG_IN_PLACE(log1p)
  TG_IN_PLACE(sin) TG_IN_PLACE(cos) TG_IN_PLACE(tan) TG_IN_PLACE(asin) TG_IN_PLACE(acos)
  TG_IN_PLACE(atan) TG_IN_PLACE(sinh) TG_IN_PLACE(cosh) TG_IN_PLACE(tanh) TG_IN_PLACE(asinh)
  TG_IN_PLACE(acosh) TG_IN_PLACE(atanh) TG_IN_PLACE(erf) TG_IN_PLACE(sigmoid)
  TG_IN_PLACE(nan_to_num) TG_IN_PLACE(pow) TG_IN_PLACE(floor_divide) TG_IN_PLACE(remainder)
  TG_IN_PLACE(fmod) TG_IN_PLACE(atan2) TG_IN_PLACE(hypot) TG_IN_PLACE(copysign)
  TG_IN_PLACE(bitwise_not) TG_IN_PLACE(bitwise_and) TG_IN_PLACE(bitwise_or)
  TG_IN_PLACE(bitwise_xor) TG_IN_PLACE(bitwise_left_shift) TG_IN_PLACE(bitwise_right_shift)
  TG_IN_PLACE(logical_not) TG_IN_PLACE(logical_and) TG_IN_PLACE(logical_or)
  TG_IN_PLACE(logical_xor) TG_IN_PLACE(clamp_min) TG_IN_PLACE(clamp_max) TG_IN_PLACE(lerp)
  TG_IN_PLACE(addcmul) TG_IN_PLACE(addcdiv) TG_IN_PLACE(addmm) TG_IN_PLACE(cumsum)
  TG_IN_PLACE(cumprod) TG_IN_PLACE(tril) TG_IN_PLACE(triu) TG_IN_PLACE(scatter_add)
  TG_IN_PLACE(index_add) TG_IN_PLACE(index_copy) TG_IN_PLACE(index_fill)
  static_assert(true);
  // clang-format on
#undef TG_IN_PLACE

 private:
  /// Throws if nothing else could see a write to this temporary, as in `x[indices] += 1`.
  const Tensor& shared() const;
  /// Writes the result of an operation on this tensor to it.
  const Tensor& take(const char* op, Tensor result) const;
  void* data_ptr_as(DType dtype) const;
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
TG_API std::ostream& operator<<(std::ostream& out, const IntArrayRef& sizes);

}  // namespace tg
