#include "text/decoder.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

struct Gpt2Layer {
  Gpt2Layer(const Weights& w, double eps)
      : attention_norm((w / "ln_1").layer_norm(eps)),
        mlp_norm((w / "ln_2").layer_norm(eps)),
        query_key_value((w / "attn.c_attn").dense(true)),
        output((w / "attn.c_proj").dense(true)),
        up((w / "mlp.c_fc").dense(true)),
        down((w / "mlp.c_proj").dense(true)) {}

  nn::LayerNorm attention_norm, mlp_norm;
  Dense query_key_value, output, up, down;
};

class Gpt2 final : public Decoder {
 public:
  Gpt2(const Config& config, const Weights& all, const Weights& body)
      : activation_(activation_of(config, "activation_function", "gelu_new")),
        words_((body / "wte").dense()),
        places_((body / "wpe").dense()) {
    if (!config.get("scale_attn_weights", true)) config.refuse("scale_attn_weights");
    if (config.get("scale_attn_by_inverse_layer_idx", false))
      config.refuse("scale_attn_by_inverse_layer_idx");
    const double eps = config.get("layer_norm_epsilon", 1e-5);
    layers = config.count("n_layer");
    key_heads = config.count("n_head");
    head_width = config.count("n_embd") / key_heads;
    context_length = places_.weight.size(0);
    head = config.get("tie_word_embeddings", true) ? words_ : (all / "lm_head").dense();
    for (std::int64_t i = 0; i < layers; ++i) layers_.emplace_back(body / "h" / i, eps);
    norm_ = (body / "ln_f").layer_norm(eps);
  }

  Tensor hidden(const Tensor& tokens, const Span& span,
                const std::vector<KeyValueCache>& caches) const override {
    Tensor x = words_.rows(tokens) + places_.rows(span.positions(tokens.device()));
    auto cache = caches.begin();
    for (const Gpt2Layer& layer : layers_) {
      const std::vector<Tensor> parts =
          split_heads(layer.query_key_value(layer.attention_norm(x)), 3 * key_heads).chunk(3);
      x = x + layer.output(cache++->attend(parts[0], parts[1], parts[2], span));
      x = x + layer.down(activation_(layer.up(layer.mlp_norm(x))));
    }
    return norm_(x);
  }

 private:
  Activation activation_;
  Dense words_, places_;
  std::vector<Gpt2Layer> layers_;
  nn::LayerNorm norm_ = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> load_gpt2(const Config& config, const Weights& weights) {
  return std::make_unique<Gpt2>(config, weights,
                                weights.has("wte.weight") ? weights : weights / "transformer");
}

}  // namespace tg::models
