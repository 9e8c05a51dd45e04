#pragma once

// Layers for sequences.

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "tg/nn/dense.hpp"

namespace tg::nn {

/// The hidden state and the cell state.
using LSTMState = std::tuple<Tensor, Tensor>;

struct LSTMCellOptions {
  LSTMCellOptions(std::int64_t input_size, std::int64_t hidden_size)
      : input_size_(input_size), hidden_size_(hidden_size) {}
  TG_OPTION(std::int64_t, input_size);
  TG_OPTION(std::int64_t, hidden_size);
  TG_OPTION(bool, bias, true);
};

struct TG_API LSTMCellImpl : Module {
  explicit LSTMCellImpl(const LSTMCellOptions& options);
  LSTMCellImpl(std::int64_t input_size, std::int64_t hidden_size)
      : LSTMCellImpl(LSTMCellOptions(input_size, hidden_size)) {}
  LSTMState forward(const Tensor& input, const std::optional<LSTMState>& state = {}) const;

  LSTMCellOptions options;
  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
};
TG_MODULE(LSTMCell);

struct LSTMOptions {
  LSTMOptions(std::int64_t input_size, std::int64_t hidden_size)
      : input_size_(input_size), hidden_size_(hidden_size) {}
  TG_OPTION(std::int64_t, input_size);
  TG_OPTION(std::int64_t, hidden_size);
  TG_OPTION(std::int64_t, num_layers, 1);
  TG_OPTION(bool, bias, true);
  TG_OPTION(bool, batch_first, false);
  TG_OPTION(double, dropout, 0);
  TG_OPTION(bool, bidirectional, false);
};

struct TG_API LSTMImpl : Module {
  explicit LSTMImpl(const LSTMOptions& options);
  LSTMImpl(std::int64_t input_size, std::int64_t hidden_size)
      : LSTMImpl(LSTMOptions(input_size, hidden_size)) {}
  /// The last layer's output at each step, and each layer's last state.
  std::tuple<Tensor, LSTMState> forward(const Tensor& input,
                                        const std::optional<LSTMState>& state = {}) const;

  LSTMOptions options;

 private:
  struct Weights {
    Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  };
  /// For each layer, and within it for each direction.
  std::vector<Weights> weights_;
};
TG_MODULE(LSTM);

struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(std::int64_t embed_dim, std::int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads), kdim_(embed_dim), vdim_(embed_dim) {}
  TG_OPTION(std::int64_t, embed_dim);
  TG_OPTION(std::int64_t, num_heads);
  TG_OPTION(double, dropout, 0);
  TG_OPTION(bool, bias, true);
  TG_OPTION(std::int64_t, kdim);
  TG_OPTION(std::int64_t, vdim);
  TG_OPTION(bool, batch_first, false);
};

struct TG_API MultiheadAttentionImpl : Module {
  explicit MultiheadAttentionImpl(const MultiheadAttentionOptions& options);
  MultiheadAttentionImpl(std::int64_t embed_dim, std::int64_t num_heads)
      : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}
  /// The output and the attention weights. In these masks, true hides a position.
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {}, bool average_attn_weights = true,
                                     bool is_causal = false) const;

  MultiheadAttentionOptions options;
  /// The first if keys and values have `embed_dim` features, and else the other three.
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight;
  Tensor in_proj_bias;
  Linear out_proj = nullptr;
};
TG_MODULE(MultiheadAttention);

}  // namespace tg::nn
