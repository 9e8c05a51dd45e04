// Command lists that are recorded once and run many times. A list's arguments are fixed, so a graph
// is cut into parts, and only a part that differs from its earlier launches is recorded again.
#pragma once

#include "queue.hpp"
#include "tg/sdk/addresses.hpp"

struct tg_graph {
 public:
  explicit tg_graph(std::uint32_t command_count);

  /// A list refers to allocations, whose addresses later ones may get. So `frees` counts those that
  /// have gone, and no list serves once it has changed.
  tg_ticket launch(tg::level_zero::Queue& queue, const tg_command* commands, std::uint32_t count,
                   std::uint64_t frees);

 private:
  struct Recording {
    tg::level_zero::List list;
    /// Empty if the list holds nothing that may run.
    std::vector<tg::sdk::Arguments> arguments;
  };
  /// The latest to be used comes last.
  using Part = std::vector<Recording>;

  static tg::level_zero::List& prepare(Part& part, tg::level_zero::Queue& queue,
                                       const tg_command* commands, std::uint32_t count);

  std::uint32_t command_count_;
  std::uint64_t frees_ = 0;
  std::vector<Part> parts_;
};
