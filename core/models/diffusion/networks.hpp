// The three networks of Stable Diffusion.
#pragma once

#include <functional>

#include "checkpoint/weights.hpp"

namespace tg::models {

/// From int64 [N, tokens] to [N, tokens, width].
using TextEncoder = std::function<Tensor(const Tensor& ids)>;
TextEncoder load_clip(const Config& config, const Weights& weights);

/// The noise in latents [N, C, H, W] at a time, given the encoded text of each.
using Denoiser = std::function<Tensor(const Tensor& latents, double time, const Tensor& text)>;
Denoiser load_unet(const Config& config, const Weights& weights);

/// From latents to RGB images from -1 to 1.
using LatentDecoder = std::function<Tensor(const Tensor& latents)>;
LatentDecoder load_vae(const Config& config, const Weights& weights);

}  // namespace tg::models
