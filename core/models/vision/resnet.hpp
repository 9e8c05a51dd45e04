// timm's ResNets, with their wide, grouped, deep-stemmed and squeeze-and-excitation kinds.
#pragma once

#include <optional>
#include <vector>

#include "checkpoint/convolution.hpp"

namespace tg::models {

bool is_resnet(const Config& config);

class ResNet {
 public:
  /// timm's config.json has only a name, so the layers follow from those that have weights.
  ResNet(const Config& config, const Weights& weights);

  Tensor operator()(const Tensor& images) const;
  std::int64_t classes() const { return head_.weight.size(0); }

 private:
  struct Unit {
    Unit(const Weights& convolution, const Weights& norm, std::int64_t stride = 1);
    Tensor operator()(const Tensor& x) const { return norm(convolution(x)); }

    Convolution convolution;
    nn::BatchNorm2d norm;
  };
  struct Block {
    Block(const Weights& w, std::int64_t stride);
    Tensor operator()(const Tensor& x) const;

    std::vector<Unit> units;
    std::optional<Convolution> squeeze, excite;
    std::optional<Unit> shortcut;
    bool pools_shortcut = false;
  };

  std::vector<Unit> stem_;
  std::vector<Block> blocks_;
  Dense head_;
};

}  // namespace tg::models
