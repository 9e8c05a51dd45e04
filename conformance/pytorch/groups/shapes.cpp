#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

Tensors write_through_views(const Tensors& x) {
  const Tensor y = x[0] * x[0];
  const Tensor row = y[1];
  y.t().slice(0, 1, 3).mul_(x[1]);
  y[2] = x[1];
  return {y + row.sum()};
}

Tensors write_to_transposed(const Tensors& x) {
  const Tensor y = x[0].t() * 2;
  y.select(1, 1).add_(x[1]);
  y[0].zero_();
  return {y.relu_()};
}

}  // namespace

Functions shapes_cases() {
  // clang-format off
  return {
      CASE(permute, a.permute({2, 0, 1})),
      CASE(strides_follow_operands, a.t() * b, b * a.t(), a.t().exp(), a.t() + b[0], a.t().clone(),
                                    a.t().contiguous()),
      CASE(reshape_copies, a.transpose(0, 1).reshape({4, -1})),
      CASE(view_across_dimensions, a.view({4, 6}).slice(0, 1).slice(1, 1, {}, 2).t()),
      CASE(view_of_slice, a.slice(1, 1).view({2, 4, 2}).unsqueeze(1)),
      CASE(expand, a.expand({1, 2, -1, 3}).squeeze()),
      CASE(select, a.select(1, -1).narrow(1, 1, 2).flatten()),
      CASE(split, a.split(2, 1)[2], a.split(2, 1)[1], a.split(2, 1)[0]),
      CASE(cat, cat({a, b, a * 2}, -1)),
      CASE(cat_many, cat({a, b, a[0].expand({2, 3}), b * b, a.slice(1, 1), a}, 1)),
      CASE(slices_overlap, a[0] * a[1] + a.slice(0, 1).sum(0) * a.select(1, 2) + a.sum(0)),
      CASE(stack, stack({a, b}, 1)),
      CASE(pad, constant_pad_nd(a, {-1, 2, 1, 0}, -7)),
      CASE(index, a[b]),
      CASE(index_select, a.index_select(1, b)),
      CASE(gather, a.gather(1, b)),
      CASE(scatter, a.scatter(1, b, c)),
      CASE(scatter_add, a.scatter_add(0, b, c)),
      {"write_through_views", write_through_views},
      {"write_to_transposed", write_to_transposed},
      CASE(arange, arange(5), arange(7, -2, -3), arange(0.5, 2, 0.4), arange(3, 3)),
  };
  // clang-format on
}

}  // namespace tg::pytorch
