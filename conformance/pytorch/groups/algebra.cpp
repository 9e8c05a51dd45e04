#include <complex>

#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

constexpr std::complex<double> unit(0, 1);

Tensors sums(std::initializer_list<const char*> equations, const Tensors& operands) {
  Tensors results;
  for (const char* equation : equations) results.push_back(einsum(equation, operands));
  return results;
}

Tensors write_parts(const Tensors& x) {
  const Tensor y = x[0] * x[0];
  imag(y)[0] = x[1];
  y.t()[1].mul_(2.0 * unit);
  return {y};
}

}  // namespace

Functions algebra_cases() {
  // clang-format off
  return {
      CASE(products, a.mm(b), a.unsqueeze(0).bmm(b.unsqueeze(0)), a.mv(b.select(1, 0)),
                     a[0].dot(b.select(1, 1)), a[0].outer(b[0])),
      CASE(addmm, addmm(a, b, c, 2, 3), addmm(a, b, c, 0)),
      CASE(einsum, sums({"bij, bkj -> bik", "bij,bkl->"}, x)),
      CASE(einsum_single, sums({"iij->ji", "iij", "kji", "...i->...", "i...->...i"}, x)),
      CASE(einsum_chain, sums({"ij,jk,k->i", "ij,jk,k", "ij,kl,l->ijk"}, x)),
      CASE(einsum_broadcast, sums({"...ij,...jk->...ik", "abij,bjk->aik", "...j,...jk"}, x)),
      UNARY(conj),
      CASE(complex_numbers, a * (1.0 - 2.0 * unit) + b * unit, b + unit, a == a[0], a.isnan(),
                            a.to(kBool), a.pow(2) + a.pow(1.5)),
      CASE(complex_parts, real(complex(a, b)) * imag(polar(a.abs(), b)),
                          view_as_real(complex(a, b)), view_as_complex(a)),
      {"write_parts", write_parts},
  };
  // clang-format on
}

}  // namespace tg::pytorch
