#include "tg/nn/init.hpp"

#include <cmath>
#include <numbers>

#include "tensor/checks.hpp"
#include "tg/autograd.hpp"

namespace tg::nn::init {
namespace {

/// How many inputs reach one output, for `dim` 1, or how many outputs one input reaches, for 0.
double fan(const Tensor& weight, int dim) {
  if (weight.dim() < 2)
    fail("init: a tensor of shape {} has no fan-in or fan-out", shape_text(weight));
  if (weight.numel() == 0) return 1;
  const std::int64_t count = weight.numel() / weight.size(1 - dim);
  return static_cast<double>(count);
}

double xavier_deviation(const Tensor& weight, double gain) {
  return gain * std::sqrt(2 / (fan(weight, 0) + fan(weight, 1)));
}

double kaiming_deviation(const Tensor& weight, double a, std::string_view mode,
                         std::string_view nonlinearity) {
  if (mode != "fan_in" && mode != "fan_out") {
    fail(R"(init: the mode is "{}", but must be "fan_in" or "fan_out")", mode);
  }
  return calculate_gain(nonlinearity, a) / std::sqrt(fan(weight, mode == "fan_in" ? 1 : 0));
}

Tensor uniform_with_deviation(const Tensor& tensor, double deviation) {
  return uniform_(tensor, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

}  // namespace

double calculate_gain(std::string_view nonlinearity, double negative_slope) {
  if (nonlinearity == "linear" || nonlinearity == "sigmoid" || nonlinearity.starts_with("conv"))
    return 1;
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == "selu") return 0.75;
  fail(R"(calculate_gain: there is no nonlinearity "{}")", nonlinearity);
}

Tensor constant_(const Tensor& tensor, const Scalar& value) {
  const NoGradGuard no_grad;
  return tensor.fill_(value);
}

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGradGuard no_grad;
  return tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGradGuard no_grad;
  return tensor.normal_(mean, std);
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  return uniform_with_deviation(tensor, xavier_deviation(tensor, gain));
}

Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return normal_(tensor, 0, xavier_deviation(tensor, gain));
}

Tensor kaiming_uniform_(const Tensor& tensor, double a, std::string_view mode,
                        std::string_view nonlinearity) {
  return uniform_with_deviation(tensor, kaiming_deviation(tensor, a, mode, nonlinearity));
}

Tensor kaiming_normal_(const Tensor& tensor, double a, std::string_view mode,
                       std::string_view nonlinearity) {
  return normal_(tensor, 0, kaiming_deviation(tensor, a, mode, nonlinearity));
}

}  // namespace tg::nn::init
