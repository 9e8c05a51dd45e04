#include <cmath>

#include "autograd/tape.hpp"
#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tensor/real_functions.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using namespace build;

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

Tensor reduce_losses(const Losses& losses, Reduction reduction, DType dtype) {
  if (reduction == kNone) return wrap(cast(losses.loss, dtype));
  const Dims samples = all_dims(losses.loss.rank());
  Value total = build::sum(losses.loss, samples);
  if (reduction == kBatchMean && !samples.empty())
    total = total / size_like(total, losses.loss.shape()[0]);
  if (reduction == kMean) {
    total = total / (losses.weight.defined()
                         ? build::sum(losses.weight, samples)
                         : size_like(total, graph::element_count(losses.loss.shape())));
  }
  return wrap(cast(total, dtype));
}

/// `self` holds logits, or else log-probabilities.
Tensor class_loss(const char* op, const Tensor& self, bool are_logits, const Tensor& target,
                  const Tensor& weight, Reduction reduction, std::int64_t ignore_index,
                  double label_smoothing) {
  check_floating(op, self.dtype());
  const int class_dim = wrap_dim(op, self.dim() > 1 ? 1 : 0, self.dim());
  check_alike(op, self, {weight});
  check_shape(op, "the weight", weight, {self.sym_size(class_dim)});
  if (std::isnan(label_smoothing) || label_smoothing < 0 || label_smoothing > 1) {
    fail("{}: label_smoothing is {}, but must be in [0, 1]", op, label_smoothing);
  }
  const DType dtype = promote_types(self.dtype(), target.dtype());
  const auto load_wide = [&](const Tensor& tensor) { return cast(load(tensor), widened(dtype)); };
  const Value x = load_wide(self);
  const Prediction prediction{are_logits ? build::log_softmax(x, {class_dim}) : x, class_dim,
                              weight.defined() ? load_wide(weight) : Value(), label_smoothing};
  return reduce_losses(losses_against(op, prediction, self, target, ignore_index), reduction,
                       dtype);
}

/// A prediction and its target, broadcast and in the dtype to compute in.
struct Compared {
  Compared(const char* op, const Tensor& self, const Tensor& target)
      : op(op), first(autocast::raised(self)) {
    const Operand a(first), b(target);
    const Common common(op, {&a, &b});
    dtype = common.dtype();
    check_floating(op, dtype);
    x = common.load(a, widened(dtype));
    y = common.load(b, widened(dtype));
  }

  /// 1, unless the tensor is defined.
  Value factor(const Tensor& tensor) const {
    if (!tensor.defined()) return constant_like(x, 1);
    check_same_device(op, first, tensor);
    check_broadcasts_to(op, tensor.sym_sizes(), x.shape());
    return build::expand(cast(load(tensor), x.dtype()), x.shape());
  }

  Tensor finish(const Value& loss, Reduction reduction) const {
    return reduce_losses({loss}, reduction, dtype);
  }

  const char* op;
  Tensor first;
  DType dtype;
  Value x, y;
};

/// Quadratic below `edge`, and linear above, with a slope of 1.
Value rounded_distance(const Compared& pair, double edge) {
  Value distance = build::abs(pair.x - pair.y);
  if (edge == 0) return distance;
  const Value bound = parameter_like(distance, edge);
  return select(distance < bound, 0.5 * distance * distance / bound, distance - 0.5 * bound);
}

/// PyTorch keeps the logarithms above -100, and the slope's divisor above 1e-12.
Value probability_loss(const Value& p, const Value& target) {
  const auto floored = [](const Value& v) { return binary(Alu::Max, v, constant_like(v, -100)); };
  const Value x = p.detached(), y = target.detached();
  const Value loss = (y - 1) * floored(build::log1p(-x)) - y * floored(build::log(x));
  const auto rule = [](autograd::Backward& b) {
    const Value& q = b.saved[0];
    const Value spread = binary(Alu::Max, (1 - q) * q, constant_like(q, 1e-12));
    b.grads = {b.grad * (q - b.saved[1]) / spread, b.grad * (build::log1p(-q) - build::log(q))};
  };
  return autograd::record(loss.node, {&p, &target}, {rule, {p, target}});
}

}  // namespace

