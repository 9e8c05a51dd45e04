#pragma once

#include <functional>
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

/// Returns `function(inputs)`, but keeps only the inputs for the backward pass, which calls it
/// again with the same random numbers. What it captures must live, unchanged, until then.
TG_API std::vector<Tensor> checkpoint(
    std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
    const std::vector<Tensor>& inputs);
TG_API Tensor checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input);

/// The dtype of this thread's innermost AutocastGuard, if that is enabled.
TG_API std::optional<DType> autocast_dtype();

/// Until the end of the scope, this thread's products, convolutions and attention take their
/// floating operands as `dtype`, and losses take theirs as float32. float64 is left alone.
class TG_API AutocastGuard {
 public:
  explicit AutocastGuard(DType dtype = kBFloat16, bool enabled = true);
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  ~AutocastGuard();

 private:
  std::optional<DType> previous_ = autocast_dtype();
};

namespace autograd {
using tg::grad;
}

}  // namespace tg
