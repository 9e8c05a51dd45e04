#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/flat_graph.hpp"
#include "lower/ir/ir.hpp"
#include "lower/tuning.hpp"

namespace tg::lower {

/// A buffer that a plan uses, always from its start.
struct Slot {
  enum class Kind : std::uint8_t {
    Input,      ///< the buffer of the Input `node`
    Allocated,  ///< `bytes` of new memory, perhaps 0
    Status,     ///< one UInt32, which a kernel sets to 1 when an index is out of range
    Packed,     ///< a copy of the Input `node`, of `bytes`, which the plan's next pack makes
  };
  Kind kind{};
  int node = -1;
  std::int64_t bytes = 0;
  /// Of an Input: the plan overwrites it.
  bool overwritten = false;
};

/// One dispatch.
struct Step {
  /// Legal for the target, and verified.
  ir::Kernel kernel;
  /// Of a kernel that a user wrote in a vendor's language. `kernel` is then only its signature.
  std::string language;
  std::string source;
  /// The slot of each binding.
  std::vector<int> slots;
  /// The graph's parameter for each of the kernel's scalars.
  std::vector<int> parameters;
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  /// The scratch memory that the plugin wants for a kernel that it claimed.
  std::uint64_t workspace_bytes = 0;
  /// Estimates, with symbolic sizes at their bounds.
  std::int64_t flops = 0;
  std::int64_t bytes = 0;
  /// What the heaviest of its stages does.
  bool reduces = false;
  bool contracts = false;
  /// It lays a weight out for another step, and need run only once for that weight.
  bool packs = false;
  /// The chosen tiles, in words.
  std::string schedule;
  /// With Options::keep_stages: the nodes that it stores, the structured kernel, and the IR before
  /// it was made legal.
  std::vector<int> nodes;
  std::string structured_text;
  std::string scheduled_text;
};

/// A node whose value is in a slot when the plan has run. No two results share a slot.
struct Result {
  int node = -1;
  int slot = -1;
  std::vector<std::int64_t> strides;
};

/// An array that a Twin binds.
struct Operand {
  DType dtype{};
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t bytes = 0;
  /// The plan's slot, and which of the kernel's steps binds it first. -1 for scratch memory.
  int slot = -1;
  int first_use = -1;
  bool read = false;
  /// It is a result of the kernel.
  bool compared = false;
};

/// The work of one kernel, scheduled a second time with the same arrays.
struct Twin {
  std::string name;
  /// It stands for this many of the plan's steps, after those of the twins before it.
  int step_count = 0;
  /// Their `slots` are operands.
  std::vector<Step> steps;
  std::vector<Operand> operands;
};

struct Plan {
  std::vector<Slot> slots;
  std::vector<Step> steps;
  /// One for each Packed slot. Its own slots are 0 for the weight and 1 for the copy.
  std::vector<Step> packs;
  /// Every root, and each node that was stored anyway and that a held node needs.
  std::vector<Result> results;
  /// Only with Options::reference.
  std::vector<Twin> twins;
};

/// Schedules one kernel with a tuning. It throws if the Target does not allow that.
using Trial = std::function<Twin(const Tuning&)>;

struct Options {
  /// When false, no rewrite rule runs and every operation is a kernel of its own.
  bool fuse = true;
  bool keep_stages = false;
  /// If set, it is offered the plan's structured kernels, all at once, and answers for each. Those
  /// that it does not claim are scheduled.
  std::function<std::vector<std::optional<tg_claim>>(std::span<const Step>)> offer;
  /// If set, each kernel gets a Twin for this Target.
  const tg_target* reference = nullptr;
  /// If set, it chooses how each kernel is scheduled.
  std::function<Tuning(const Trial&)> tune;
};

/// The whole compiler: a pure function, which any thread may call.
Plan make_plan(const graph::FlatGraph& graph, const tg_target& target, const Options& options = {});

}  // namespace tg::lower
