// Activations, and the other functions of networks that are short formulas.

#include <numbers>

#include "autograd/tape.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/real_functions.hpp"
#include "tg/creation.hpp"
#include "tg/nn/functional.hpp"

namespace tg {
namespace {

using namespace build;

/// `function` computes in float32 or float64.
template <typename Function>
Tensor activate(const char* op, const Tensor& self, const Function& function) {
  check_floating(op, self.dtype());
  return wrap_like(cast(function(widen(load(self))), self.dtype()), {&self});
}

/// log(1 + exp(x)), which does not overflow.
Value soft_rectify(const Value& x) {
  const Value v = x.detached();
  const Value y =
      binary(Alu::Max, v, constant_like(v, 0)) + build::log1p(build::exp(-build::abs(v)));
  const auto rule = [](autograd::Backward& b) { b.grads[0] = b.grad * build::sigmoid(b.saved[0]); };
  return autograd::record(y.node, {&x}, {rule, {x}});
}

/// Unlike `clamp`, it passes no gradient at a bound.
Value saturate(const Value& x, const Value& low, const Value& high) {
  return select(x <= low, low, select(high <= x, high, x));
}

Value hard_gate(const Value& x) {
  return saturate(x + 3, constant_like(x, 0), constant_like(x, 6)) / 6;
}

Value exponential_below_zero(const Value& x, double alpha) {
  const Value is_positive = 0 < x;
  return select(is_positive, x, parameter_like(x, alpha) * build::expm1(select(is_positive, 0, x)));
}

}  // namespace

Tensor gelu(const Tensor& self, std::string_view approximate) {
  if (approximate != "none" && approximate != "tanh") {
    fail(R"(gelu: approximate is "{}", but must be "none" or "tanh")", approximate);
  }
  return activate("gelu", self, [&](const Value& x) {
    if (approximate == "none")
      return x * (0.5 + 0.5 * unary(Alu::Erf, x * (1 / std::numbers::sqrt2)));
    // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
    constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return x * build::sigmoid(x * (slope + slope * 0.044715 * (x * x)));
  });
}

Tensor leaky_relu(const Tensor& self, double negative_slope) {
  return activate("leaky_relu", self, [&](const Value& x) {
    return select(0 < x, x, x * parameter_like(x, negative_slope));
  });
}

Tensor prelu(const Tensor& self, const Tensor& weight) {
  check_floating("prelu", self.dtype());
  const SymInt channels = self.dim() > 1 ? self.sym_size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.sym_numel() != channels)) {
    fail("prelu: the weight {} must be one number, or one for each channel of {}",
         shape_text(weight), shape_text(self));
  }
  Shape shape(self.dim(), 1);
  if (self.dim() > 1) shape[1] = weight.numel();
  return where(self > 0, self, self * weight.to(self.dtype()).view(shape));
}

Tensor elu(const Tensor& self, double alpha) {
  return activate("elu", self, [&](const Value& x) { return exponential_below_zero(x, alpha); });
}

Tensor selu(const Tensor& self) {
  return activate("selu", self, [](const Value& x) {
    return 1.0507009873554805 * exponential_below_zero(x, 1.6732632423543772);
  });
}

Tensor silu(const Tensor& self) {
  return activate("silu", self, [](const Value& x) { return x * build::sigmoid(x); });
}

Tensor mish(const Tensor& self) {
  return activate("mish", self,
                  [](const Value& x) { return x * unary(Alu::Tanh, soft_rectify(x)); });
}

Tensor softplus(const Tensor& self, double beta, double threshold) {
  return activate("softplus", self, [&](const Value& x) {
    const Value factor = parameter_like(x, beta), scaled = x * factor;
    return select(parameter_like(x, threshold) < scaled, x, soft_rectify(scaled) / factor);
  });
}

Tensor softsign(const Tensor& self) {
  return activate("softsign", self, [](const Value& x) { return x / (build::abs(x) + 1); });
}

