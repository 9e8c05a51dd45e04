#include "tensor/autocast.hpp"

#include "graph/check.hpp"
#include "tg/autograd.hpp"

namespace tg {
namespace {

thread_local std::optional<DType> guarded_dtype;

bool is_autocast(const Tensor& operand) {
  return guarded_dtype && operand.defined() && operand.is_floating_point() &&
         operand.dtype() != kFloat64;
}

}  // namespace

std::optional<DType> autocast_dtype() { return guarded_dtype; }

AutocastGuard::AutocastGuard(DType dtype, bool enabled) {
  if (enabled && dtype != kFloat16 && dtype != kBFloat16) {
    fail("autocast: expected float16 or bfloat16, but got {}", to_string(dtype));
  }
  guarded_dtype = enabled ? std::optional(dtype) : std::nullopt;
}

AutocastGuard::~AutocastGuard() { guarded_dtype = previous_; }

Tensor autocast::lowered(const Tensor& operand) {
  return is_autocast(operand) ? operand.to(guarded_dtype.value_or(kFloat32)) : operand;
}

Tensor autocast::raised(const Tensor& operand) {
  return is_autocast(operand) ? operand.to(kFloat32) : operand;
}

}  // namespace tg
