// What the networks of Stable Diffusion share. Images are [N, C, H, W].
#pragma once

#include <array>
#include <optional>

#include "checkpoint/convolution.hpp"

namespace tg::models {

/// A network's settings for its group norms.
struct Grouping {
  nn::GroupNorm norm(const Weights& w) const;

  std::int64_t groups;
  double eps;
};

class Attention {
 public:
  /// Of the layers for queries, keys, values and the output.
  using Names = std::array<const char*, 4>;
  static constexpr Names usual_names{"to_q", "to_k", "to_v", "to_out.0"};

  Attention(const Weights& w, std::int64_t heads, const Names& names = usual_names);
  /// Both are [N, tokens, width].
  Tensor operator()(const Tensor& x, const Tensor& context, bool is_causal = false) const;

 private:
  std::int64_t heads_;
  Dense query_, key_, value_, output_;
};

class Residual {
 public:
  Residual(const Weights& w, const Grouping& grouping);
  /// The UNet's take the embedding of the time.
  Tensor operator()(const Tensor& x, const Tensor& time = {}) const;

 private:
  nn::GroupNorm first_norm_, second_norm_;
  Convolution first_, second_;
  std::optional<Dense> timing_;
  std::optional<Convolution> shortcut_;
};

/// To [N, pixels, C], and back to the shape of `image`.
inline Tensor to_tokens(const Tensor& image) { return image.flatten(2).mT(); }
inline Tensor to_image(const Tensor& tokens, const Tensor& image) {
  return tokens.mT().unflatten(2, {image.size(2), image.size(3)});
}

/// By repeating pixels.
Tensor enlarged(const Tensor& image, std::int64_t height, std::int64_t width);

}  // namespace tg::models
