#include <algorithm>
#include <deque>
#include <set>

#include "graph/strided.hpp"
#include "io/program_file.hpp"
#include "jit/pure_call.hpp"
#include "runtime/ahead.hpp"
#include "runtime/foreign.hpp"
#include "runtime/open_device.hpp"
#include "runtime/realize.hpp"
#include "tensor/checks.hpp"

namespace tg {
namespace {

void require_fixed_sizes(const graph::Shape& shape, std::string_view what) {
  if (std::ranges::none_of(shape, &SymInt::is_symbolic)) return;
  fail("save_program: {} has the shape {}, but a program's sizes are fixed", what,
       graph::to_string(shape));
}

std::vector<Program::Port> ports_of(const std::vector<graph::NodeRef>& nodes,
                                    const std::vector<std::string>& names, const char* role) {
  if (!names.empty() &&
      (names.size() != nodes.size() || std::set(names.begin(), names.end()).size() != nodes.size()))
    fail("save_program: there are {} {}s, and each needs a name of its own", nodes.size(), role);
  std::vector<Program::Port> ports;
  for (const graph::NodeRef& node : nodes) {
    Program::Port port{
        names.empty() ? fmt::format("{}{}", role, ports.size()) : names[ports.size()], node->dtype};
    require_fixed_sizes(node->shape, port.name);
    for (const SymInt& size : node->shape) port.sizes.push_back(size.max());
    ports.push_back(std::move(port));
  }
  return ports;
}

/// Numbers the plan's inputs and results as the file does, and returns the weights in order.
std::vector<graph::NodeRef> renumber(lower::Plan& plan, const runtime::DetachedGraph& detached,
                                     std::vector<graph::NodeRef> given) {
  const auto input_count = std::ssize(given);
  for (lower::Slot& slot : plan.slots) {
    if (slot.kind != lower::Slot::Kind::Input) continue;
    const graph::NodeRef& node = detached.nodes[slot.node];
    const auto inputs_end = given.begin() + input_count;
    const auto input = std::find(given.begin(), inputs_end, node);
    slot.node = static_cast<int>((input != inputs_end ? input : given.end()) - given.begin());
    if (input == inputs_end) given.push_back(node);
  }
  std::vector<lower::Result> results;
  for (int output = 0; output < std::ssize(detached.results); ++output) {
    const auto found =
        std::ranges::find(plan.results, detached.results[output], &lower::Result::node);
    if (found != plan.results.end())
      results.push_back({static_cast<int>(given.size()) + output, found->slot});
  }
  plan.results = std::move(results);
  return {given.begin() + input_count, given.end()};
}

}  // namespace

void save_program(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                  const std::vector<Tensor>& inputs, const std::string& path,
                  const ProgramOptions& options) {
  const runtime::Compiler compiler = runtime::compiler_for(options.dev);
  const replay::PureCall call = replay::call_purely(function, inputs);
  io::ProgramFile program{compiler.plugin->name, compiler.plugin->version, compiler.target,
                          ports_of(call.arguments, options.input_names, "input"),
                          ports_of(call.results, options.output_names, "output")};
  const runtime::DetachedGraph detached = runtime::detach(call.arguments, call.results);
  program.parameters = detached.parameters;
  program.plan = runtime::plan_for(detached.graph, compiler);
  const std::vector<runtime::Compiled> kernels =
      runtime::compile_all(program.plan.steps, compiler, false);
  for (const runtime::Compiled& kernel : kernels) program.blobs.emplace_back(kernel.blob);

  std::deque<std::string> weights;
  for (const graph::NodeRef& weight : renumber(program.plan, detached, call.arguments)) {
    require_fixed_sizes(weight->shape, "a captured tensor");
    std::string& bytes = weights.emplace_back(runtime::dense_bytes(*weight), '\0');
    runtime::download(weight, std::as_writable_bytes(std::span(bytes)));
    program.weights.emplace_back(bytes);
  }
  io::write_program(program, path);
}

}  // namespace tg
