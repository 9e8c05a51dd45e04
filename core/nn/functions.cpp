// Activations, attention and losses.

#include <cmath>
#include <limits>
#include <numbers>

#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/autograd.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using namespace build;

constexpr double infinity = std::numeric_limits<double>::infinity();

void check_attention(const char* op, const Tensor& query, const Tensor& key, const Tensor& value) {
  check_floating(op, query.dtype());
  check_alike(op, query, {key, value});
  if (query.dim() < 2 || key.dim() < 2 || value.dim() < 2 ||
      query.sym_size(-1) != key.sym_size(-1) || key.sym_size(-2) != value.sym_size(-2)) {
    fail("{}: the query {}, key {} and value {} must be [..., L, E], [..., S, E] and [..., S, V]",
         op, shape_text(query), shape_text(key), shape_text(value));
  }
}

Value apply_mask(const char* op, const Value& scores, const Tensor& query, const Tensor& mask) {
  check_same_device(op, query, mask);
  check_broadcasts_to(op, mask.sym_sizes(), scores.shape());
  if (mask.dtype() == kBool)
    return select(build::expand(load(mask), scores.shape()), scores, -infinity);
  if (mask.dtype() != kFloat32) check_alike(op, query, {mask});
  return scores + build::expand(cast(load(mask), scores.dtype()), scores.shape());
}

Value hide_future(const Value& scores) {
  const auto position = [&](int dim) {
    return coordinate(scores.shape(), dim, kInt32, scores.device());
  };
  const Value key = position(scores.rank() - 1);
  return select(key <= position(scores.rank() - 2), scores, -infinity);
}

/// What each sample loses, and how much it counts in a mean.
struct Losses {
  Value loss, weight;
};

/// The log-probabilities of one call of cross_entropy, and its options.
struct Prediction {
  Value log_p;
  int class_dim;
  /// Optional.
  Value class_weights;
  double smoothing;

  Value weighted(const Value& x) const {
    if (!class_weights.defined()) return x;
    return x * spread(class_weights, x.shape(), other_dims(x.rank(), {class_dim}));
  }

  /// Mixes the loss against the targets with that against all classes alike.
  Value smoothed(const Value& loss) const {
    if (smoothing == 0) return loss;
    const Value uniform = -build::mean(weighted(log_p), {class_dim});
    const Value kept = loss * parameter_like(loss, 1 - smoothing);
    return kept + uniform * parameter_like(loss, smoothing);
  }

  Losses against_probabilities(const Value& target) const {
    const Value loss = smoothed(-build::sum(weighted(log_p * target), {class_dim}));
    return {loss, constant_like(loss, 1)};
  }

  Losses against_classes(const Value& target, std::int64_t ignore_index) const {
    const Value counts = target != size_like(target, ignore_index);
    Shape column = log_p.shape();
    column[class_dim] = 1;
    const Value index = spread(select(counts, target, 0), column, {class_dim});
    const auto pick = [&](const Value& x) {
      return build::reshape(build::gather(x, class_dim, index), target.shape());
    };
    const Value loss = smoothed(-pick(weighted(log_p)));
    const Value weight =
        class_weights.defined() ? pick(weighted(constant_like(log_p, 1))) : constant_like(loss, 1);
    return {select(counts, loss, 0), select(counts, weight, 0)};
  }
};

Losses losses_against(const char* op, const Prediction& prediction, const Tensor& self,
                      const Tensor& target, std::int64_t ignore_index) {
  check_same_device(op, self, target);
  Shape shape = self.sym_sizes();
  if (target.is_floating_point() && target.dim() == self.dim()) {
    check_shape(op, "the target", target, shape);
    const Value probabilities = cast(load(target), prediction.log_p.dtype());
    return prediction.against_probabilities(build::expand(probabilities, shape));
  }
  if (target.is_floating_point() || target.dtype() == kBool) {
    fail("{}: class indices must be integers, but the target is {}", op, to_string(target.dtype()));
  }
  if (shape[prediction.class_dim] == 0)
    fail("{}: the input {} has no classes", op, shape_text(self));
  shape.erase(shape.begin() + prediction.class_dim);
  check_shape(op, "the target", target, shape);
  return prediction.against_classes(build::expand(cast(load(target), kInt64), shape), ignore_index);
}

}  // namespace

