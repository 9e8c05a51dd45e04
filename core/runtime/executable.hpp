#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "graph/flat_graph.hpp"
#include "lower/plan.hpp"
#include "runtime/checks/comparison.hpp"
#include "runtime/profile/profile.hpp"
#include "runtime/programs.hpp"
#include "runtime/replayer.hpp"
#include "runtime/stored.hpp"

namespace tg::runtime {

class OpenDevice;

/// A plan with its programs loaded and its commands written, but for buffers and scalars. All of it
/// needs the device's lock.
class Executable {
 public:
  /// Plans and compiles, and lets go of the device's `lock` meanwhile. A search times kernels with
  /// these `parameters`.
  Executable(OpenDevice& device, const graph::FlatGraph& graph,
             std::span<const std::uint64_t> parameters, bool fuse,
             std::unique_lock<std::mutex>& lock);
  /// For a plan that is ready, with a program for each step.
  Executable(OpenDevice& device, lower::Plan plan, std::vector<ProgramRef> programs);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  std::size_t kernel_count() const { return commands_.size(); }

  /// Submits the plan as one batch. `input(node)` gives the Stored of an Input, and
  /// `output(node, stored)` is then called for each result, sources first.
  template <typename Find, typename Publish>
  void run(std::span<const std::uint64_t> parameters, const Find& input, const Publish& output) {
    const ClearOnExit release{buffers_};
    std::size_t pack = 0;
    for (const lower::Slot& slot : slots_) {
      using enum lower::Slot::Kind;
      buffers_.push_back(slot.kind == Input    ? input(slot.node).buffer
                         : slot.kind == Packed ? packed_copy(input(slot.node), slot, pack++)
                                               : acquire(slot));
    }
    // From the submit on, inputs may be overwritten, so nothing that can fail comes after it.
    const ClearOnExit forget{stored_};
    for (const lower::Result& result : results_) {
      stored_.push_back(std::make_shared<Stored>(Stored{buffers_[result.slot], result.strides}));
    }
    submit(parameters);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      output(results_[i].node, std::move(stored_[i]));
    }
  }

 private:
  template <typename T>
  struct ClearOnExit {
    explicit ClearOnExit(std::vector<T>& items) : items(items) {}
    ~ClearOnExit() { items.clear(); }
    std::vector<T>& items;
  };
  struct Cost {
    std::int64_t flops;
    std::int64_t bytes;
  };

  /// Sets the programs. While the device refuses a kernel, it plans for ever smaller Targets, and
  /// then does the same with no fusion.
  lower::Plan plan_and_load(const graph::FlatGraph& graph, lower::Options options,
                            std::unique_lock<std::mutex>& lock);
  void take(lower::Plan plan);
  void write_commands(const std::vector<lower::Step>& steps);
  std::shared_ptr<Buffer> acquire(const lower::Slot& slot);
  std::shared_ptr<Buffer> packed_copy(const Stored& weight, const lower::Slot& slot,
                                      std::size_t pack);
  void bind_workspace();
  void submit(std::span<const std::uint64_t> parameters);
  void run_each(std::span<const std::uint64_t> parameters);

  OpenDevice& device_;
  std::vector<lower::Slot> slots_;
  /// It is the last slot.
  bool has_workspace_ = false;
  std::vector<lower::Result> results_;
  std::vector<ProgramRef> programs_;
  std::vector<Cost> costs_;
  std::vector<lower::Step> packs_;
  std::vector<ProgramRef> pack_programs_;
  /// Null unless VIZ shows it.
  std::shared_ptr<profile::ShownPlan> shown_;
  /// It ends before the programs that its graph uses.
  Replayer replayer_;
  std::unique_ptr<Comparison> comparison_;

  /// They point into the bindings and scalars, of which each names its slot or parameter.
  std::vector<tg_command> commands_;
  std::vector<tg_binding> bindings_;
  std::vector<int> binding_slots_;
  std::vector<std::uint64_t> scalars_;
  std::vector<int> scalar_parameters_;

  // Empty between runs.
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::vector<std::shared_ptr<Stored>> stored_;
};

}  // namespace tg::runtime
