#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

using namespace indexing;

Tensors assign_by_subscripts(const Tensors& x) {
  const Tensor y = x[0] * 1;
  y.index_put_({Slice(1), x[1]}, x[2]);
  y.index({0, Slice(None, None, 2)}) = -1;
  y.index_put_({y > 1}, 0.5);
  y.index({"...", None, -1}) += x[2][0];
  return {y};
}

Tensors write_under_windows(const Tensors& x) {
  const Tensor y = x[0] * 1;
  const Tensor windows = y.unfold(0, 3, 1);
  y.diagonal().mul_(x[0][0]);
  return {windows * 2};
}

Tensors padded(const Tensor& x, const char* mode) {
  return {pad(x, {2, 3, 1, 0}, mode), pad(x, {-1, 2}, mode)};
}

Tensors use_sparse(const Tensors& x) {
  const SparseTensor s = sparse_coo_tensor(x[0], x[1], {3, 4});
  const SparseTensor merged = s.coalesce();
  return {mm(s, x[2]), s.to_dense(), merged.indices(), merged.values()};
}

Tensors make_sparse(const Tensors& x) {
  const SparseTensor s = (x[0] * (x[0] > 0)).to_sparse();
  return {s.to_dense(), s.indices(), s.values()};
}

}  // namespace

Functions arrangements_cases() {
  // clang-format off
  return {
      CASE(creation, eye(3), eye(2, 4, kInt32), linspace(-1, 2, 8), linspace(3, 9, 1),
                     linspace(0, 10, 7, kInt64), linspace(0, 1, 0)),
      CASE(flip, a.flip({0, -1})),
      CASE(roll, roll(a, {1, -5}, {0, 1}), a.roll(4)),
      CASE(repeat, a.repeat({2, 1, 3}), a.tile(2), a.repeat_interleave(2, 0),
                   a.repeat_interleave(3), a.repeat({0, 1})),
      CASE(triangles, a.tril(-1), a.triu(), a.triu(2), a.tril(9)),
      CASE(diagonal, a.diagonal(1, 2, 0), a.diagonal(-1), a.diagonal(5)),
      CASE(diag, a[0].diag(-1), a.diag(1), a.trace()),
      CASE(unfold, a.unfold(1, 3, 2).unfold(0, 2, 1)),
      CASE(as_strided, a.as_strided({2, 3, 2}, {3, 1, 2}, 1), a[1].as_strided({2, 2}, {1, 4})),
      CASE(as_strided_sparse, a.as_strided({2, 2, 2}, {15, 5, 2})),
      {"write_under_windows", write_under_windows},
      CASE(parts, a.chunk(3, 1)[1], a.split({1, 3}, 1)[1], a.unbind(-1)[2], a.unflatten(1, {2, -1}),
                  a.movedim(0, -1), a.mT()),
      CASE(meshgrid, meshgrid({a, b}, "xy")[0], meshgrid({a, b}, "xy")[1], meshgrid({a, b})[0],
                     meshgrid({a, b})[1]),
      CASE(pad_reflect, padded(a, "reflect")),
      CASE(pad_replicate, padded(a, "replicate")),
      CASE(pad_circular, padded(a, "circular")),
      CASE(subscripts, a.index({1, Slice(None, None, 2), Ellipsis, None}), a.index({Ellipsis, -1}),
                       a.index({None, Slice(), Slice(1)}), a.index({true}), a.index({false}),
                       a.index({"..."})),
      CASE(picks, a.index({Slice(), b, c}), a.index({Slice(), b, Slice(), c}),
                  a.index({0, Slice(), c}), a.index({c, None, b}),
                  a.index({Ellipsis, c.slice(0, 0, 0)})),
      CASE(masks, a[b], a.index({Slice(), b[0]}), a.index({b.select(1, 0), Slice(1)}),
                  a.masked_select(b.unsqueeze(-1))),
      CASE(nonzero, (a * (a != a.slice(0, 0, 1).sum(0))).nonzero(), a.count_nonzero(1)),
      {"assign", assign_by_subscripts},
      CASE(assign_masked, (a * 1).index_put_({b}, c)),
      CASE(accumulate, (a * true).index_put_({b[0], b[1]}, c, true)),
      CASE(index_add, a.index_add(1, b, c, 2), a.index_copy(1, b.slice(0, 0, 2), c.slice(1, 0, 2)),
                      a.index_fill(1, b - 3, 7)),
      {"sparse", use_sparse},
      {"to_sparse", make_sparse},
  };
  // clang-format on
}

}  // namespace tg::pytorch
