#include "diffusion/layers.hpp"

#include "text/attention.hpp"
#include "tg/ops.hpp"

namespace tg::models {

nn::GroupNorm Grouping::norm(const Weights& w) const {
  return w.fill(nn::GroupNorm(nn::GroupNormOptions(groups, w.tensor("weight").numel()).eps(eps)));
}

Attention::Attention(const Weights& w, std::int64_t heads, const Names& names)
    : heads_(heads),
      query_((w / names[0]).dense()),
      key_((w / names[1]).dense()),
      value_((w / names[2]).dense()),
      output_((w / names[3]).dense()) {}

Tensor Attention::operator()(const Tensor& x, const Tensor& context, bool is_causal) const {
  return output_(join_heads(scaled_dot_product_attention(
      split_heads(query_(x), heads_), split_heads(key_(context), heads_),
      split_heads(value_(context), heads_), {}, 0, is_causal)));
}

Residual::Residual(const Weights& w, const Grouping& grouping)
    : first_norm_(grouping.norm(w / "norm1")),
      second_norm_(grouping.norm(w / "norm2")),
      first_(w / "conv1"),
      second_(w / "conv2") {
  if (w.has("time_emb_proj.weight")) timing_ = (w / "time_emb_proj").dense();
  if (w.has("conv_shortcut.weight")) shortcut_.emplace(w / "conv_shortcut");
}

Tensor Residual::operator()(const Tensor& x, const Tensor& time) const {
  Tensor y = first_(silu(first_norm_(x)));
  if (timing_) y = y + (*timing_)(silu(time)).view({1, -1, 1, 1});
  return (shortcut_ ? (*shortcut_)(x) : x) + second_(silu(second_norm_(y)));
}

Tensor enlarged(const Tensor& image, std::int64_t height, std::int64_t width) {
  return nn::functional::interpolate(image, nn::UpsampleOptions().size({height, width}));
}

}  // namespace tg::models
