// A replay as a HIP graph. The caller has made the device current.
#pragma once

#include "queue.hpp"

namespace tg::amd {

class Graph : public sdk::NodeChain {
 public:
  Graph(const tg_command* commands, std::uint32_t count);

  Handle executable() const { return executable_.get(); }
  /// HIP takes fresh memory for each change of a node, and keeps it until the graph goes.
  bool is_worn() const { return updates_ >= 1 << 16; }

 private:
  void add_node(const tg_command& command) override;
  void update_node(std::uint32_t position, const tg_command& command) override;

  /// The executable's nodes are named by this one's, so it has to stay.
  Owned graph_;
  Owned executable_;
  std::vector<Handle> nodes_;
  std::uint64_t updates_ = 0;
};

}  // namespace tg::amd

struct tg_graph {
  std::unique_ptr<tg::amd::Graph> current;
};
