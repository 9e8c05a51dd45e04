// A language for custom operators, with the vocabulary of Huawei's TBE: declare placeholders, write
// the computation, and leave the schedule to the compiler.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tg/error.hpp"
#include "tg/formats.hpp"
#include "tg/tensor.hpp"

namespace tg::dsl {

struct Term;

/// A tensor that is yet to be computed, or within `compute` one element of it. It never changes.
class TG_API Expr {
 public:
  explicit Expr(std::shared_ptr<const Term> term) : term_(std::move(term)) {}

  const std::vector<SymInt>& shape() const;
  DType dtype() const;
  Format format() const;
  const std::shared_ptr<const Term>& term() const { return term_; }

  /// One element. An index that is a sum of axes times numbers reads zero outside the tensor. Any
  /// other is as in `Tensor::index`.
  Expr at(const std::vector<Expr>& indices) const;
  template <typename... Indices>
  Expr operator()(const Indices&... indices) const {
    return at({as_index(indices)...});
  }

 private:
  static Expr as_index(const Expr& index) { return index; }
  static Expr as_index(std::int64_t index);

  std::shared_ptr<const Term> term_;
};

/// An input. A size may be a `SymInt::variable`, which each call binds. `shape` is as the tensor
/// lies in `format`.
TG_API Expr placeholder(const SymIntArrayRef& shape, DType dtype = kFloat32, std::string name = "",
                        Format format = Format::ND);
/// A number, which is compiled into the kernel and suits an operand of any shape.
TG_API Expr constant(const Scalar& value, DType dtype);

// Elementwise. Operands have one shape, dtype and format: nothing is broadcast or promoted.
TG_API Expr vadd(const Expr& a, const Expr& b);
TG_API Expr vsub(const Expr& a, const Expr& b);
TG_API Expr vmul(const Expr& a, const Expr& b);
/// Integers round down, and `vmod` is what is left.
TG_API Expr vdiv(const Expr& a, const Expr& b);
TG_API Expr vmod(const Expr& a, const Expr& b);
TG_API Expr vmax(const Expr& a, const Expr& b);
TG_API Expr vmin(const Expr& a, const Expr& b);
inline Expr vadds(const Expr& a, const Scalar& b) { return vadd(a, constant(b, a.dtype())); }
inline Expr vmuls(const Expr& a, const Scalar& b) { return vmul(a, constant(b, a.dtype())); }
inline Expr vmaxs(const Expr& a, const Scalar& b) { return vmax(a, constant(b, a.dtype())); }
inline Expr vmins(const Expr& a, const Scalar& b) { return vmin(a, constant(b, a.dtype())); }
TG_API Expr vneg(const Expr& x);
TG_API Expr vabs(const Expr& x);
// These four take floats.
TG_API Expr vexp(const Expr& x);
TG_API Expr vlog(const Expr& x);
TG_API Expr vrec(const Expr& x);
TG_API Expr vsqrt(const Expr& x);
/// `operation` is "eq", "ne", "lt", "le", "gt" or "ge". The result is bool.
TG_API Expr vcmp(const Expr& a, const Expr& b, std::string_view operation = "lt");
inline Expr vcmp(const Expr& a, const Scalar& b, std::string_view operation = "lt") {
  return vcmp(a, constant(b, a.dtype()), operation);
}
TG_API Expr vsel(const Expr& condition, const Expr& a, const Expr& b);
TG_API Expr cast_to(const Expr& x, DType dtype);

#define TG_DSL_OPERATOR(symbol, name)                                              \
  inline Expr operator symbol(const Expr& a, const Expr& b) { return name(a, b); } \
  inline Expr operator symbol(const Expr& a, const Scalar& b) {                    \
    return name(a, constant(b, a.dtype()));                                        \
  }                                                                                \
  inline Expr operator symbol(const Scalar& a, const Expr& b) {                    \
    return name(constant(a, b.dtype()), b);                                        \
  }
TG_DSL_OPERATOR(+, vadd)
TG_DSL_OPERATOR(-, vsub)
TG_DSL_OPERATOR(*, vmul)
TG_DSL_OPERATOR(/, vdiv)
TG_DSL_OPERATOR(%, vmod)
#undef TG_DSL_OPERATOR
inline Expr operator-(const Expr& x) { return vneg(x); }

/// The shape that both broadcast to, as in NumPy.
TG_API std::vector<SymInt> broadcast_shapes(const SymIntArrayRef& a, const SymIntArrayRef& b);
TG_API Expr broadcast(const Expr& x, const SymIntArrayRef& shape);

// Reductions keep the dtype. An empty list stands for every dimension.
TG_API Expr sum(const Expr& x, const IntArrayRef& axis = {}, bool keepdims = false);
TG_API Expr reduce_max(const Expr& x, const IntArrayRef& axis = {}, bool keepdims = false);
TG_API Expr reduce_min(const Expr& x, const IntArrayRef& axis = {}, bool keepdims = false);

/// Both are ND, or both FRACTAL_NZ, as is the result.
TG_API Expr matmul(const Expr& a, const Expr& b, bool trans_a = false, bool trans_b = false);
struct ConvOptions {
  IntArrayRef stride = 1;
  IntArrayRef padding = 0;
  IntArrayRef dilation = 1;
  std::int64_t groups = 1;
};
/// As `conv2d`, of ND or NC1HWC0 images and ND filters. The result has the images' format.
TG_API Expr conv(const Expr& images, const Expr& filters, const ConvOptions& options = {});

/// An int64 index from 0 to below `extent`, for `compute` to reduce over.
TG_API Expr reduce_axis(const SymInt& extent, std::string name = "");
TG_API Expr sum(const Expr& element, const std::vector<Expr>& axes);
TG_API Expr reduce_max(const Expr& element, const std::vector<Expr>& axes);
TG_API Expr reduce_min(const Expr& element, const std::vector<Expr>& axes);

/// The tensor whose element at each index is what `element` says. That takes an Expr for each
/// dimension, or a vector of them.
TG_API Expr compute(const SymIntArrayRef& shape,
                    const std::function<Expr(const std::vector<Expr>&)>& element);
template <typename... Indices>
  requires(std::is_same_v<std::remove_cvref_t<Indices>, Expr> && ...)
Expr compute(const SymIntArrayRef& shape, const std::function<Expr(Indices...)>& element) {
  if (shape.size() != sizeof...(Indices))
    throw Error("compute: the function must take an index for each dimension");
  return [&]<std::size_t... Place>(std::index_sequence<Place...>) {
    return compute(
        shape, std::function([&](const std::vector<Expr>& all) { return element(all[Place]...); }));
  }(std::index_sequence_for<Indices...>());
}
template <typename Lambda>
  requires requires(Lambda lambda) { std::function(lambda); }
Expr compute(const SymIntArrayRef& shape, const Lambda& element) {
  return compute(shape, std::function(element));
}

// Below, `dev` is a DEV string, and an empty one is the default device. With an ARCH, most plugins
// need no hardware.

/// What the compiler knows of a device. A size of 0 means that there is no such thing.
struct SocSpec {
  std::string renderer, arch;
  std::int64_t cores = 0, vector_bytes = 0, subgroup_size = 0, shared_bytes = 0;
  /// Nearest first. On an NPU the first is the unified buffer.
  std::vector<std::int64_t> cache_bytes;
  /// Those that are native. The core supplies the others, but for float64.
  std::vector<DType> dtypes;
};
TG_API SocSpec get_soc_spec(const std::string& dev = "");

enum class Pattern : std::uint8_t { Elementwise, Reduction, Contraction };
TG_API std::string_view to_string(Pattern pattern);

struct Schedule {
  std::vector<Expr> outputs;
  /// That of the heaviest kernel.
  Pattern pattern{};
  /// A line for each kernel, with its tiles on `dev`.
  std::string tiles;
};
TG_API Schedule auto_schedule(const std::vector<Expr>& outputs, const std::string& dev = "");
inline Schedule auto_schedule(const Expr& output, const std::string& dev = "") {
  return auto_schedule(std::vector{output}, dev);
}

struct KernelCode {
  std::string name, source, assembly;
  /// What the plugin loads.
  std::string binary;
};

/// What `build` yields. A call builds ordinary lazy graph on its inputs' device, so it fuses with
/// its neighbours and has a gradient.
class TG_API BuiltOperator {
 public:
  std::vector<Tensor> call(const std::vector<Tensor>& inputs) const;
  /// For an operator with one output.
  template <typename... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return only(call({inputs...}));
  }
  /// The kernels of a call that stands alone. Symbolic sizes are their scalars.
  std::vector<KernelCode> code(const std::string& dev = "") const;

 private:
  friend TG_API BuiltOperator build(const Schedule& schedule, const std::vector<Expr>& inputs);
  BuiltOperator(std::vector<Expr> inputs, std::vector<Expr> outputs)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}
  static Tensor only(const std::vector<Tensor>& outputs);

  std::vector<Expr> inputs_;
  std::vector<Expr> outputs_;
};

/// `inputs` are the placeholders, in the order of a call's arguments.
TG_API BuiltOperator build(const Schedule& schedule, const std::vector<Expr>& inputs);

}  // namespace tg::dsl