Tensor cross_entropy_loss(const Tensor& self, const Tensor& target, const Tensor& weight,
                          Reduction reduction, std::int64_t ignore_index, double label_smoothing) {
  return class_loss("cross_entropy", autocast::raised(self), true, target, autocast::raised(weight),
                    reduction, ignore_index, label_smoothing);
}

Tensor sparse_categorical_crossentropy(const Tensor& logits, const Tensor& labels,
                                       std::int64_t ignore_index, double label_smoothing,
                                       Reduction reduction) {
  const char* op = "sparse_categorical_crossentropy";
  refuse_floating(op, labels.dtype());
  const Tensor classes_second = logits.dim() > 2 ? logits.movedim(-1, 1) : logits;
  return class_loss(op, autocast::raised(classes_second), true, labels, {}, reduction, ignore_index,
                    label_smoothing);
}

Tensor nll_loss(const Tensor& self, const Tensor& target, const Tensor& weight, Reduction reduction,
                std::int64_t ignore_index) {
  refuse_floating("nll_loss", target.dtype());
  return class_loss("nll_loss", autocast::raised(self), false, target, autocast::raised(weight),
                    reduction, ignore_index, 0);
}

Tensor mse_loss(const Tensor& self, const Tensor& target, Reduction reduction) {
  const Compared pair("mse_loss", self, target);
  const Value error = pair.x - pair.y;
  return pair.finish(error * error, reduction);
}

Tensor l1_loss(const Tensor& self, const Tensor& target, Reduction reduction) {
  const Compared pair("l1_loss", self, target);
  return pair.finish(rounded_distance(pair, 0), reduction);
}

Tensor smooth_l1_loss(const Tensor& self, const Tensor& target, Reduction reduction, double beta) {
  if (std::isnan(beta) || beta < 0)
    fail("smooth_l1_loss: beta is {}, but must not be negative", beta);
  const Compared pair("smooth_l1_loss", self, target);
  return pair.finish(rounded_distance(pair, beta), reduction);
}

Tensor huber_loss(const Tensor& self, const Tensor& target, Reduction reduction, double delta) {
  if (std::isnan(delta) || delta <= 0) fail("huber_loss: delta is {}, but must be positive", delta);
  const Compared pair("huber_loss", self, target);
  return pair.finish(rounded_distance(pair, delta) * parameter_like(pair.x, delta), reduction);
}

Tensor kl_div(const Tensor& self, const Tensor& target, Reduction reduction, bool log_target) {
  const Compared pair("kl_div", self, target);
  const Value& y = pair.y;
  if (log_target) return pair.finish(build::exp(y) * (y - pair.x), reduction);
  return pair.finish(y * build::log(select(y == 0, 1, y)) - y * pair.x, reduction);
}

Tensor binary_cross_entropy(const Tensor& self, const Tensor& target, const Tensor& weight,
                            Reduction reduction) {
  const Compared pair("binary_cross_entropy", self, target);
  check_shape(pair.op, "the target", target, self.sym_sizes());
  return pair.finish(probability_loss(pair.x, pair.y) * pair.factor(weight), reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& self, const Tensor& target,
                                        const Tensor& weight, const Tensor& pos_weight,
                                        Reduction reduction) {
  const Compared pair("binary_cross_entropy_with_logits", self, target);
  check_shape(pair.op, "the target", target, self.sym_sizes());
  const Value surprise = -load(log_sigmoid(wrap(pair.x)));
  const Value loss =
      (1 - pair.y) * pair.x + (1 + (pair.factor(pos_weight) - 1) * pair.y) * surprise;
  return pair.finish(loss * pair.factor(weight), reduction);
}

}  // namespace tg
