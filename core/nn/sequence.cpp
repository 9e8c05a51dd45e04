#include "tg/nn/sequence.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "nn/initial.hpp"
#include "tensor/checks.hpp"
#include "tg/nn/init.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::nn {
namespace {

/// Registers the four tensors of one cell, and puts them in the members of `weights`.
template <typename Weights>
void register_cell(Module& module, Weights& weights, const std::string& suffix, std::int64_t inputs,
                   std::int64_t hidden, bool bias) {
  if (inputs < 1 || hidden < 1) fail("LSTM: the sizes {} and {} must be positive", inputs, hidden);
  const auto add = [&](const char* name, const SymIntArrayRef& size) {
    return module.register_parameter(name + suffix, initial(size, hidden));
  };
  const SymInt gates = 4 * SymInt(hidden);
  weights.weight_ih = add("weight_ih", {gates, inputs});
  weights.weight_hh = add("weight_hh", {gates, hidden});
  if (!bias) return;
  weights.bias_ih = add("bias_ih", gates);
  weights.bias_hh = add("bias_hh", gates);
}

/// `driven` is the input's share of the gates.
template <typename Weights>
LSTMState advance(const Weights& weights, const Tensor& driven, const LSTMState& state) {
  const auto& [hidden, cell] = state;
  const std::vector<Tensor> gates =
      (driven + linear(hidden, weights.weight_hh, weights.bias_hh)).chunk(4, -1);
  const Tensor next = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next.tanh(), next};
}

LSTMState state_or_zeros(const char* op, const std::optional<LSTMState>& state,
                         const graph::Shape& shape, const Tensor& input) {
  if (!state) return {zeros(shape, input.options()), zeros(shape, input.options())};
  check_shape(op, "the hidden state", std::get<0>(*state), shape);
  check_shape(op, "the cell state", std::get<1>(*state), shape);
  return *state;
}

/// What a mask adds to attention's scores.
Tensor as_penalty(const Tensor& mask, DType dtype) {
  if (mask.dtype() != kBool) check_floating("MultiheadAttention", mask.dtype());
  return (mask.dtype() == kBool ? where(mask, -HUGE_VAL, 0.0) : mask).to(dtype);
}

/// All the masks as one that broadcasts to [batch, heads, queries, keys], or none.
Tensor joined_masks(const Tensor& q, const SymInt& keys, const Tensor& key_padding_mask,
                    const Tensor& attn_mask) {
  const char* op = "MultiheadAttention";
  const SymInt batch = q.sym_size(0), heads = q.sym_size(1), queries = q.sym_size(2);
  Tensor mask;
  if (attn_mask.defined()) {
    const bool is_shared = attn_mask.dim() == 2;
    check_shape(
        op, "attn_mask", attn_mask,
        is_shared ? graph::Shape{queries, keys} : graph::Shape{batch * heads, queries, keys});
    mask = as_penalty(is_shared ? attn_mask : attn_mask.unflatten(0, {batch, heads}), q.dtype());
  }
  if (!key_padding_mask.defined()) return mask;
  check_shape(op, "key_padding_mask", key_padding_mask, {batch, keys});
  const Tensor padding = as_penalty(key_padding_mask, q.dtype()).unsqueeze(1).unsqueeze(1);
  return mask.defined() ? mask + padding : padding;
}

Tensor attention_weights(const Tensor& q, const Tensor& k, const Tensor& mask, bool is_causal) {
  Tensor scores = (q / std::sqrt(static_cast<double>(q.size(-1)))).matmul(k.mT());
  if (mask.defined()) scores = scores + mask;
  if (is_causal) scores = scores.masked_fill(ones_like(scores, kBool).triu(1), -HUGE_VAL);
  return scores.softmax(-1);
}

}  // namespace

LSTMCellImpl::LSTMCellImpl(const LSTMCellOptions& options) : options(options) {
  register_cell(*this, *this, "", options.input_size(), options.hidden_size(), options.bias());
}

LSTMState LSTMCellImpl::forward(const Tensor& input, const std::optional<LSTMState>& state) const {
  if (input.dim() != 1 && input.dim() != 2) {
    fail("LSTMCell: the input must have 1 or 2 dimensions, but is {}", shape_text(input));
  }
  graph::Shape shape = input.sym_sizes();
  shape.back() = options.hidden_size();
  return advance(*this, linear(input, weight_ih, bias_ih),
                 state_or_zeros("LSTMCell", state, shape, input));
}

LSTMImpl::LSTMImpl(const LSTMOptions& options) : options(options) {
  if (options.num_layers() < 1)
    fail("LSTM: num_layers is {}, but must be positive", options.num_layers());
  const int directions = options.bidirectional() ? 2 : 1;
  for (std::int64_t layer = 0; layer < options.num_layers(); ++layer) {
    const std::int64_t inputs =
        layer == 0 ? options.input_size() : directions * options.hidden_size();
    for (int direction = 0; direction < directions; ++direction) {
      register_cell(*this, weights_.emplace_back(),
                    fmt::format("_l{}{}", layer, direction == 1 ? "_reverse" : ""), inputs,
                    options.hidden_size(), options.bias());
    }
  }
}

