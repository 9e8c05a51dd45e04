#include "diffusion/layers.hpp"
#include "diffusion/networks.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

struct ClipLayer {
  ClipLayer(const Weights& w, std::int64_t heads, double eps)
      : attention_norm((w / "layer_norm1").layer_norm(eps)),
        mlp_norm((w / "layer_norm2").layer_norm(eps)),
        attention(w / "self_attn", heads, {"q_proj", "k_proj", "v_proj", "out_proj"}),
        up((w / "mlp.fc1").dense()),
        down((w / "mlp.fc2").dense()) {}

  nn::LayerNorm attention_norm, mlp_norm;
  Attention attention;
  Dense up, down;
};

class Clip {
 public:
  Clip(const Config& config, const Weights& weights)
      : activation_(activation_of(config, "hidden_act", "quick_gelu")),
        words_((weights / "embeddings.token_embedding").dense()),
        places_(weights.tensor("embeddings.position_embedding.weight")) {
    const double eps = config.get("layer_norm_eps", 1e-5);
    for (std::int64_t i = 0; i < config.count("num_hidden_layers"); ++i)
      layers_.emplace_back(weights / "encoder.layers" / i, config.count("num_attention_heads"),
                           eps);
    norm_ = (weights / "final_layer_norm").layer_norm(eps);
  }

  Tensor operator()(const Tensor& ids) const {
    Tensor x = words_.rows(ids) + places_;
    for (const ClipLayer& layer : layers_) {
      const Tensor normed = layer.attention_norm(x);
      x = x + layer.attention(normed, normed, true);
      x = x + layer.down(activation_(layer.up(layer.mlp_norm(x))));
    }
    return norm_(x);
  }

 private:
  Activation activation_;
  Dense words_;
  Tensor places_;
  std::vector<ClipLayer> layers_;
  nn::LayerNorm norm_ = nullptr;
};

}  // namespace

TextEncoder load_clip(const Config& config, const Weights& weights) {
  if (config.text("model_type") != "clip_text_model") config.refuse("model_type");
  if (config.get("use_attention_mask", false)) config.refuse("use_attention_mask");
  return Clip(config, weights.has("final_layer_norm.weight") ? weights : weights / "text_model");
}

}  // namespace tg::models
