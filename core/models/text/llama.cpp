// Llama, and Qwen3, which adds a norm to each head of the queries and keys.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "text/decoder.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

/// The angle by which each pair of a head's numbers turns for each token.
std::vector<float> rotary_speeds(const Config& config, std::int64_t head_width) {
  const Config rope = config[config.has("rope_parameters") ? "rope_parameters" : "rope_scaling"];
  const std::string type_key = rope.has("type") ? "type" : "rope_type";
  const std::string type = rope.text(type_key, "default");
  if (type != "default" && type != "linear" && type != "llama3") rope.refuse(type_key);
  const auto theta = static_cast<float>(rope.get("rope_theta", config.get("rope_theta", 10000.0)));
  std::vector<float> speeds;
  for (std::int64_t i = 0; i < head_width; i += 2) {
    const double speed =
        1 / std::pow(theta, static_cast<float>(i) / static_cast<float>(head_width));
    // Llama 3 slows only the slow ones down.
    double kept = type == "default" ? 1 : 0;
    if (type == "llama3") {
      const double turns =
          speed * rope.get<double>("original_max_position_embeddings") / (2 * std::numbers::pi);
      const auto low = rope.get<double>("low_freq_factor");
      kept = std::clamp((turns - low) / (rope.get<double>("high_freq_factor") - low), 0.0, 1.0);
    }
    speeds.push_back(static_cast<float>(speed * (kept + (1 - kept) / rope.get("factor", 1.0))));
  }
  return speeds;
}

/// A number's partner is in the other half of its head.
struct Rotation {
  explicit Rotation(const Tensor& angles)
      : cosines(angles.cos().unsqueeze(1)), sines(stack({-angles.sin(), angles.sin()}, 1)) {}

  Tensor operator()(const Tensor& x) const {
    const Tensor halves = x.unflatten(-1, {2, -1});
    return (halves * cosines + halves.flip(-2) * sines).flatten(-2);
  }

  Tensor cosines, sines;
};

struct LlamaLayer {
  LlamaLayer(const Weights& w, double eps)
      : attention_norm((w / "input_layernorm").rms_norm(eps)),
        mlp_norm((w / "post_attention_layernorm").rms_norm(eps)),
        query((w / "self_attn.q_proj").dense()),
        key((w / "self_attn.k_proj").dense()),
        value((w / "self_attn.v_proj").dense()),
        output((w / "self_attn.o_proj").dense()),
        gate((w / "mlp.gate_proj").dense()),
        up((w / "mlp.up_proj").dense()),
        down((w / "mlp.down_proj").dense()) {
    if (!w.has("self_attn.q_norm.weight")) return;
    query_norm = (w / "self_attn.q_norm").rms_norm(eps);
    key_norm = (w / "self_attn.k_norm").rms_norm(eps);
  }

  nn::RMSNorm attention_norm, mlp_norm, query_norm = nullptr, key_norm = nullptr;
  Dense query, key, value, output, gate, up, down;
};

class Llama final : public Decoder {
 public:
  Llama(const Config& config, const Weights& weights)
      : heads_(config.count("num_attention_heads")),
        activation_(activation_of(config, "hidden_act", "silu")),
        embeddings_((weights / "model.embed_tokens").dense()) {
    if (config.get("use_sliding_window", false)) config.refuse("use_sliding_window");
    const double eps = config.get("rms_norm_eps", 1e-6);
    layers = config.count("num_hidden_layers");
    key_heads = config.count("num_key_value_heads", heads_);
    head_width = config.count("head_dim", config.count("hidden_size") / heads_);
    context_length = config.count("max_position_embeddings");
    head = config.get("tie_word_embeddings", false) ? embeddings_ : (weights / "lm_head").dense();
    for (std::int64_t i = 0; i < layers; ++i)
      layers_.emplace_back(weights / "model.layers" / i, eps);
    norm_ = (weights / "model.norm").rms_norm(eps);
    speeds_ = tensor(rotary_speeds(config, head_width), weights.device());
  }

  Tensor hidden(const Tensor& tokens, const Span& span,
                const std::vector<KeyValueCache>& caches) const override {
    const Rotation rotate(span.positions(tokens.device()).to(kFloat32).outer(speeds_));
    const auto turned_heads = [&](const Tensor& all, std::int64_t count, const nn::RMSNorm& norm) {
      const Tensor heads = split_heads(all, count);
      return rotate(norm.is_empty() ? heads : norm(heads));
    };
    Tensor x = embeddings_.rows(tokens);
    auto cache = caches.begin();
    for (const LlamaLayer& layer : layers_) {
      Tensor y = layer.attention_norm(x);
      x = x + layer.output(cache++->attend(turned_heads(layer.query(y), heads_, layer.query_norm),
                                           turned_heads(layer.key(y), key_heads, layer.key_norm),
                                           split_heads(layer.value(y), key_heads), span));
      y = layer.mlp_norm(x);
      x = x + layer.down(activation_(layer.gate(y)) * layer.up(y));
    }
    return norm_(x);
  }

 private:
  std::int64_t heads_;
  Activation activation_;
  Dense embeddings_;
  std::vector<LlamaLayer> layers_;
  nn::RMSNorm norm_ = nullptr;
  Tensor speeds_;
};

}  // namespace

std::unique_ptr<Decoder> load_llama(const Config& config, const Weights& weights) {
  return std::make_unique<Llama>(config, weights);
}

}  // namespace tg::models
