// What `generate` needs of an architecture.
#pragma once

#include <memory>
#include <vector>

#include "checkpoint/weights.hpp"
#include "text/attention.hpp"

namespace tg::models {

class Decoder {
 public:
  virtual ~Decoder() = default;

  /// [count, width] for the span's int64 tokens, with a cache for each layer.
  virtual Tensor hidden(const Tensor& tokens, const Span& span,
                        const std::vector<KeyValueCache>& caches) const = 0;

  /// From those to logits.
  Dense head;
  std::int64_t layers = 0, key_heads = 0, head_width = 0, context_length = 0;
};

/// Qwen3 too.
std::unique_ptr<Decoder> load_llama(const Config& config, const Weights& weights);
std::unique_ptr<Decoder> load_gpt2(const Config& config, const Weights& weights);

}  // namespace tg::models
