// A model's safetensors, and the layers that are made of them.
#pragma once

#include <functional>
#include <string>

#include "checkpoint/config.hpp"
#include "tg/nn/norms.hpp"
#include "tg/safetensors.hpp"

namespace tg::models {

/// A linear layer or a table of embeddings, held in `LoadOptions::weights` and computed in float32.
struct Dense {
  Tensor operator()(const Tensor& x) const;
  Tensor rows(const Tensor& ids) const;

  /// [out, in].
  Tensor weight;
  /// These may be undefined. Only int8 has a scale, one for each row.
  Tensor scale, bias;
};

/// The tensors whose names begin with a prefix. A missing one is an Error that names it.
class Weights {
 public:
  /// Of STEM.safetensors, or of its shards.
  Weights(const Repository& repository, const LoadOptions& options,
          const std::string& stem = "model");

  Weights operator/(const std::string& part) const;
  Weights operator/(std::int64_t number) const { return *this / std::to_string(number); }
  /// Whether it has a tensor of this name.
  bool has(const std::string& name) const { return reader_.contains(prefix_ + name); }
  Device device() const { return device_; }

  /// As float32.
  Tensor tensor(const std::string& name) const;
  /// Undefined if there is none.
  Tensor optional(const std::string& name) const { return has(name) ? tensor(name) : Tensor(); }
  /// From `weight` and perhaps `bias`. GPT-2 stores the transpose.
  Dense dense(bool is_transposed = false) const;
  nn::LayerNorm layer_norm(double eps) const;
  nn::RMSNorm rms_norm(double eps) const;
  /// Gives a module's floating-point tensors the values of those with their names, and freezes it.
  template <typename Module>
  Module fill(Module module) const {
    fill_tensors(*module);
    return module;
  }

 private:
  void fill_tensors(nn::Module& module) const;

  SafetensorsReader reader_;
  std::string prefix_;
  Device device_;
  std::optional<DType> matrix_dtype_;
};

using Activation = std::function<Tensor(const Tensor&)>;
/// The one that a key names, as transformers spells them.
Activation activation_of(const Config& config, const std::string& key, const std::string& fallback);

}  // namespace tg::models
