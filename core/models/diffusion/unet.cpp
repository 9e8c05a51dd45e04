#include <cmath>

#include "diffusion/layers.hpp"
#include "diffusion/networks.hpp"
#include "diffusion/settings.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

/// Lets each pixel attend to the others, and to the text.
class SpatialTransformer {
 public:
  SpatialTransformer(const Weights& w, const Weights& block, std::int64_t groups,
                     std::int64_t heads)
      : norm_(Grouping{groups, 1e-6}.norm(w / "norm")),
        in_(w / "proj_in"),
        out_(w / "proj_out"),
        self_norm_((block / "norm1").layer_norm(1e-5)),
        text_norm_((block / "norm2").layer_norm(1e-5)),
        mlp_norm_((block / "norm3").layer_norm(1e-5)),
        to_self_(block / "attn1", heads),
        to_text_(block / "attn2", heads),
        up_((block / "ff.net.0.proj").dense()),
        down_((block / "ff.net.2").dense()) {}

  Tensor operator()(const Tensor& image, const Tensor& text) const {
    Tensor x = to_tokens(in_(norm_(image)));
    const Tensor normed = self_norm_(x);
    x = x + to_self_(normed, normed);
    x = x + to_text_(text_norm_(x), text);
    const std::vector<Tensor> halves = up_(mlp_norm_(x)).chunk(2, -1);
    return image + out_(to_image(x + down_(halves[0] * gelu(halves[1])), image));
  }

 private:
  nn::GroupNorm norm_;
  Convolution in_, out_;
  nn::LayerNorm self_norm_, text_norm_, mlp_norm_;
  Attention to_self_, to_text_;
  Dense up_, down_;
};

struct UNetLayer {
  Tensor operator()(const Tensor& x, const Tensor& time, const Tensor& text) const {
    return transformer ? (*transformer)(residual(x, time), text) : residual(x, time);
  }

  Residual residual;
  std::optional<SpatialTransformer> transformer;
};

/// The layers at one resolution, and the way to the next.
struct UNetLevel {
  std::vector<UNetLayer> layers;
  std::optional<Convolution> resampler;
};

class UNet {
 public:
  UNet(const Config& config, const Weights& weights)
      : grouping_{config.count("norm_num_groups", 32), config.get("norm_eps", 1e-5)},
        time_in_((weights / "time_embedding.linear_1").dense()),
        time_out_((weights / "time_embedding.linear_2").dense()),
        in_(weights / "conv_in"),
        out_(weights / "conv_out"),
        norm_(grouping_.norm(weights / "conv_norm_out")) {
    const auto downs = config.get<std::vector<std::string>>("down_block_types");
    const auto ups = config.get<std::vector<std::string>>("up_block_types");
    const std::int64_t levels = std::ssize(downs), depth = config.count("layers_per_block", 2);
    if (levels == 0 || ups.size() != downs.size()) config.refuse("up_block_types");
    // In spite of its name, this is the number of heads.
    auto heads = config.get("attention_head_dim", std::vector<std::int64_t>{8});
    if (heads.size() == 1) heads = std::vector(downs.size(), heads[0]);
    if (heads.size() != downs.size()) config.refuse("attention_head_dim");
    const auto attends = [&](const std::string& type, const std::string& plain, const char* key) {
      if (type != plain && type != "CrossAttn" + plain) config.refuse(key);
      return type != plain;
    };
    for (std::int64_t i = 0; i < levels; ++i) {
      const Weights down = weights / "down_blocks" / i, up = weights / "up_blocks" / i;
      const bool down_attends = attends(downs[i], "DownBlock2D", "down_block_types");
      const bool up_attends = attends(ups[i], "UpBlock2D", "up_block_types");
      down_.push_back(level(down, depth, down_attends ? depth : 0, heads[i]));
      up_.push_back(level(up, depth + 1, up_attends ? depth + 1 : 0, heads[levels - 1 - i]));
      if (i + 1 == levels) break;
      down_.back().resampler.emplace(down / "downsamplers.0.conv", 2);
      up_.back().resampler.emplace(up / "upsamplers.0.conv");
    }
    middle_ = level(weights / "mid_block", 2, 1, heads.back());
  }

  Tensor operator()(const Tensor& latents, double when, const Tensor& text) const {
    const Tensor time = time_out_(silu(time_in_(waves_at(when))));
    Tensor x = in_(latents);
    std::vector<Tensor> skips{x};
    for (const auto& [layers, resampler] : down_) {
      for (const UNetLayer& layer : layers) x = skips.emplace_back(layer(x, time, text));
      if (resampler) x = skips.emplace_back((*resampler)(x));
    }
    for (const UNetLayer& layer : middle_.layers) x = layer(x, time, text);
    for (const auto& [layers, resampler] : up_) {
      for (const UNetLayer& layer : layers) {
        x = layer(cat({x, skips.back()}, 1), time, text);
        skips.pop_back();
      }
      if (resampler) x = (*resampler)(enlarged(x, skips.back().size(2), skips.back().size(3)));
    }
    return out_(silu(norm_(x)));
  }

 private:
  /// Of its `depth` layers, the first `attending` have a transformer.
  UNetLevel level(const Weights& w, std::int64_t depth, std::int64_t attending,
                  std::int64_t heads) const {
    UNetLevel level;
    for (std::int64_t i = 0; i < depth; ++i) {
      level.layers.push_back({Residual(w / "resnets" / i, grouping_)});
      const Weights own = w / "attentions" / i;
      if (i >= attending) continue;
      level.layers.back().transformer.emplace(own, own / "transformer_blocks.0", grouping_.groups,
                                              heads);
    }
    return level;
  }

  Tensor waves_at(double time) const {
    const std::int64_t half = time_in_.weight.size(1) / 2;
    std::vector<double> waves(2 * half);
    for (std::int64_t i = 0; i < half; ++i) {
      const double angle =
          time * std::pow(1e-4, static_cast<double>(i) / static_cast<double>(half));
      waves[i] = std::cos(angle);
      waves[half + i] = std::sin(angle);
    }
    return tensor(waves, in_.weight.device()).unsqueeze(0);
  }

  Grouping grouping_;
  Dense time_in_, time_out_;
  Convolution in_, out_;
  nn::GroupNorm norm_;
  std::vector<UNetLevel> down_, up_;
  UNetLevel middle_;
};

}  // namespace

Denoiser load_unet(const Config& config, const Weights& weights) {
  for (const char* key : {"addition_embed_type", "class_embed_type", "encoder_hid_dim",
                          "num_class_embeds", "time_cond_proj_dim", "time_embedding_act_fn",
                          "timestep_post_act", "cross_attention_norm"}) {
    if (config.has(key)) config.refuse(key);
  }
  expect(config, false,
         {"center_input_sample", "dual_cross_attention", "only_cross_attention",
          "use_linear_projection"});
  expect(config, true, {"flip_sin_to_cos"});
  expect(config, 0.0, {"freq_shift"});
  expect(config, 1.0,
         {"downsample_padding", "mid_block_scale_factor", "transformer_layers_per_block"});
  expect<std::string>(config, "silu", {"act_fn"});
  expect<std::string>(config, "default", {"attention_type", "resnet_time_scale_shift"});
  expect<std::string>(config, "positional", {"time_embedding_type"});
  expect<std::string>(config, "UNetMidBlock2DCrossAttn", {"mid_block_type"});
  expect(config, config.count("out_channels", 4), {"in_channels"});
  return UNet(config, weights);
}

}  // namespace tg::models
