#include "runtime/checks/comparison.hpp"

#include "graph/check.hpp"
#include "runtime/lone_command.hpp"
#include "runtime/open_device.hpp"

namespace tg::runtime {

Comparison::Comparison(OpenDevice& device, std::vector<lower::Twin> twins)
    : device_(device), twins_(std::move(twins)) {
  auto lock = device.reference->lock();
  for (const lower::Twin& twin : twins_) {
    programs_.push_back(device.reference->programs.get(twin.steps, lock));
  }
}

void Comparison::run(std::span<const std::shared_ptr<Buffer>> slots,
                     std::span<const std::uint64_t> parameters,
                     const std::function<void(int)>& launch) {
  Driver& driver = device_.driver;
  int step = 0;
  for (std::size_t index = 0; index < twins_.size(); ++index) {
    const lower::Twin& twin = twins_[index];
    const std::vector<lower::Operand>& operands = twin.operands;
    Contents inputs(operands.size());
    for (int part = 0; part < twin.step_count; ++part) {
      // No sooner, since an earlier step may use the slot for something else.
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (operands[i].first_use == part)
          inputs[i] = read_holding_lock(driver, *slots[operands[i].slot]);
      }
      launch(step++);
    }
    Contents actual(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].compared) actual[i] = read_holding_lock(driver, *slots[operands[i].slot]);
    }
    const std::optional<Difference> difference = find_difference(
        twin, inputs, actual,
        [&](const Contents& given) { return run_reference(index, given, parameters); });
    if (!difference) continue;
    fail(
        "the kernel {} (launch {}) differs at {}: {} gives {}, and {} gives {}; {} of its elements "
        "differ{}",
        twin.name, device_.counts.kernels_launched + step - twin.step_count + 1, difference->place,
        driver.name(), difference->actual, device_.reference->driver.name(), difference->expected,
        difference->count, difference->count == 1 ? "s" : "");
  }
}

Contents Comparison::run_reference(std::size_t twin, const Contents& inputs,
                                   std::span<const std::uint64_t> parameters) {
  OpenDevice& reference = *device_.reference;
  auto lock = reference.lock();
  const std::vector<lower::Operand>& operands = twins_[twin].operands;
  std::vector<std::shared_ptr<Buffer>> buffers;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    buffers.push_back(
        reference.pool.acquire(inputs[i].empty() ? operands[i].bytes : std::ssize(inputs[i])));
    reference.io.write(*buffers.back(), inputs[i], lock);
  }
  const std::vector<lower::Step>& steps = twins_[twin].steps;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    run_alone(reference.driver, steps[i], programs_[twin][i]->handle, buffers, parameters);
  }
  Contents outputs(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].compared) outputs[i] = read_holding_lock(reference.driver, *buffers[i]);
  }
  return outputs;
}

}  // namespace tg::runtime
