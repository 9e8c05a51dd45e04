#include <cmath>
#include <limits>

#include "tensor/autocast.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/autograd.hpp"
#include "tg/nn_ops.hpp"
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

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& attn_mask, double dropout_p, bool is_causal,
                                    std::optional<double> scale, bool enable_gqa) {
  const char* op = "scaled_dot_product_attention";
  if (const auto dtype = autocast_dtype()) {
    const Tensor q = autocast::lowered(query), k = autocast::lowered(key),
                 v = autocast::lowered(value);
    const Tensor mask = autocast::raised(attn_mask);
    const AutocastGuard off(*dtype, false);
    return scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal, scale, enable_gqa);
  }
  check_attention(op, query, key, value);
  if (enable_gqa && std::min({query.dim(), key.dim(), value.dim()}) < 3)
    fail("{}: enable_gqa needs a dimension of heads", op);
  if (enable_gqa &&
      (query.sym_size(-3) != key.sym_size(-3) || query.sym_size(-3) != value.sym_size(-3))) {
    const std::int64_t groups = key.size(-3);
    if (groups == 0 || query.size(-3) % groups != 0 || value.size(-3) != groups) {
      fail("{}: the heads of the query {} do not form groups for the key {} and value {}", op,
           shape_text(query), shape_text(key), shape_text(value));
    }
    const auto grouped = [&](const Tensor& x) {
      if (!x.defined() || x.dim() < 3) return x;
      return x.size(-3) == 1 ? x.unsqueeze(-3) : x.unflatten(-3, {groups, query.size(-3) / groups});
    };
    return scaled_dot_product_attention(grouped(query), key.unsqueeze(-3), value.unsqueeze(-3),
                                        grouped(attn_mask), dropout_p, is_causal, scale)
        .flatten(-4, -3);
  }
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

}  // namespace tg
