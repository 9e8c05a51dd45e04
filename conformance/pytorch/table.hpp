// What PyTorch gives for many small programs, and the same programs in tg.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tg/tg.hpp"

namespace tg::pytorch {

using Tensors = std::vector<Tensor>;
using Function = Tensors (*)(const Tensors&);

using Functions = std::map<std::string, Function>;

/// What PyTorch does for each example, by the part of its name before any colon.
const Functions& functions();

struct Record {
  DType dtype{};
  std::vector<std::int64_t> sizes, strides;
  std::vector<double> elements;

  /// On the default device, with its strides.
  Tensor tensor() const;
};

struct Example {
  std::string name;
  std::vector<Record> inputs, outputs;
  /// Of the first output, weighted by `weights_like`, for each floating input. Or none.
  std::vector<Record> gradients;

  Function function() const { return functions().at(name.substr(0, name.find(':'))); }
};

const std::vector<Example>& examples();

inline bool is_differentiable(const Tensor& x) { return x.is_floating_point() || x.is_complex(); }
/// With both parts of each complex number.
std::vector<double> elements_of(const Tensor& tensor);
Tensor weights_like(const Tensor& like);

/// Gradients of zero stand in for those of inputs that the output does not use.
Tensors gradients(const Tensor& output, const Tensors& inputs, const Tensor& seed,
                  bool create_graph = false);

}  // namespace tg::pytorch
