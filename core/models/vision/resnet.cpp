#include "vision/resnet.hpp"

#include "tg/ops.hpp"

namespace tg::models {

bool is_resnet(const Config& config) {
  const std::string name = config.text("architecture");
  for (const std::string_view family :
       {"resnet", "resnext", "wide_resnet", "seresnet", "seresnext"}) {
    // Other letters stand for other norms, activations or pools, which the weights do not show.
    if (name.starts_with(family))
      return name.find_first_not_of("0123456789_cdstx", family.size()) == std::string::npos;
  }
  return false;
}

ResNet::Unit::Unit(const Weights& convolution, const Weights& norm, std::int64_t stride)
    : convolution(convolution, stride),
      norm(norm.fill(nn::BatchNorm2d(this->convolution.weight.size(0)))) {}

ResNet::Block::Block(const Weights& w, std::int64_t stride) {
  const bool is_bottleneck = w.has("conv3.weight");
  units.emplace_back(w / "conv1", w / "bn1", is_bottleneck ? 1 : stride);
  units.emplace_back(w / "conv2", w / "bn2", is_bottleneck ? stride : 1);
  if (is_bottleneck) units.emplace_back(w / "conv3", w / "bn3");
  if (w.has("se.fc1.weight")) {
    squeeze.emplace(w / "se.fc1");
    excite.emplace(w / "se.fc2");
  }
  if (w.has("downsample.0.weight")) {
    shortcut.emplace(w / "downsample.0", w / "downsample.1", stride);
  } else if (w.has("downsample.1.weight")) {
    shortcut.emplace(w / "downsample.1", w / "downsample.2");
    pools_shortcut = stride > 1;
  }
}

Tensor ResNet::Block::operator()(const Tensor& x) const {
  Tensor y = units[0](x);
  for (std::size_t i = 1; i < units.size(); ++i) y = units[i](y.relu());
  if (squeeze && excite) y = y * (*excite)((*squeeze)(y.mean({2, 3}, true)).relu()).sigmoid();
  const Tensor bypass = pools_shortcut ? avg_pool2d(x, 2, 2, 0, true, false) : x;
  return (y + (shortcut ? (*shortcut)(bypass) : bypass)).relu();
}

ResNet::ResNet(const Config& config, const Weights& weights) : head_((weights / "fc").dense()) {
  if (config.has("model_args")) config.refuse("model_args");
  if (config.text("global_pool", "avg") != "avg") config.refuse("global_pool");
  if (weights.has("conv1.0.weight")) {
    stem_.emplace_back(weights / "conv1.0", weights / "conv1.1", 2);
    stem_.emplace_back(weights / "conv1.3", weights / "conv1.4");
    stem_.emplace_back(weights / "conv1.6", weights / "bn1");
  } else {
    stem_.emplace_back(weights / "conv1", weights / "bn1", 2);
  }
  for (int stage = 1; stage <= 4; ++stage) {
    const Weights layer = weights / fmt::format("layer{}", stage);
    blocks_.emplace_back(layer / "0", stage == 1 ? 1 : 2);
    for (std::int64_t i = 1; (layer / i).has("conv1.weight"); ++i)
      blocks_.emplace_back(layer / i, 1);
  }
}

Tensor ResNet::operator()(const Tensor& images) const {
  Tensor x = images;
  for (const Unit& unit : stem_) x = unit(x).relu();
  x = max_pool2d(x, 3, 2, 1);
  for (const Block& block : blocks_) x = block(x);
  return head_(x.mean({2, 3}));
}

}  // namespace tg::models
