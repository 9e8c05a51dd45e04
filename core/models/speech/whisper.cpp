#include "speech/whisper.hpp"

#include "tg/ops.hpp"

namespace tg::models {
namespace {

constexpr double whisper_eps = 1e-5;

}  // namespace

Whisper::Attention::Attention(const Weights& layer, const std::string& name)
    : norm((layer / (name + "_layer_norm")).layer_norm(whisper_eps)),
      query((layer / name / "q_proj").dense()),
      key((layer / name / "k_proj").dense()),
      value((layer / name / "v_proj").dense()),
      output((layer / name / "out_proj").dense()) {}

Whisper::Layer::Layer(const Weights& w)
    : self(w, "self_attn"),
      mlp_norm((w / "final_layer_norm").layer_norm(whisper_eps)),
      up((w / "fc1").dense()),
      down((w / "fc2").dense()) {}

Whisper::Whisper(const Config& config, const Weights& weights)
    : Whisper(config, weights, weights / "model.encoder", weights / "model.decoder") {}

Whisper::Whisper(const Config& config, const Weights& all, const Weights& encoder,
                 const Weights& decoder)
    : activation_(activation_of(config, "activation_function", "gelu")),
      encoder_heads_(config.count("encoder_attention_heads")),
      decoder_heads_(config.count("decoder_attention_heads")),
      first_(encoder / "conv1"),
      second_(encoder / "conv2", 2),
      log_mel_(first_.weight.size(1), all.device()),
      times_(encoder.tensor("embed_positions.weight")),
      words_((decoder / "embed_tokens").dense()),
      places_((decoder / "embed_positions").dense()),
      head_(config.get("tie_word_embeddings", true) ? words_ : (all / "proj_out").dense()),
      encoder_norm_((encoder / "layer_norm").layer_norm(whisper_eps)),
      decoder_norm_((decoder / "layer_norm").layer_norm(whisper_eps)) {
  if (times_.size(0) != window_samples / hop_samples / 2) config.refuse("max_source_positions");
  for (std::int64_t i = 0; i < config.count("encoder_layers"); ++i)
    encoder_.emplace_back(encoder / "layers" / i);
  for (std::int64_t i = 0; i < config.count("decoder_layers"); ++i) {
    decoder_.emplace_back(decoder / "layers" / i);
    crossings_.emplace_back(decoder / "layers" / i, "encoder_attn");
  }
}

Tensor Whisper::mlp(const Layer& layer, const Tensor& x) const {
  return layer.down(activation_(layer.up(layer.mlp_norm(x))));
}

std::vector<Tensor> Whisper::listen(std::span<const float> samples) const {
  Tensor x = gelu(second_(gelu(first_(log_mel_(samples).unsqueeze(0)))))[0].t() + times_;
  for (const Layer& layer : encoder_) {
    const Tensor normed = layer.self.norm(x);
    const auto heads = [&](const Dense& part) { return split_heads(part(normed), encoder_heads_); };
    x = x + layer.self.output(join_heads(scaled_dot_product_attention(
                heads(layer.self.query), heads(layer.self.key), heads(layer.self.value))));
    x = x + mlp(layer, x);
  }
  x = encoder_norm_(x);
  std::vector<Tensor> heard;
  for (const Attention& crossing : crossings_) {
    for (const Dense* part : {&crossing.key, &crossing.value})
      heard.push_back(split_heads((*part)(x), decoder_heads_).contiguous());
  }
  realize(heard);
  return heard;
}

std::vector<KeyValueCache> Whisper::new_caches(std::int64_t capacity) const {
  std::vector<KeyValueCache> caches;
  while (caches.size() < decoder_.size())
    caches.emplace_back(decoder_heads_, capacity, words_.weight.size(1) / decoder_heads_, device());
  return caches;
}

Tensor Whisper::logits(const Tensor& tokens, const Span& span, const std::vector<Tensor>& heard,
                       const std::vector<KeyValueCache>& caches) const {
  Tensor x = words_.rows(tokens) + places_.rows(span.positions(device()));
  for (std::size_t i = 0; i < decoder_.size(); ++i) {
    const Attention &self = decoder_[i].self, &crossing = crossings_[i];
    Tensor normed = self.norm(x);
    const auto heads = [&](const Dense& part) { return split_heads(part(normed), decoder_heads_); };
    x = x +
        self.output(caches[i].attend(heads(self.query), heads(self.key), heads(self.value), span));
    normed = crossing.norm(x);
    x = x + crossing.output(join_heads(scaled_dot_product_attention(
                heads(crossing.query), heard[2 * i], heard[2 * i + 1])));
    x = x + mlp(decoder_[i], x);
  }
  return head_(decoder_norm_(x));
}

}  // namespace tg::models
