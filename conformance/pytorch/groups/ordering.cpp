#include <cmath>

#include "pytorch/case.hpp"

namespace tg::pytorch {

Functions ordering_cases() {
  // clang-format off
  return {
      CASE(std, a.std(1), a.std(false), a.var(0)),
      CASE(prod, a.prod(1), a.prod(0, true)),
      CASE(logsumexp, a.logsumexp(1), a.logsumexp({0, 1}, true)),
      CASE(norm, a.norm(2, 1) + a.norm(1, 1) + a.norm(3, 1) + a.norm(HUGE_VAL, 1), a.norm(),
                 a.norm(0, 0)),
      CASE(cumsum, a.cumsum(1), a.cumsum(0)),
      CASE(cumprod, a.cumprod(1), a.cumprod(0)),
      CASE(sort, both(a.sort())[0], both(a.sort())[1], a.argsort(0, true)),
      CASE(topk, both(a.topk(3))[0], both(a.topk(3))[1], both(a.topk(1, 0, false))[0],
                 both(a.topk(1, 0, false))[1]),
      CASE(searchsorted, searchsorted(a, b), searchsorted(a[0], b, true, true)),
  };
  // clang-format on
}

}  // namespace tg::pytorch
