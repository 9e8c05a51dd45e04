#include "checkpoint/weights.hpp"

#include <limits>
#include <nlohmann/json.hpp>

#include "hub/fail.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

std::string fetch_weights(const Repository& repository, const std::string& stem) {
  if (const auto whole = repository.find(stem + ".safetensors")) return *whole;
  const std::string index = stem + ".safetensors.index.json";
  if (!repository.find(index)) return repository.get(stem + ".safetensors");
  const Config shards = Config(repository, index)["weight_map"];
  for (const auto& entry : shards.json().items())
    repository.get(stem.substr(0, stem.rfind('/') + 1) + shards.text(entry.key()));
  return repository.get(index);
}

}  // namespace

Tensor Dense::operator()(const Tensor& x) const {
  // The cast is fused, so memory is read in the weight's own dtype.
  if (!scale.defined()) return linear(x, weight.to(kFloat32), bias);
  const Tensor y = linear(x, weight.to(kFloat32)) * scale;
  return bias.defined() ? y + bias : y;
}

Tensor Dense::rows(const Tensor& ids) const {
  const Tensor x = embedding(weight, ids).to(kFloat32);
  return scale.defined() ? x * embedding(scale.unsqueeze(1), ids) : x;
}

Weights::Weights(const Repository& repository, const LoadOptions& options, const std::string& stem)
    : reader_(fetch_weights(repository, stem)),
      device_(options.device ? *options.device : default_device()),
      matrix_dtype_(options.weights) {
  if (matrix_dtype_ && *matrix_dtype_ != kInt8 &&
      (*matrix_dtype_ < kFloat16 || *matrix_dtype_ > kFloat32))
    fail("weights are float32, bfloat16, float16 or int8, not {}", to_string(*matrix_dtype_));
}

Weights Weights::operator/(const std::string& part) const {
  Weights below = *this;
  below.prefix_ += part + ".";
  return below;
}

Tensor Weights::tensor(const std::string& name) const {
  // BERT's first files have TensorFlow's names for those of a norm.
  const char* older = name == "weight" ? "gamma" : name == "bias" ? "beta" : "";
  return reader_.load(prefix_ + (!has(name) && has(older) ? older : name), device_)
      .to(kFloat32)
      .realize();
}

Dense Weights::dense(bool is_transposed) const {
  const Tensor stored = reader_.load(prefix_ + "weight", device_);
  if (stored.dim() != 2 || !stored.is_floating_point())
    fail("'{}weight' is no matrix of floats; tg reads no file that is quantised already", prefix_);
  Dense layer{is_transposed ? stored.t() : stored, {}, optional("bias")};
  if (matrix_dtype_ == kInt8) {
    const Tensor largest = layer.weight.abs().amax(1).to(kFloat32);
    layer.scale = (largest / 127).clamp_min(std::numeric_limits<float>::min()).realize();
    layer.weight = (layer.weight.to(kFloat32) / layer.scale.unsqueeze(1)).round();
  }
  layer.weight = layer.weight.to(matrix_dtype_.value_or(stored.dtype()));
  layer.weight.realize();
  return layer;
}

nn::LayerNorm Weights::layer_norm(double eps) const {
  return fill(nn::LayerNorm(nn::LayerNormOptions(tensor("weight").sizes()).eps(eps)));
}

nn::RMSNorm Weights::rms_norm(double eps) const {
  return fill(nn::RMSNorm(nn::RMSNormOptions(tensor("weight").sizes()).eps(eps)));
}

void Weights::fill_tensors(nn::Module& module) const {
  module.eval();
  for (const auto& [name, own] : module.named_tensors()) {
    if (!own.is_floating_point()) continue;
    const Tensor value = tensor(name);
    if (value.sizes() != own.sizes())
      fail("'{}{}' has another shape than the model's configuration says", prefix_, name);
    own.requires_grad_(false).set_data(value);
  }
}

Activation activation_of(const Config& config, const std::string& key,
                         const std::string& fallback) {
  const std::string name = config.text(key, fallback);
  if (name == "gelu") return [](const Tensor& x) { return gelu(x); };
  if (name == "gelu_new" || name == "gelu_pytorch_tanh")
    return [](const Tensor& x) { return gelu(x, "tanh"); };
  if (name == "quick_gelu") return [](const Tensor& x) { return x * (x * 1.702).sigmoid(); };
  if (name == "relu") return &Tensor::relu;
  if (name == "silu" || name == "swish") return silu;
  config.refuse(key);
}

}  // namespace tg::models
