#include "list.hpp"

#include <bit>

#include "program.hpp"
#include "tg/sdk/addresses.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::level_zero {

List::List(const Context& context, std::uint32_t queue_group) {
  const ze_command_list_desc_t description{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, nullptr,
                                           queue_group};
  list_ = create(ze().zeCommandListCreate, ze().zeCommandListDestroy, context.get(), context.device,
                 &description);
}

void List::append(const tg_command& command) const {
  const auto [grid, words] = sdk::Arguments::of(command);
  if (command.kind == TG_COMMAND_COPY) return append_copy(words[1], words[0], words[2]);
  if (command.kind != TG_COMMAND_DISPATCH)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  if (words.size() != command.program->argument_count)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a dispatch has other arguments than its kernel");
  ze_kernel_handle_t kernel = command.program->kernel.get();
  for (std::uint32_t i = 0; i < words.size(); ++i)
    ze().zeKernelSetArgumentValue(kernel, i, sizeof words[i], &words[i]);
  const ze_group_count_t groups{grid[0], grid[1], grid[2]};
  ze().zeCommandListAppendLaunchKernel(get(), kernel, &groups, nullptr, 0, nullptr);
  append_barrier();
}

void List::append_copy(std::uint64_t to, std::uint64_t from, std::uint64_t bytes) const {
  ze().zeCommandListAppendMemoryCopy(get(), std::bit_cast<void*>(to), std::bit_cast<void*>(from),
                                     bytes, nullptr, 0, nullptr);
  append_barrier();
}

void List::append_timestamp(std::uint64_t* ticks) const {
  ze().zeCommandListAppendWriteGlobalTimestamp(get(), ticks, nullptr, 0, nullptr);
  append_barrier();
}

}  // namespace tg::level_zero
