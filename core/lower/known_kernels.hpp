#pragma once

#include <functional>
#include <map>

#include "lower/steps.hpp"

namespace tg::lower {

/// Lowers each kernel of a program once, however many layers repeat it on other arrays.
class KnownKernels {
 public:
  explicit KnownKernels(Program& program) : program_(program) {}

  /// Calls `lower` only if no earlier kernel is the same but for its names.
  std::vector<Step> steps_of(const schedule::Kernel& kernel,
                             const std::function<std::vector<Step>()>& lower);

 private:
  struct Known {
    /// Their slots and parameters are positions, in the order that the kernel names them.
    std::vector<Step> steps;
    /// As lowering left them, followed by those that it added.
    std::vector<schedule::Array> arrays;
  };

  Program& program_;
  std::map<std::vector<std::int64_t>, Known> known_;
};

}  // namespace tg::lower
