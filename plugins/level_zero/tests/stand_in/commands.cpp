// Lists, queues and fences. Commands with no barrier between them run in reverse order.
#include <chrono>
#include <cstring>
#include <utility>

#include "state.hpp"

namespace stand_in {
namespace {

struct List : Member {
  /// An empty one is a barrier.
  std::vector<Work> commands;
  bool is_closed = false;
  int runs = 0;
  /// Its run holds this.
  std::weak_ptr<bool> running;
};

struct CommandQueue : Member {
  Queue queue;
};

struct Fence : Counted {
  std::shared_ptr<CommandQueue> queue;
  bool is_used = false;
  std::weak_ptr<bool> running;
};

std::shared_ptr<List> idle(ze_command_list_handle_t handle) {
  auto list = find<List>(handle);
  require(list->running.expired(), "a list is not running when it is changed, or run again");
  return list;
}

/// `events` are the call's last three arguments.
List& open_list(ze_command_list_handle_t handle, auto... events) {
  const auto list = idle(handle);
  require(!list->is_closed && (!events && ...), "a list is open, and events are implemented");
  list->context->require_alive();
  return *list;
}

void create_list(ze_context_handle_t context, ze_device_handle_t device,
                 const ze_command_list_desc_t* description, ze_command_list_handle_t* list) {
  require_type(description, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  require(description->commandQueueGroupOrdinal == compute_group, "a list's group can compute");
  find<Context>(context)->use(device);
  add_to<List>(find<Context>(context), list);
}

void destroy_list(ze_command_list_handle_t list) {
  idle(list);
  destroy<List>(list);
}

void reset_list(ze_command_list_handle_t handle) {
  const auto list = idle(handle);
  list->commands.clear();
  list->is_closed = false;
  list->runs = 0;
}

void close_list(ze_command_list_handle_t list) { open_list(list).is_closed = true; }

void append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, std::uint32_t count,
                    ze_event_handle_t* waits) {
  open_list(list, signal, count, waits).commands.emplace_back();
}

void append_copy(ze_command_list_handle_t handle, void* to, const void* from, std::size_t bytes,
                 ze_event_handle_t signal, std::uint32_t count, ze_event_handle_t* waits) {
  List& list = open_list(handle, signal, count, waits);
  list.commands.push_back(copy_between(list.context->memory_at(address_of(to)), address_of(to),
                                       list.context->memory_at(address_of(from)), address_of(from),
                                       bytes));
}

void append_timestamp(ze_command_list_handle_t handle, std::uint64_t* to, ze_event_handle_t signal,
                      std::uint32_t count, ze_event_handle_t* waits) {
  List& list = open_list(handle, signal, count, waits);
  list.commands.emplace_back([&context = *list.context, to] {
    // The clock wraps round just after it is first read.
    static const auto start = std::chrono::steady_clock::now();
    static bool is_first = true;
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    const std::uint64_t ticks =
        std::exchange(is_first, false) ? 0 : time.count() / nanoseconds_per_tick;
    const std::uint64_t shown = (ticks - 1) % (std::uint64_t{1} << timestamp_bits);
    std::memcpy(context.host.bytes_at(address_of(to), sizeof shown), &shown, sizeof shown);
  });
}

void run_kernel(ze_kernel_handle_t handle, const std::vector<std::uint64_t>& words,
                const Extent& groups) {
  if (controls().kernels_fail) throw Status{vendor.lost};
  const auto kernel = find<Kernel>(handle);
  std::vector<Argument> arguments(words.begin(), words.end());
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (kernel->module->entry.is_address[i])
      arguments[i] = kernel->context->memory.bytes_at(words[i], 1);
  }
  if (kernel->module->program) kernel->module->program->run(arguments, groups, kernel->group_size);
}

void append_launch(ze_command_list_handle_t handle, ze_kernel_handle_t kernel_handle,
                   const ze_group_count_t* grid, ze_event_handle_t signal, std::uint32_t count,
                   ze_event_handle_t* waits) {
  List& list = open_list(handle, signal, count, waits);
  const auto kernel = find<Kernel>(kernel_handle);
  require(kernel->context == list.context, "a kernel is of the list's context");
  const Extent groups{grid->groupCountX, grid->groupCountY, grid->groupCountZ};
  for (int axis = 0; axis < 3; ++axis) {
    const std::size_t threads = groups[axis] * kernel->group_size[axis];
    require(threads > 0 && threads <= UINT32_MAX,
            "a grid has threads, which are counted in 32 bits");
  }
  controls().largest_block = std::max<int>(controls().largest_block, kernel->group_size[0]);
  std::vector<std::uint64_t> words;
  for (const auto& argument : kernel->arguments) {
    require(argument.has_value(), "each argument is set");
    words.push_back(*argument);
  }
  list.commands.emplace_back([=] { run_kernel(kernel_handle, words, groups); });
}

void create_queue(ze_context_handle_t context, ze_device_handle_t device,
                  const ze_command_queue_desc_t* description, ze_command_queue_handle_t* handle) {
  require_type(description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  require(description->ordinal == compute_group && description->index == 0,
          "the queue can compute");
  find<Context>(context)->use(device);
  auto& queue = add_to<CommandQueue>(find<Context>(context), handle);
  queue.queue.fault = &queue.context->fault;
}

void execute(ze_command_queue_handle_t handle, std::uint32_t count, ze_command_list_handle_t* lists,
             ze_fence_handle_t fence_handle) {
  const auto queue = find<CommandQueue>(handle);
  queue->context->require_alive();
  const auto fence = find<Fence>(fence_handle);
  require(fence->queue == queue && !std::exchange(fence->is_used, true),
          "a fence is fresh, and the queue's");
  const auto running = std::make_shared<bool>();
  std::deque<Work>& work = queue->queue.work;
  std::size_t since_barrier = 0;
  for (auto* list_handle : std::span(lists, count)) {
    const auto list = idle(list_handle);
    require(list->is_closed && list->context == queue->context,
            "a list is closed, and the queue's");
    list->running = running;
    if (list->runs++ > 0) ++controls().graph_launches;
    for (const Work& command : list->commands) {
      if (command) work.insert(work.end() - since_barrier, command);
      since_barrier = command ? since_barrier + 1 : 0;
    }
  }
  require(since_barrier == 0, "a barrier holds back the queue's later lists");
  fence->running = running;
  work.emplace_back([running] {});
}

void wait_for_queue(ze_command_queue_handle_t queue, std::uint64_t /*timeout*/) {
  find<CommandQueue>(queue)->queue.drain();
}

void create_fence(ze_command_queue_handle_t queue, const ze_fence_desc_t* description,
                  ze_fence_handle_t* fence) {
  require_type(description, ZE_STRUCTURE_TYPE_FENCE_DESC);
  add<Fence>(fence).queue = find<CommandQueue>(queue);
}

void destroy_fence(ze_fence_handle_t fence) {
  require(find<Fence>(fence)->running.expired(), "a fence that is destroyed is not pending");
  destroy<Fence>(fence);
}

/// With a time limit, each wait that fails lets one piece of work run.
void wait_for_fence(ze_fence_handle_t handle, std::uint64_t timeout) {
  const auto fence = find<Fence>(handle);
  require(fence->is_used, "a fence that is waited for has been submitted");
  fence->queue->context->require_alive();
  while (!fence->running.expired()) {
    fence->queue->queue.step();
    if (timeout != UINT64_MAX) throw Status{vendor.not_ready};
  }
}

}  // namespace

void add_commands(ze_dditable_t& tables) {
  tables.CommandList.pfnCreate = entry<create_list>;
  tables.CommandList.pfnDestroy = entry<destroy_list>;
  tables.CommandList.pfnReset = entry<reset_list>;
  tables.CommandList.pfnClose = entry<close_list>;
  tables.CommandList.pfnAppendBarrier = entry<append_barrier>;
  tables.CommandList.pfnAppendMemoryCopy = entry<append_copy>;
  tables.CommandList.pfnAppendWriteGlobalTimestamp = entry<append_timestamp>;
  tables.CommandList.pfnAppendLaunchKernel = entry<append_launch>;
  tables.CommandQueue.pfnCreate = entry<create_queue>;
  tables.CommandQueue.pfnDestroy = entry<destroy<CommandQueue, ze_command_queue_handle_t>>;
  tables.CommandQueue.pfnExecuteCommandLists = entry<execute>;
  tables.CommandQueue.pfnSynchronize = entry<wait_for_queue>;
  tables.Fence.pfnCreate = entry<create_fence>;
  tables.Fence.pfnDestroy = entry<destroy_fence>;
  tables.Fence.pfnHostSynchronize = entry<wait_for_fence>;
}

}  // namespace stand_in
