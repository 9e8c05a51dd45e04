#include "tg/ops.hpp"

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"

namespace tg {

Tensor bitcast(const Tensor& self, DType dtype) {
  for (const DType either : {self.dtype(), dtype}) {
    refuse_bool("bitcast", either);
    refuse_complex("bitcast", either);
  }
  if (self.element_size() != element_size(dtype)) {
    fail("bitcast: {} and {} differ in size", to_string(self.dtype()), to_string(dtype));
  }
  const Value x = load(self).detached();
  return wrap_like(dtype == self.dtype() ? x : build::bitcast(x, dtype), {&self});
}

}  // namespace tg
