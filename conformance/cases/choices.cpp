#include "choices.hpp"

namespace tg::conformance {

Tensor ChooserImpl::ordinary(const Tensor& input) const {
  return kind_ == Kind::Relu ? input.relu() : max_pool2d(input, 2);
}

Tensor ChooserImpl::imposed(const Tensor& input) const {
  const Tensor chosen = input * imposed_choices_;
  return kind_ == Kind::Relu ? chosen : avg_pool2d(chosen, 2) * 4;
}

Tensor ChooserImpl::choices_for(const Tensor& input) const {
  const Tensor leaf = input.detach().requires_grad_();
  return grad({ordinary(leaf).sum()}, {leaf}).front().realize();
}

ChooserImpl::Tipped ChooserImpl::tipped_for(const Tensor& input) const {
  // Of several equal elements, it does not matter which one a pool takes.
  const Tensor gaps = (ordinary(input) - imposed(input)).abs();
  return {(gaps != 0).sum().item<std::int64_t>(),
          (gaps.max() / input.square().mean().sqrt()).item<double>()};
}

void ChooserImpl::follow(const ChooserImpl& leader, Device device) {
  imposed_choices_ = choices_for(leader.evidence_.to(device).realize());
}

Tensor ChooserImpl::forward(const Tensor& input) {
  if (imposed_choices_.defined()) {
    tipped_ = tipped_for(input.realize().detach());
    return imposed(input);
  }
  const Tensor output = ordinary(input);
  // A ReLU's input is fused away, and to read it would take its convolution again.
  if (keeps_choices_) evidence_ = (kind_ == Kind::Relu ? output : input).detach();
  return output;
}

}  // namespace tg::conformance
