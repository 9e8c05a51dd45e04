#pragma once

// Initialisers. Each writes its tensor in place, with no gradient, and returns it.

#include <string_view>

#include "tg/tensor.hpp"

namespace tg::nn::init {

/// For "linear", "sigmoid", "tanh", "relu", "leaky_relu", "selu" and the convolutions.
TG_API double calculate_gain(std::string_view nonlinearity, double negative_slope = 0.01);

TG_API Tensor constant_(const Tensor& tensor, const Scalar& value);
inline Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }
inline Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }
TG_API Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
TG_API Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);

TG_API Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
TG_API Tensor xavier_normal_(const Tensor& tensor, double gain = 1);
/// `mode` is "fan_in" or "fan_out".
TG_API Tensor kaiming_uniform_(const Tensor& tensor, double a = 0, std::string_view mode = "fan_in",
                               std::string_view nonlinearity = "leaky_relu");
TG_API Tensor kaiming_normal_(const Tensor& tensor, double a = 0, std::string_view mode = "fan_in",
                              std::string_view nonlinearity = "leaky_relu");

}  // namespace tg::nn::init
