// Running a function once for its graph alone, as exporters and compilers do.
#pragma once

#include <functional>
#include <vector>

#include "graph/node.hpp"
#include "tg/tensor.hpp"

namespace tg::replay {

/// The results are made of the arguments, which are Inputs with no value, and of stored nodes.
struct PureCall {
  std::vector<graph::NodeRef> arguments;
  std::vector<graph::NodeRef> results;
};

/// Calls the function with no gradients, on stand-ins that are like `inputs`. What a graph cannot
/// hold is an Error: see tg/tracing.hpp.
PureCall call_purely(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                     const std::vector<Tensor>& inputs);

}  // namespace tg::replay
