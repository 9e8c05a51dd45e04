#pragma once

// Gradients through affine maps: each sends values back to the coordinates that were read.

#include <vector>

#include "tensor/value.hpp"

namespace tg::autograd {

/// result[p] = the sum of grad[i] over the i with map(i) = p. The result has `shape`, and is
/// added to `onto` if that is defined.
build::Value view_adjoint(const build::Value& grad, const graph::Shape& shape,
                          const graph::AffineMap& map, const std::vector<SymInt>& shifts = {},
                          const build::Value& onto = {});

/// The gradient of a contraction over `axes`, of which the first are those of `grad`, with respect
/// to the operand of `shape` that it reads by `map`. No axis moves two of that map's rows.
build::Value contraction_adjoint(const build::Value& grad, const graph::Shape& axes,
                                 const graph::Shape& shape, const graph::AffineMap& map,
                                 const build::Value& other, const graph::AffineMap& other_map);

}  // namespace tg::autograd
