#include "graph.hpp"

#include <algorithm>
#include <utility>

#include "tg/sdk/entry.hpp"

namespace {

constexpr std::uint32_t commands_per_list = 16;
/// A loop's buffers come from a pool, in a short cycle, and a list that is running cannot start.
constexpr std::size_t lists_per_part = 4;

}  // namespace

tg_graph::tg_graph(std::uint32_t command_count)
    : command_count_(command_count),
      parts_((command_count + commands_per_list - 1) / commands_per_list) {}

tg::level_zero::List& tg_graph::prepare(Part& part, tg::level_zero::Queue& queue,
                                        const tg_command* commands, std::uint32_t count) {
  std::vector<tg::sdk::Arguments> arguments;
  for (std::uint32_t i = 0; i < count; ++i)
    arguments.push_back(tg::sdk::Arguments::of(tg::sdk::nth_command(commands, i)));
  auto chosen = std::ranges::find(part, arguments, &Recording::arguments);
  const bool is_ready = chosen != part.end() && queue.wait(chosen->list.ticket, 0);
  if (!is_ready && part.size() < lists_per_part) {
    chosen = part.insert(part.end(), {queue.new_list()});
  } else if (chosen == part.end()) {
    chosen = part.begin();
  }
  queue.wait(chosen->list.ticket, TG_WAIT_FOREVER);
  if (chosen->arguments != arguments) {
    chosen->arguments.clear();
    chosen->list.reset();
    for (std::uint32_t i = 0; i < count; ++i)
      chosen->list.append(tg::sdk::nth_command(commands, i));
    chosen->list.close();
    chosen->arguments = std::move(arguments);
  }
  std::rotate(chosen, chosen + 1, part.end());
  return part.back().list;
}

tg_ticket tg_graph::launch(tg::level_zero::Queue& queue, const tg_command* commands,
                           std::uint32_t count, std::uint64_t frees) {
  if (count != command_count_)
    throw tg::sdk::Failure(TG_INVALID_ARGUMENT, "the graph has another number of commands");
  if (std::exchange(frees_, frees) != frees) {
    for (Part& part : parts_) {
      for (Recording& recording : part) recording.arguments.clear();
    }
  }
  std::vector<tg::level_zero::List*> lists;
  for (std::uint32_t first = 0; first < count; first += commands_per_list) {
    lists.push_back(&prepare(parts_[first / commands_per_list], queue,
                             &tg::sdk::nth_command(commands, first),
                             std::min(count - first, commands_per_list)));
  }
  return queue.run(lists);
}
