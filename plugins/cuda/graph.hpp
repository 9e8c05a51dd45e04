// A replay as a CUDA graph.
#pragma once

#include "commands.hpp"
#include "tg/sdk/stream.hpp"

/// The caller has entered the context.
struct tg_graph : tg::sdk::NodeChain {
 public:
  tg_graph(tg::cuda::Handle context, const tg_command* commands, std::uint32_t count);

  tg::cuda::Handle executable() const { return executable_.get(); }

 private:
  void add_node(const tg_command& command) override;
  void update_node(std::uint32_t position, const tg_command& command) override;

  tg::cuda::Handle context_;
  /// The executable's nodes are named by this one's, so it has to stay.
  tg::cuda::Owned graph_;
  tg::cuda::Owned executable_;
  std::vector<tg::cuda::Handle> nodes_;
};
