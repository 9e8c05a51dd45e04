#include "queue.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tg/sdk/addresses.hpp"
#include "tg/sdk/host_memory.hpp"

namespace tg::level_zero {
namespace {

constexpr std::size_t staging_bytes = 16 << 20;
/// The host waits rather than run further ahead.
constexpr std::size_t most_lists = 64;

}  // namespace

class Queue::Batch : public sdk::PendingBatch {
 public:
  Batch(ze_command_queue_handle_t queue, std::vector<Delivery> deliveries)
      : deliveries_(std::move(deliveries)) {
    const ze_fence_desc_t description{ZE_STRUCTURE_TYPE_FENCE_DESC};
    fence_ = create(ze().zeFenceCreate, ze().zeFenceDestroy, queue, &description);
  }

  ze_fence_handle_t fence() const { return fence_.get(); }
  void await() override { ze().zeFenceHostSynchronize(fence(), UINT64_MAX); }

  bool is_complete() override {
    const ze_result_t code = ze().zeFenceHostSynchronize.unchecked(fence(), 0);
    if (code == ZE_RESULT_NOT_READY) return false;
    check(code, ze().zeFenceHostSynchronize.name);
    std::call_once(delivered_, [&] {
      for (const auto& [to, from, bytes] : deliveries_) std::memcpy(to, from, bytes);
    });
    return true;
  }

 private:
  Owned<ze_fence_handle_t> fence_;
  std::vector<Delivery> deliveries_;
  std::once_flag delivered_;
};

Queue::Queue(const Context& context, std::uint32_t group)
    : context_(context),
      group_(group),
      timestamps_(context.host_memory(2 * sizeof(std::uint64_t))),
      staging_(context.host_memory(staging_bytes)) {
  const ze_command_queue_desc_t description{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                            .ordinal = group,
                                            .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  queue_ = create(ze().zeCommandQueueCreate, ze().zeCommandQueueDestroy, context.get(),
                  context.device, &description);
}

List& Queue::idle_list() {
  if (lists_.empty() ||
      !wait(lists_.front().ticket, lists_.size() < most_lists ? 0 : TG_WAIT_FOREVER))
    return lists_.emplace_back(new_list());
  lists_.push_back(std::move(lists_.front()));
  lists_.pop_front();
  lists_.back().reset();
  return lists_.back();
}

std::shared_ptr<Queue::Batch> Queue::execute(std::span<List* const> lists) {
  const auto batch = std::make_shared<Batch>(queue_.get(), std::exchange(deliveries_, {}));
  std::vector<ze_command_list_handle_t> handles;
  for (const List* list : lists) handles.push_back(list->get());
  ze().zeCommandQueueExecuteCommandLists(queue_.get(), handles.size(), handles.data(),
                                         batch->fence());
  return batch;
}

tg_ticket Queue::run(std::span<List* const> lists) {
  const std::shared_ptr<Batch> batch = execute(lists);
  try {
    latest_ = tickets_.add(batch);
  } catch (...) {
    ze().zeCommandQueueSynchronize.unchecked(queue_.get(), UINT64_MAX);
    throw;
  }
  for (List* list : lists) list->ticket = latest_;
  return latest_;
}

void Queue::forget_staged() {
  staged_bytes_ = undelivered_end_ = 0;
  undelivered_start_ = UINTPTR_MAX;
}

void Queue::flush(List& list) {
  wait(latest_, TG_WAIT_FOREVER);
  list.close();
  const std::shared_ptr<Batch> batch = execute(std::array{&list});
  do {
    batch->await();
  } while (!batch->is_complete());
  list.reset();
  forget_staged();
}

void Queue::transfer(const tg_command& command, List& list) {
  const tg_binding& binding = command.bindings[0];
  const bool is_upload = command.kind == TG_COMMAND_UPLOAD;
  const auto start = reinterpret_cast<std::uintptr_t>(command.host);
  // An upload reads its data now, which an earlier download may be about to write.
  if (is_upload && start < undelivered_end_ && start + binding.bytes > undelivered_start_)
    flush(list);
  for (std::uint64_t done = 0, bytes = 0; done < binding.bytes; done += bytes) {
    if (staged_bytes_ == staging_bytes) flush(list);
    bytes = std::min(binding.bytes - done, staging_bytes - staged_bytes_);
    std::byte* const staged = static_cast<std::byte*>(staging_.get()) + staged_bytes_;
    std::byte* const host = static_cast<std::byte*>(command.host) + done;
    const std::uint64_t device = sdk::address_of(binding) + done;
    staged_bytes_ += sdk::round_up(bytes, 64);
    if (is_upload) {
      std::memcpy(staged, host, bytes);
      list.append_copy(device, reinterpret_cast<std::uintptr_t>(staged), bytes);
    } else {
      list.append_copy(reinterpret_cast<std::uintptr_t>(staged), device, bytes);
      deliveries_.push_back({host, staged, bytes});
      undelivered_start_ = std::min(undelivered_start_, start);
      undelivered_end_ = std::max(undelivered_end_, start + binding.bytes);
    }
  }
}

tg_ticket Queue::submit(const tg_command* commands, std::uint32_t count, bool timed) try {
  if (wait(latest_, 0)) forget_staged();
  List& list = idle_list();
  if (timed) list.append_timestamp(&timestamps().front());
  for (std::uint32_t i = 0; i < count; ++i) {
    const tg_command& command = sdk::nth_command(commands, i);
    if (command.kind == TG_COMMAND_UPLOAD || command.kind == TG_COMMAND_DOWNLOAD) {
      transfer(command, list);
    } else {
      list.append(command);
    }
  }
  if (timed) list.append_timestamp(&timestamps().back());
  list.close();
  return run(std::array{&list});
} catch (...) {
  deliveries_.clear();
  throw;
}

}  // namespace tg::level_zero