Tensor log_sigmoid(const Tensor& self) {
  return activate("log_sigmoid", self, [](const Value& x) { return -soft_rectify(-x); });
}

Tensor hardtanh(const Tensor& self, double min_val, double max_val) {
  if (min_val > max_val) fail("hardtanh: min_val {} is above max_val {}", min_val, max_val);
  return activate("hardtanh", self, [&](const Value& x) {
    return saturate(x, parameter_like(x, min_val), parameter_like(x, max_val));
  });
}

Tensor hardsigmoid(const Tensor& self) { return activate("hardsigmoid", self, hard_gate); }

Tensor hardswish(const Tensor& self) {
  return activate("hardswish", self, [](const Value& x) { return x * hard_gate(x); });
}

Tensor glu(const Tensor& self, std::int64_t dim) {
  check_floating("glu", self.dtype());
  if (self.size(wrap_dim("glu", dim, self.dim())) % 2 != 0) {
    fail("glu: dimension {} of {} cannot be halved", dim, shape_text(self));
  }
  const std::vector<Tensor> halves = self.to(widened(self.dtype())).chunk(2, dim);
  return (halves[0] * halves[1].sigmoid()).to(self.dtype());
}

Tensor feature_dropout(const Tensor& input, double p, bool train) {
  if (input.dim() < 2)
    fail("feature_dropout: expected [batch, channels, ...], but got {}", shape_text(input));
  Shape shape = input.sym_sizes();
  std::fill(shape.begin() + 2, shape.end(), 1);
  const Tensor kept = dropout(ones(shape, input.options()), p, train);
  return train ? input * kept : input;
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, std::int64_t dim, double eps) {
  const Shape shape = broadcast_shapes("cosine_similarity", x1.sym_sizes(), x2.sym_sizes());
  const auto direction = [&](const Tensor& x) {
    return x / x.expand(shape).norm(2, dim, true).clamp_min(eps);
  };
  return (direction(x1) * direction(x2)).sum(dim);
}

Tensor one_hot(const Tensor& self, std::int64_t num_classes) {
  refuse_floating("one_hot", self.dtype());
  if (num_classes == -1) num_classes = self.max().item<std::int64_t>() + 1;
  if (num_classes < 1) fail("one_hot: there are {} classes", num_classes);
  const Tensor classes = arange(num_classes, self.device());
  // The lookup finds a class that is out of range.
  const Tensor checked = classes.index_select(0, self.to(kInt64).flatten()).view(self.sym_sizes());
  return (checked.unsqueeze(-1) == classes).to(kInt64);
}

Tensor embedding(const Tensor& weight, const Tensor& indices, std::int64_t padding_idx) {
  if (weight.dim() != 2)
    fail("embedding: the weight must be a matrix, but is {}", shape_text(weight));
  if (indices.dtype() != kInt64 && indices.dtype() != kInt32) {
    fail("embedding: the indices must be int64 or int32, but are {}", to_string(indices.dtype()));
  }
  const Tensor flat = indices.flatten();
  Tensor rows = weight.index_select(0, flat);
  if (padding_idx >= 0 && rows.requires_grad())
    rows = where((flat == padding_idx).unsqueeze(1), rows.detach(), rows);
  Shape shape = indices.sym_sizes();
  shape.push_back(weight.sym_size(1));
  return rows.reshape(shape);
}

Tensor nn::functional::embedding(const Tensor& input, const Tensor& weight,
                                 const EmbeddingFuncOptions& options) {
  const std::optional<std::int64_t> row = options.padding_idx();
  if (!row) return tg::embedding(weight, input);
  const std::int64_t count = weight.size(0);
  if (*row < -count || *row >= count)
    fail("embedding: padding_idx {} is not among {} rows", *row, count);
  return tg::embedding(weight, input, *row < 0 ? *row + count : *row);
}

}  // namespace tg
