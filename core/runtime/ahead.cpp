#include "runtime/ahead.hpp"

#include <algorithm>

#include "graph/check.hpp"
#include "graph/strided.hpp"
#include "runtime/open_device.hpp"
#include "runtime/parallel.hpp"
#include "runtime/search/search.hpp"
#include "runtime/settings.hpp"
#include "runtime/stored.hpp"

namespace tg::runtime {

DetachedGraph detach(std::span<const graph::NodeRef> arguments,
                     std::span<const graph::NodeRef> results) {
  for (const graph::NodeRef& argument : arguments) publish(*argument, std::make_shared<Stored>());
  DetachedGraph detached{.results = std::vector(results.size(), -1)};
  // A copy gives each result a buffer of its own, even one that is an argument or comes twice.
  std::vector<graph::NodeRef> roots;
  for (const graph::NodeRef& result : results) {
    if (graph::is_empty(result->shape)) continue;
    roots.push_back(std::make_shared<const graph::Node>(
        graph::op::Copy{}, result->dtype, result->shape, result->device, std::vector{result}));
  }
  if (roots.empty()) return detached;

  const Device handle = roots.front()->device;
  const auto lock = handle.impl().lock();
  Snapshot& snapshot = handle.impl().snapshot;
  std::vector<Transfer> transfers;
  if (std::ranges::any_of(roots, [&](const auto& root) { return root->device != handle; }) ||
      !snapshot.take(roots, handle, transfers))
    fail("work that spans several devices cannot be compiled ahead of time");
  snapshot.generalize();
  detached.graph = snapshot.flatten();
  detached.parameters.assign(snapshot.parameters().begin(), snapshot.parameters().end());
  for (graph::FlatNode& flat : detached.graph) {
    const graph::NodeRef& node =
        detached.nodes.emplace_back(snapshot.node(static_cast<int>(detached.nodes.size())));
    if (!flat.is<graph::op::Input>()) continue;
    flat.strides = graph::row_major(node->shape).strides;
    flat.held = true;
    flat.keeps_packed = false;
  }
  auto root = roots.begin();
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!graph::is_empty(results[i]->shape)) detached.results[i] = (*root++)->position;
  }
  return detached;
}

lower::Plan plan_for(const graph::FlatGraph& graph, const Compiler& compiler) {
  lower::Options options{settings::fusion()};
  if (compiler.plugin->compiler.claim != nullptr) {
    options.offer = [&](std::span<const lower::Step> steps) {
      std::vector<std::optional<tg_claim>> claims(steps.size());
      in_parallel(steps.size(), [&](std::size_t i) {
        if (const auto compiled = compiler.compile(steps[i], false, false))
          claims[i] = compiled->claim;
      });
      return claims;
    };
  }
  options.tune = stored_tunings(compiler);
  return lower::make_plan(graph, compiler.target, options);
}

std::vector<Compiled> compile_all(std::span<const lower::Step> steps, const Compiler& compiler,
                                  bool with_text) {
  std::vector<Compiled> kernels(steps.size());
  in_parallel(steps.size(), [&](std::size_t i) {
    std::optional<Compiled> compiled = compiler.compile(steps[i], with_text, with_text);
    if (!compiled) fail("{} declines the kernel {}", compiler.name, steps[i].kernel.name);
    kernels[i] = std::move(*compiled);
  });
  return kernels;
}

}  // namespace tg::runtime
