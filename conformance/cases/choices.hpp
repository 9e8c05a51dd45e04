// ReLU and max-pool as layers that can take over the choices that another device made. Rounding
// tips a few near ties in a large batch, and each moves the gradient by far more than rounding
// does.
#pragma once

#include <cstdint>

#include "tg/tg.hpp"

namespace tg::conformance {

class ChooserImpl : public nn::Module {
 public:
  enum class Kind : std::uint8_t { Relu, MaxPool };

  /// The choices that it took over, and would not have made.
  struct Tipped {
    std::int64_t count = 0;
    /// How far the worst is from a tie, relative to the root mean square of the layer's input.
    double widest_gap = 0;
  };

  explicit ChooserImpl(Kind kind) : kind_(kind) {}

  /// From now on it holds on to what shows its choices. That changes no kernel.
  void keep_choices() { keeps_choices_ = true; }
  /// From now on it chooses as `leader` last did, which has to have kept its choices.
  void follow(const ChooserImpl& leader, Device device);

  Tensor forward(const Tensor& input);

  const char* name() const { return kind_ == Kind::Relu ? "ReLU" : "max-pool"; }
  /// Of the last `forward` since `follow`.
  const Tipped& tipped() const { return tipped_; }

 private:
  Tensor ordinary(const Tensor& input) const;
  Tensor imposed(const Tensor& input) const;
  /// 1 for each element that the ordinary layer lets through, and else 0.
  Tensor choices_for(const Tensor& input) const;
  Tipped tipped_for(const Tensor& input) const;

  Kind kind_;
  bool keeps_choices_ = false;
  /// An input for which the ordinary layer chooses as it last did.
  Tensor evidence_;
  Tensor imposed_choices_;
  Tipped tipped_;
};
TG_MODULE(Chooser);

}  // namespace tg::conformance
