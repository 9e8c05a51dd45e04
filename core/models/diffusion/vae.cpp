// The decoding half of the autoencoder.
#include "diffusion/layers.hpp"
#include "diffusion/networks.hpp"
#include "diffusion/settings.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

/// The files of Stable Diffusion 1.x itself have these.
constexpr Attention::Names older_attention_names{"query", "key", "value", "proj_attn"};

class VaeDecoder {
 public:
  VaeDecoder(const Config& config, const Weights& all, const Weights& w, const Weights& attention)
      : scale_(config.get("scaling_factor", 0.18215)),
        grouping_{config.count("norm_num_groups", 32), 1e-6},
        unquantise_(all / "post_quant_conv"),
        in_(w / "conv_in"),
        out_(w / "conv_out"),
        before_(w / "mid_block.resnets.0", grouping_),
        after_(w / "mid_block.resnets.1", grouping_),
        attention_(attention, 1,
                   attention.has("query.weight") ? older_attention_names : Attention::usual_names),
        attention_norm_(grouping_.norm(attention / "group_norm")),
        norm_(grouping_.norm(w / "conv_norm_out")) {
    const auto types = config.get<std::vector<std::string>>("up_block_types");
    for (const std::string& type : types) {
      if (type != "UpDecoderBlock2D") config.refuse("up_block_types");
      const Weights own = w / "up_blocks" / std::ssize(levels_);
      Level& level = levels_.emplace_back();
      for (std::int64_t i = 0; i <= config.count("layers_per_block", 1); ++i)
        level.residuals.emplace_back(own / "resnets" / i, grouping_);
      if (levels_.size() < types.size()) level.upsampler.emplace(own / "upsamplers.0.conv");
    }
  }

  Tensor operator()(const Tensor& latents) const {
    Tensor x = before_(in_(unquantise_(latents / scale_)));
    const Tensor tokens = to_tokens(attention_norm_(x));
    x = after_(x + to_image(attention_(tokens, tokens), x));
    for (const auto& [residuals, upsampler] : levels_) {
      for (const Residual& residual : residuals) x = residual(x);
      if (upsampler) x = (*upsampler)(enlarged(x, 2 * x.size(2), 2 * x.size(3)));
    }
    return out_(silu(norm_(x)));
  }

 private:
  struct Level {
    std::vector<Residual> residuals;
    std::optional<Convolution> upsampler;
  };

  double scale_;
  Grouping grouping_;
  Convolution unquantise_, in_, out_;
  Residual before_, after_;
  Attention attention_;
  nn::GroupNorm attention_norm_, norm_;
  std::vector<Level> levels_;
};

}  // namespace

LatentDecoder load_vae(const Config& config, const Weights& weights) {
  expect<std::string>(config, "AutoencoderKL", {"_class_name"});
  expect<std::string>(config, "silu", {"act_fn"});
  return VaeDecoder(config, weights, weights / "decoder",
                    weights / "decoder.mid_block.attentions.0");
}

}  // namespace tg::models
