#pragma once

// Losses, each as a module and as a function in nn::functional that takes the same options.

#include <cstdint>

#include "tg/detail/option.hpp"
#include "tg/module.hpp"
#include "tg/nn_ops.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TG_LOSS(Name, function, FunctionName, result)                 \
  namespace functional {                                              \
  using FunctionName##FuncOptions = Name##Options;                    \
  inline Tensor function(const Tensor& input, const Tensor& target,   \
                         const Name##Options& options = {}) {         \
    return result;                                                    \
  }                                                                   \
  }                                                                   \
  struct Name##Impl : WithOptions<Name##Options> {                    \
    using WithOptions::WithOptions;                                   \
    Tensor forward(const Tensor& input, const Tensor& target) const { \
      return functional::function(input, target, options);            \
    }                                                                 \
  };                                                                  \
  TG_MODULE(Name)
// NOLINTEND(bugprone-macro-parentheses)

namespace tg::nn {

struct MSELossOptions {
  MSELossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
};
TG_LOSS(MSELoss, mse_loss, MSELoss, tg::mse_loss(input, target, options.reduction()));

struct L1LossOptions {
  L1LossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
};
TG_LOSS(L1Loss, l1_loss, L1Loss, tg::l1_loss(input, target, options.reduction()));

struct SmoothL1LossOptions {
  SmoothL1LossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(double, beta, 1);
};
TG_LOSS(SmoothL1Loss, smooth_l1_loss, SmoothL1Loss,
        tg::smooth_l1_loss(input, target, options.reduction(), options.beta()));

struct HuberLossOptions {
  HuberLossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(double, delta, 1);
};
TG_LOSS(HuberLoss, huber_loss, HuberLoss,
        tg::huber_loss(input, target, options.reduction(), options.delta()));

struct KLDivLossOptions {
  KLDivLossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(bool, log_target, false);
};
TG_LOSS(KLDivLoss, kl_div, KLDiv,
        tg::kl_div(input, target, options.reduction(), options.log_target()));

struct BCELossOptions {
  BCELossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(Tensor, weight);
};
TG_LOSS(BCELoss, binary_cross_entropy, BinaryCrossEntropy,
        tg::binary_cross_entropy(input, target, options.weight(), options.reduction()));

struct BCEWithLogitsLossOptions {
  BCEWithLogitsLossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(Tensor, weight);
  TG_OPTION(Tensor, pos_weight);
};
TG_LOSS(BCEWithLogitsLoss, binary_cross_entropy_with_logits, BinaryCrossEntropyWithLogits,
        tg::binary_cross_entropy_with_logits(input, target, options.weight(), options.pos_weight(),
                                             options.reduction()));

struct NLLLossOptions {
  NLLLossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(Tensor, weight);
  TG_OPTION(std::int64_t, ignore_index, -100);
};
TG_LOSS(NLLLoss, nll_loss, NLLLoss,
        tg::nll_loss(input, target, options.weight(), options.reduction(), options.ignore_index()));

struct CrossEntropyLossOptions {
  CrossEntropyLossOptions(Reduction reduction = kMean) : reduction_(reduction) {}
  TG_OPTION(Reduction, reduction);
  TG_OPTION(Tensor, weight);
  TG_OPTION(std::int64_t, ignore_index, -100);
  TG_OPTION(double, label_smoothing, 0);
};
TG_LOSS(CrossEntropyLoss, cross_entropy, CrossEntropy,
        cross_entropy_loss(input, target, options.weight(), options.reduction(),
                           options.ignore_index(), options.label_smoothing()));

}  // namespace tg::nn

#undef TG_LOSS
