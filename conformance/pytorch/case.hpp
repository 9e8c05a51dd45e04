// What the groups write their cases with.
#pragma once

#include "table.hpp"

namespace tg::pytorch {

inline Tensor optional(const Tensors& x, std::size_t i) { return i < x.size() ? x[i] : Tensor(); }
inline Tensors both(const std::tuple<Tensor, Tensor>& pair) {
  return {std::get<0>(pair), std::get<1>(pair)};
}

// The outputs are expressions of the inputs a, b and c, or x[i].
#define CASE(name, ...)                                                              \
  {#name, [](const Tensors& x) -> Tensors {                                          \
     [[maybe_unused]] const Tensor a = x[0], b = optional(x, 1), c = optional(x, 2); \
     return {__VA_ARGS__};                                                           \
   }}
#define UNARY(name) CASE(name, name(a))
#define BINARY(name) CASE(name, name(a, b))

}  // namespace tg::pytorch
