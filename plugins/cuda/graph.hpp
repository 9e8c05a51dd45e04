// A replay as a CUDA graph: a chain of nodes, which are patched where a launch differs from the
// last.
#pragma once

#include "commands.hpp"

/// The caller has entered the context.
struct tg_graph {
 public:
  tg_graph(tg::cuda::Handle context, const tg_command* commands, std::uint32_t count);

  /// Declines if the driver refuses a change. Launches that are under way are not affected.
  void patch(const tg_command* commands, std::uint32_t count);
  tg::cuda::Handle executable() const { return executable_.get(); }

 private:
  struct Node {
    tg::cuda::Handle handle = nullptr;
    tg::cuda::Arguments arguments;
  };

  tg::cuda::Handle context_;
  /// The executable's nodes are named by this one's, so it has to stay.
  tg::cuda::Owned graph_;
  tg::cuda::Owned executable_;
  std::vector<Node> nodes_;
};
