#pragma once

#include <optional>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// Whether this thread's operations are recorded for `backward`.
struct TG_API GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets this thread's grad mode until the end of the scope.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) { GradMode::set_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(previous_); }

 private:
  bool previous_ = GradMode::is_enabled();
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

/// The gradients of `outputs` with respect to `inputs`. It changes no tensor's `grad()`.
TG_API std::vector<Tensor> grad(const std::vector<Tensor>& outputs,
                                const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& grad_outputs = {},
                                std::optional<bool> retain_graph = {}, bool create_graph = false,
                                bool allow_unused = false);

namespace autograd {
using tg::grad;
}

}  // namespace tg
