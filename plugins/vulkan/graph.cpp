#include "graph.hpp"

#include <algorithm>

#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

constexpr std::size_t commands_per_part = 16;
/// A loop's buffers come from a pool, in a short cycle.
constexpr std::size_t recordings_per_part = 4;

/// All that may differ between two launches of the commands.
std::vector<std::uint64_t> arguments_of(Commands commands) {
  std::vector<std::uint64_t> words;
  for (const tg_command* command : commands) {
    words.insert(words.end(), std::begin(command->grid), std::end(command->grid));
    words.insert(words.end(), command->scalars, command->scalars + command->scalar_count);
    for (const tg_binding& binding : std::span(command->bindings, command->binding_count)) {
      const tg_buffer& buffer = *binding.buffer;
      words.insert(words.end(),
                   {buffer.arena->serial, buffer.offset + binding.offset, binding.bytes});
    }
  }
  return words;
}

}  // namespace

Graph::Graph(const Found& found, VkDevice device, std::uint32_t command_count)
    : found_(found),
      device_(device),
      command_count_(command_count),
      parts_((command_count + commands_per_part - 1) / commands_per_part) {}

std::vector<Batch*> Graph::prepare(Commands commands, tg_ticket completed) {
  if (commands.size() != command_count_)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a graph is launched with other commands than its own");
  std::vector<Batch*> batches;
  for (Part& part : parts_) {
    const std::size_t count = std::min(commands.size(), commands_per_part);
    batches.push_back(&prepare_part(part, commands.first(count), completed));
    commands = commands.subspan(count);
  }
  return batches;
}

Batch& Graph::prepare_part(Part& part, Commands commands, tg_ticket completed) {
  std::vector<std::uint64_t> arguments = arguments_of(commands);
  auto chosen = std::ranges::find(part, arguments, &Recording::arguments);
  if (chosen == part.end()) {
    if (part.size() < recordings_per_part) part.push_back({Batch(found_, device_)});
    chosen = std::prev(part.end());
    if (chosen->batch.ticket() > completed)
      throw sdk::Failure(TG_DECLINED, "the graph's command buffers are all running");
    chosen->arguments.clear();
    chosen->batch.record(commands, {.repeats = true});
    chosen->arguments = std::move(arguments);
  }
  part.splice(part.begin(), part, chosen);
  return chosen->batch;
}

}  // namespace tg::vulkan