std::tuple<Tensor, LSTMState> LSTMImpl::forward(const Tensor& input,
                                                const std::optional<LSTMState>& state) const {
  const bool is_turned = options.batch_first() && input.dim() == 3;
  Tensor sequence = is_turned ? input.transpose(0, 1) : input;
  if ((input.dim() != 2 && input.dim() != 3) || sequence.size(0) == 0 ||
      input.size(-1) != options.input_size()) {
    fail("LSTM: the input must have steps, perhaps a batch, and {} features, but is {}",
         options.input_size(), shape_text(input));
  }
  graph::Shape shape = sequence.sym_sizes();
  shape.front() = std::ssize(weights_);
  shape.back() = options.hidden_size();
  const auto [first_hidden, first_cell] = state_or_zeros("LSTM", state, shape, input);
  const std::int64_t steps = sequence.size(0), directions = options.bidirectional() ? 2 : 1;
  std::vector<Tensor> last_hidden, last_cell, sides;
  for (std::int64_t unit = 0; unit < std::ssize(weights_); ++unit) {
    const Weights& weights = weights_[unit];
    const Tensor driven = linear(sequence, weights.weight_ih, weights.bias_ih);
    LSTMState present{first_hidden[unit], first_cell[unit]};
    std::vector<Tensor> outputs(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t step = unit % directions == 0 ? i : steps - 1 - i;
      present = advance(weights, driven[step], present);
      outputs[step] = std::get<0>(present);
    }
    last_hidden.push_back(std::get<0>(present));
    last_cell.push_back(std::get<1>(present));
    sides.push_back(stack(outputs));
    if (std::ssize(sides) < directions) continue;
    sequence = cat(std::exchange(sides, {}), -1);
    if (unit + 1 < std::ssize(weights_))
      sequence = dropout(sequence, options.dropout(), is_training());
  }
  return {is_turned ? sequence.transpose(0, 1) : sequence, {stack(last_hidden), stack(last_cell)}};
}

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& options)
    : options(options) {
  const std::int64_t width = options.embed_dim();
  if (width < 1 || options.num_heads() < 1 || width % options.num_heads() != 0) {
    fail("MultiheadAttention: {} features cannot be split into {} heads", width,
         options.num_heads());
  }
  const auto add_weight = [&](const char* name, const SymIntArrayRef& size) {
    return register_parameter(name, init::xavier_uniform_(empty(size)));
  };
  if (options.kdim() == width && options.vdim() == width) {
    in_proj_weight = add_weight("in_proj_weight", {3 * SymInt(width), width});
  } else {
    q_proj_weight = add_weight("q_proj_weight", {width, width});
    k_proj_weight = add_weight("k_proj_weight", {width, options.kdim()});
    v_proj_weight = add_weight("v_proj_weight", {width, options.vdim()});
  }
  if (options.bias()) in_proj_bias = register_parameter("in_proj_bias", zeros(3 * width));
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  if (options.bias()) init::zeros_(out_proj->bias);
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(
    const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& key_padding_mask,
    bool need_weights, const Tensor& attn_mask, bool average_attn_weights, bool is_causal) const {
  const bool is_batched = query.dim() == 3;
  if ((query.dim() != 2 && !is_batched) || key.dim() != query.dim() || value.dim() != query.dim()) {
    fail("MultiheadAttention: the query {}, key {} and value {} must all have 2 or 3 dimensions",
         shape_text(query), shape_text(key), shape_text(value));
  }
  const bool is_turned = is_batched && !options.batch_first();
  const std::int64_t width = options.embed_dim(), heads = options.num_heads();
  // Each becomes [batch, heads, positions, features].
  const auto project = [&](const Tensor& x, int part, const Tensor& own_weight) {
    const auto share = [&](const Tensor& all) {
      return all.defined() ? all.narrow(0, part * width, width) : all;
    };
    const Tensor batch = is_batched ? x : x.unsqueeze(0);
    const Tensor y =
        linear(is_turned ? x.transpose(0, 1) : batch,
               own_weight.defined() ? own_weight : share(in_proj_weight), share(in_proj_bias));
    return y.unflatten(-1, {heads, width / heads}).transpose(1, 2);
  };
  const Tensor q = project(query, 0, q_proj_weight), k = project(key, 1, k_proj_weight);
  const Tensor v = project(value, 2, v_proj_weight);
  const Tensor padding =
      key_padding_mask.defined() && !is_batched ? key_padding_mask.unsqueeze(0) : key_padding_mask;
  const Tensor mask = joined_masks(q, k.sym_size(2), padding, attn_mask);
  const double p = is_training() ? options.dropout() : 0;

  // Weights that nobody reads cost nothing, so the output takes the fused way unless it has to
  // share their dropout.
  Tensor weights =
      need_weights ? dropout(attention_weights(q, k, mask, is_causal), p, true) : Tensor();
  const Tensor mixed = need_weights && p > 0
                           ? weights.matmul(v)
                           : scaled_dot_product_attention(q, k, v, mask, p, is_causal);
  const Tensor joined =
      (is_turned ? mixed.permute({2, 0, 1, 3}) : mixed.transpose(1, 2)).flatten(2);
  const Tensor output = out_proj(joined);
  if (need_weights && average_attn_weights) weights = weights.mean(1);
  if (is_batched) return {output, weights};
  return {output.squeeze(0), need_weights ? weights.squeeze(0) : weights};
}

}  // namespace tg::nn
