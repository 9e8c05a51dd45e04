#include <cmath>

#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

/// An input as [batch, heads, length, width], which it may be already.
Tensor with_heads(const Call& c, std::size_t input, const char* count) {
  const Tensor x = c.with_rank(input, 3, 4);
  return x.dim() == 4 ? x : x.unflatten(2, {c.positive(count), -1}).transpose(1, 2);
}

Tensor like_first_input(const Call& c, const Tensor& y) {
  return c[0].dim() == 4 ? y : y.transpose(1, 2).flatten(2);
}

/// What is added to the scores, or an undefined tensor.
Tensor attention_bias(const Call& c, const Tensor& q, const SymInt& keys) {
  Tensor bias = c.optional(3);
  const Tensor zero = zeros({}, q.options());
  if (bias.defined()) {
    bias = bias.dtype() == kBool ? where(bias, zero, -HUGE_VAL) : bias.to(q.dtype());
    if (bias.sym_size(-1) < keys) {
      bias = pad_from(bias, bias.dim() - 1, {0}, {(keys - bias.sym_size(-1)).value()}, -HUGE_VAL);
    }
  }
  const auto show_only = [&](const Tensor& is_seen) {
    bias = where(is_seen, bias.defined() ? bias : zero, -HUGE_VAL);
  };
  const Tensor key = arange(keys, c.options(kInt64));
  Tensor query = arange(q.sym_size(2), key.options()).unsqueeze(1);
  if (c.has(4)) query = query + c[4].sym_size(2);
  if (c.has(6)) {
    show_only(key < along(c[6], 0, 4));
    query = query + along(c[6], 0, 4) - q.sym_size(2);
  }
  const std::int64_t left = c.integer("left_window_size", -1);
  const std::int64_t right = c.flag("is_causal") ? 0 : c.integer("right_window_size", -1);
  if (left >= 0) show_only(query - key <= left);
  if (right >= 0) show_only(key - query <= right);
  return bias;
}

Outputs attention_rule(const Call& c) {
  const Tensor q = with_heads(c, 0, "q_num_heads");
  Tensor k = with_heads(c, 1, "kv_num_heads"), v = with_heads(c, 2, "kv_num_heads");
  if (c.has(4)) k = cat({c[4], k}, 2);
  if (c.has(5)) v = cat({c[5], v}, 2);
  const Tensor bias = attention_bias(c, q, k.sym_size(2));
  const double scale = c.real("scale", 1 / std::sqrt(static_cast<double>(q.size(3))));
  const double cap = c.real("softcap", 0);
  if (cap <= 0 && !c.wants(3)) {
    const Tensor y =
        scaled_dot_product_attention(q, k, v.to(q.dtype()), bias, 0, false, scale, true);
    return {like_first_input(c, y), k, v};
  }
  const auto for_each_head = [&](const Tensor& x) {
    return widened(x).repeat_interleave((q.sym_size(1) / x.sym_size(1)).value(), 1);
  };
  std::vector<Tensor> stages{widened(q).matmul(for_each_head(k).mT()) * scale};
  stages.push_back(bias.defined() ? stages[0] + bias : stages[0]);
  // The cap must not bring back what the mask hides.
  const Tensor is_hidden = stages[1] == -HUGE_VAL;
  stages.push_back(cap > 0 ? where(is_hidden, stages[1], (stages[1] / cap).tanh() * cap)
                           : stages[1]);
  stages.push_back(where(is_hidden, 0, stages[2].softmax(-1)));
  const Tensor y = stages[3].matmul(for_each_head(v)).to(q.dtype());
  const Tensor& shown = stages[wrap_axis(c.integer("qk_matmul_output_mode", 0), 4)];
  return {like_first_input(c, y), k, v, shown.to(q.dtype())};
}

Tensor rotary_embedding(const Call& c) {
  const Tensor x = with_heads(c, 0, "num_heads");
  const std::int64_t given = c.integer("rotary_embedding_dim", 0);
  const std::int64_t width = given == 0 ? x.size(3) : given;
  const auto table = [&](std::size_t input) {
    return (c.has(3) ? c[input][c[3]] : c[input]).unsqueeze(1);
  };
  const Tensor cosines = table(1), sines = table(2);
  const bool is_interleaved = c.flag("interleaved");
  const std::int64_t pair = is_interleaved ? 4 : 3;
  const Tensor halves =
      x.narrow(3, 0, width).unflatten(3, is_interleaved ? Ints{-1, 2} : Ints{2, -1});
  const Tensor a = halves.select(pair, 0), b = halves.select(pair, 1);
  const Tensor turned = stack({cosines * a - sines * b, sines * a + cosines * b}, pair).flatten(3);
  return like_first_input(c, width == x.size(3) ? turned : cat({turned, x.slice(3, width)}, 3));
}

}  // namespace

Operators attention_operators() {
  return {{"Attention", attention_rule}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace tg::onnx
