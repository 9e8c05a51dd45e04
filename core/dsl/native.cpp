#include "dsl/native.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "runtime/foreign.hpp"
#include "runtime/open_device.hpp"
#include "runtime/realize.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"

namespace tg {

std::span<std::byte> HostArrays::bytes(std::size_t number, bool is_output,
                                       std::optional<DType> dtype) const {
  const std::vector<Tensor>& tensors = is_output ? call_.outputs : call_.inputs;
  const char* role = is_output ? "output" : "input";
  if (number >= tensors.size()) fail("a host kernel has no {} {}", role, number);
  const Tensor& tensor = tensors[number];
  if (dtype && dtype != tensor.dtype()) {
    fail("a host kernel takes {} {} for {}, but it is {}", role, number, to_string(*dtype),
         to_string(tensor.dtype()));
  }
  return {static_cast<std::byte*>(addresses_[number + (is_output ? call_.inputs.size() : 0)]),
          static_cast<std::size_t>(tensor.numel() * tensor.element_size())};
}

namespace dsl {
namespace {

using graph::NodeRef;

bool is_plain_array(const Tensor& tensor, Device device) {
  return tensor.defined() && tensor.device() == device && !tensor.is_complex() &&
         std::ranges::none_of(tensor.sym_sizes(), &SymInt::is_symbolic) && tensor.numel() > 0;
}

/// The inputs, stored densely, and then new memory for the outputs.
std::vector<NodeRef> arrays_of(const OperatorCall& call) {
  std::vector<NodeRef> arrays;
  for (const Tensor& input : call.inputs) arrays.push_back(value_of(input));
  pending::submit(arrays);
  for (NodeRef& array : arrays) array = runtime::stored_densely(array);
  for (const Tensor& output : call.outputs)
    arrays.push_back(runtime::blank_like(*value_of(output)));
  return arrays;
}

std::vector<NodeRef> run_on_host(const Operator& op, const OperatorCall& call, Device device) {
  if (!op.host_kernel || device.impl().driver.info().rank != TG_RANK_CPU) return {};
  const std::vector<NodeRef> arrays = arrays_of(call);
  runtime::wait(device);
  std::vector<void*> addresses;
  for (const NodeRef& array : arrays) {
    const std::optional<ForeignMemory> memory = runtime::export_buffer(*array, true);
    if (!memory) return {};
    addresses.push_back(memory->handle);
  }
  if (!op.host_kernel(call, HostArrays(call, std::move(addresses)))) return {};
  return {arrays.begin() + std::ssize(call.inputs), arrays.end()};
}

/// Each array is a slot, and each scalar a parameter.
lower::Plan plan_of(const NativeKernel& kernel, const NativeKernel::Launch& launch,
                    const OperatorCall& call) {
  lower::Plan plan;
  lower::Step& step = plan.steps.emplace_back();
  step.kernel = {.name = kernel.entry,
                 .scalar_count = static_cast<std::uint32_t>(launch.scalars.size()),
                 .group_size = launch.group};
  step.language = kernel.language;
  step.source = kernel.source;
  step.grid = launch.grid;
  for (int i = 0; i < std::ssize(call.inputs) + std::ssize(call.outputs); ++i) {
    step.kernel.binding_access.push_back(i < std::ssize(call.inputs) ? TG_READ
                                                                     : TG_READ | TG_WRITE);
    step.slots.push_back(i);
    plan.slots.push_back({lower::Slot::Kind::Input, i});
  }
  for (int i = 0; i < std::ssize(launch.scalars); ++i) step.parameters.push_back(i);
  return plan;
}

void check_launch(const lower::Step& step, const tg_target& target) {
  ir::verify_source_signature(step.kernel, target);
  for (int axis = 0; axis < 3; ++axis) {
    if (step.grid[axis] == 0 ||
        (target.max_grid[axis] != 0 && step.grid[axis] > target.max_grid[axis])) {
      fail("the kernel {} has {} groups along axis {}, which the device does not allow",
           step.kernel.name, step.grid[axis], axis);
    }
  }
}

std::vector<NodeRef> run_kernel(const NativeKernel& kernel, const OperatorCall& call,
                                runtime::OpenDevice& device) {
  if (device.driver.plugin().compiler.compile_source == nullptr) return {};
  const std::optional<NativeKernel::Launch> launch = kernel.launch(call);
  if (!launch) return {};
  lower::Plan plan = plan_of(kernel, *launch, call);
  auto lock = device.lock();
  std::vector<runtime::ProgramRef> programs = device.programs.get(plan.steps, lock);
  if (programs.front() == nullptr) return {};
  check_launch(plan.steps.front(), device.driver.info().target);
  lock.unlock();
  const std::vector<NodeRef> arrays = arrays_of(call);
  lock.lock();
  runtime::Executable(device, std::move(plan), std::move(programs))
      .run(
          launch->scalars,
          [&](int slot) -> const runtime::Stored& { return *arrays[slot]->stored; },
          [](int /*node*/, const auto& /*stored*/) {});
  return {arrays.begin() + std::ssize(call.inputs), arrays.end()};
}

}  // namespace

std::vector<NodeRef> run_native(const Operator& op, const OperatorCall& call) {
  const Device device = call.outputs.front().device();
  const auto is_plain = [&](const Tensor& tensor) { return is_plain_array(tensor, device); };
  if (!std::ranges::all_of(call.inputs, is_plain) || !std::ranges::all_of(call.outputs, is_plain))
    return {};
  pending::note_device(device);
  for (const NativeKernel& kernel : op.kernels) {
    if (auto outputs = run_kernel(kernel, call, device.impl()); !outputs.empty()) return outputs;
  }
  return run_on_host(op, call, device);
}

}  // namespace dsl
}  // namespace tg
