#pragma once

// Layers that hold one matrix.

#include <cstdint>
#include <optional>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"

namespace tg::nn {

struct LinearOptions {
  LinearOptions(std::int64_t in_features, std::int64_t out_features)
      : in_features_(in_features), out_features_(out_features) {}
  TG_OPTION(std::int64_t, in_features);
  TG_OPTION(std::int64_t, out_features);
  TG_OPTION(bool, bias, true);
};

struct TG_API LinearImpl : Module {
  explicit LinearImpl(const LinearOptions& options);
  LinearImpl(std::int64_t in_features, std::int64_t out_features)
      : LinearImpl(LinearOptions(in_features, out_features)) {}
  Tensor forward(const Tensor& input) const;

  LinearOptions options;
  Tensor weight, bias;
};
TG_MODULE(Linear);

struct EmbeddingOptions {
  EmbeddingOptions(std::int64_t num_embeddings, std::int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}
  TG_OPTION(std::int64_t, num_embeddings);
  TG_OPTION(std::int64_t, embedding_dim);
  /// This row starts as zeros, and gets no gradient.
  TG_OPTION(std::optional<std::int64_t>, padding_idx, std::nullopt);
};

struct TG_API EmbeddingImpl : Module {
  explicit EmbeddingImpl(const EmbeddingOptions& options);
  EmbeddingImpl(std::int64_t num_embeddings, std::int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  Tensor forward(const Tensor& indices) const;

  EmbeddingOptions options;
  Tensor weight;
};
TG_MODULE(Embedding);

}  // namespace tg::nn