Tensor gelu(const Tensor& self, std::string_view approximate) {
  check_floating("gelu", self.dtype());
  const Value x = widen(load(self));
  Value gate;
  if (approximate == "none") {
    gate = 0.5 + 0.5 * unary(Alu::Erf, x * (1 / std::numbers::sqrt2));
  } else if (approximate == "tanh") {
    // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
    constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    gate = build::sigmoid(x * (slope + slope * 0.044715 * (x * x)));
  } else {
    fail(R"(gelu: approximate is "{}", but must be "none" or "tanh")", approximate);
  }
  return wrap_like(cast(x * gate, self.dtype()), {&self});
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& attn_mask, double dropout_p, bool is_causal,
                                    std::optional<double> scale) {
  const char* op = "scaled_dot_product_attention";
  if (const auto dtype = autocast_dtype()) {
    const Tensor q = autocast::lowered(query), k = autocast::lowered(key),
                 v = autocast::lowered(value);
    const Tensor mask = autocast::raised(attn_mask);
    const AutocastGuard off(*dtype, false);
    return scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal, scale);
  }
  check_attention(op, query, key, value);
  const Value q = load(query);
  Value scores = build::matmul(op, q, load(key), true);
  const auto depth = static_cast<double>(std::max<std::int64_t>(query.size(-1), 1));
  scores = scale ? scores * parameter_like(scores, *scale) : scores * (1 / std::sqrt(depth));
  if (is_causal) scores = hide_future(scores);
  if (attn_mask.defined()) scores = apply_mask(op, scores, query, attn_mask);

  // The weights are normalized after the product with the values, where there are fewer numbers.
  // The result does not depend on the peak, so that needs no gradient.
  const bool may_hide_a_row = attn_mask.defined() || key.sym_size(-2).min() <= 0;
  const Dims keys{scores.rank() - 1};
  Value peak = reduce(Fold::Max, scores.detached(), keys);
  if (may_hide_a_row) peak = select(peak == -infinity, 0, peak);
  const Value weights = build::exp(scores - spread(peak, scores.shape(), keys));
  Value total = build::sum(weights, keys);
  if (may_hide_a_row) total = select(total == 0, 1, total);
  const Value kept = cast(build::dropout(weights, dropout_p), query.dtype());
  const Value mixed = build::matmul(op, kept, load(value));
  const Shape rows(mixed.shape().begin(), mixed.shape().end() - 1);
  const Value share = spread(build::expand(1 / total, rows), mixed.shape(), {mixed.rank() - 1});
  return wrap(cast(mixed * share, query.dtype()));
}

Tensor cross_entropy_loss(const Tensor& self, const Tensor& target, const Tensor& weight,
                          Reduction reduction, std::int64_t ignore_index, double label_smoothing) {
  const char* op = "cross_entropy";
  check_floating(op, self.dtype());
  const int class_dim = wrap_dim(op, self.dim() > 1 ? 1 : 0, self.dim());
  const Tensor logits = autocast::raised(self);
  check_alike(op, logits, {autocast::raised(weight)});
  check_shape(op, "the weight", weight, {self.sym_size(class_dim)});
  if (std::isnan(label_smoothing) || label_smoothing < 0 || label_smoothing > 1) {
    fail("{}: label_smoothing is {}, but must be in [0, 1]", op, label_smoothing);
  }
  const DType dtype = promote_types(logits.dtype(), target.dtype());
  const auto load_wide = [&](const Tensor& tensor) { return cast(load(tensor), widened(dtype)); };
  const Prediction prediction{build::log_softmax(load_wide(self), {class_dim}), class_dim,
                              weight.defined() ? load_wide(weight) : Value(), label_smoothing};
  const Losses losses = losses_against(op, prediction, self, target, ignore_index);
  const Dims samples = all_dims(losses.loss.rank());
  Value result = reduction == kNone ? losses.loss : build::sum(losses.loss, samples);
  if (reduction == kMean) result = result / build::sum(losses.weight, samples);
  return wrap(cast(result, dtype));
}

}  // namespace tg
