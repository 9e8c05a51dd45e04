#pragma once

#include <vector>

#include "checkpoint/convolution.hpp"
#include "speech/log_mel.hpp"
#include "text/attention.hpp"

namespace tg::models {

class Whisper {
 public:
  Whisper(const Config& config, const Weights& weights);

  /// The keys and the values of a window of audio, for each layer of the decoder in turn.
  std::vector<Tensor> listen(std::span<const float> samples) const;
  std::vector<KeyValueCache> new_caches(std::int64_t capacity) const;
  /// [count, vocabulary] for the span's int64 tokens.
  Tensor logits(const Tensor& tokens, const Span& span, const std::vector<Tensor>& heard,
                const std::vector<KeyValueCache>& caches) const;

  Device device() const { return words_.weight.device(); }
  std::int64_t vocabulary() const { return head_.weight.size(0); }
  std::int64_t context_length() const { return places_.weight.size(0); }

 private:
  struct Attention {
    Attention(const Weights& layer, const std::string& name);

    nn::LayerNorm norm;
    Dense query, key, value, output;
  };
  struct Layer {
    explicit Layer(const Weights& w);

    Attention self;
    nn::LayerNorm mlp_norm;
    Dense up, down;
  };

  Whisper(const Config& config, const Weights& all, const Weights& encoder, const Weights& decoder);
  Tensor mlp(const Layer& layer, const Tensor& x) const;

  Activation activation_;
  std::int64_t encoder_heads_, decoder_heads_;
  Convolution first_, second_;
  LogMel log_mel_;
  Tensor times_;
  Dense words_, places_, head_;
  std::vector<Layer> encoder_, decoder_;
  std::vector<Attention> crossings_;
  nn::LayerNorm encoder_norm_, decoder_norm_;
};

}  // namespace tg::models
