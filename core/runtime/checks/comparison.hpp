// TG_COMPARE: each kernel runs on a second device too, from the same inputs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lower/plan.hpp"
#include "runtime/checks/difference.hpp"
#include "runtime/pool.hpp"
#include "runtime/programs.hpp"

namespace tg::runtime {

class OpenDevice;

/// A plan's twins, loaded on the device's reference. It needs the device's lock, and keeps it.
class Comparison {
 public:
  Comparison(OpenDevice& device, std::vector<lower::Twin> twins);

  /// Has `launch` submit each of the plan's steps in turn. Throws at the first kernel that differs.
  void run(std::span<const std::shared_ptr<Buffer>> slots,
           std::span<const std::uint64_t> parameters, const std::function<void(int step)>& launch);

 private:
  Contents run_reference(std::size_t twin, const Contents& inputs,
                         std::span<const std::uint64_t> parameters);

  OpenDevice& device_;
  std::vector<lower::Twin> twins_;
  /// For each step of each twin.
  std::vector<std::vector<ProgramRef>> programs_;
};

}  // namespace tg::runtime
