#include "pytorch/case.hpp"

namespace tg::pytorch {
namespace {

Tensors max_and_min(const Tensors& x) {
  const auto [highest, where_highest] = x[0].max(1);
  const auto [lowest, where_lowest] = x[0].min(0, true);
  return {highest, where_highest, lowest, where_lowest};
}

}  // namespace

Functions reductions_cases() {
  // clang-format off
  return {
      CASE(sum, a.sum({0, -1}, true), a.sum()),
      CASE(mean, a.mean(1), a.mean()),
      CASE(var, a.var(1), a.var(false)),
      CASE(amax, a.amax(1) + a.amin(1), a.max(), a.min()),
      {"max", max_and_min},
      CASE(argmax, a.argmax(), a.argmin(1), a.t().argmax({}, true)),
      CASE(any, a.any(1), a.all(0), a.any(), a.all()),
      CASE(softmax, a.softmax(1)),
      CASE(log_softmax, a.log_softmax(1)),
  };
  // clang-format on
}

}  // namespace tg::pytorch
