// Command buffers that are recorded once and submitted many times. Vulkan fixes a recording's
// buffers, scalars and grids, so a graph is cut into parts, and only a part that differs from its
// earlier launches is recorded again.
#pragma once

#include "batch.hpp"

namespace tg::vulkan {

class Graph {
 public:
  Graph(const Found& found, VkDevice device, std::uint32_t command_count);

  /// The batches that run these commands. Throws TG_DECLINED if a part has to be recorded again,
  /// and all of its batches are running.
  std::vector<Batch*> prepare(Commands commands, tg_ticket completed);

 private:
  struct Recording {
    Batch batch;
    /// Empty if the batch holds nothing.
    std::vector<std::uint64_t> arguments;
  };
  /// The latest to be used comes first.
  using Part = std::list<Recording>;

  Batch& prepare_part(Part& part, Commands commands, tg_ticket completed);

  const Found& found_;
  VkDevice device_;
  std::uint32_t command_count_;
  std::vector<Part> parts_;
};

}  // namespace tg::vulkan

struct tg_graph : tg::vulkan::Graph {
  using Graph::Graph;
};
