#include "device.hpp"

#include <algorithm>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::vulkan {
namespace {

/// A host that is this far ahead of the device waits, which bounds the memory of batches.
constexpr std::size_t most_pending_batches = 256;

std::vector<const tg_command*> listed(const tg_command* commands, std::uint32_t count) {
  std::vector<const tg_command*> list;
  for (std::uint32_t i = 0; i < count; ++i) list.push_back(&sdk::nth_command(commands, i));
  return list;
}

[[noreturn]] void report_loss() {
  throw sdk::Failure(TG_DEVICE_LOST, "the driver gave up its work");
}

}  // namespace

Device::Device(Found found)
    : found_(std::move(found)), device_(open_logical_device(found_)), heap_(found_, handle()) {
  vk().vkGetDeviceQueue(handle(), found_.queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  timeline_ = {
      handle(), "vkCreateSemaphore", vk().vkCreateSemaphore,
      VkSemaphoreCreateInfo{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type}};
  if (found_.timestamp_bits == 0) return;
  timer_ = {handle(), "vkCreateQueryPool", vk().vkCreateQueryPool,
            VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = 2}};
}

void Device::retire() {
  tg_ticket reached = 0;
  check(vk().vkGetSemaphoreCounterValue(handle(), timeline_.get(), &reached),
        "vkGetSemaphoreCounterValue");
  // On a lost device, a wait may succeed, and the semaphore may hold any value.
  if (reached > submitted_) report_loss();
  completed_ = std::max(completed_, reached);
  while (!pending_.empty() && pending_.front().ticket() <= completed_) {
    pending_.front().finish();
    idle_.splice(idle_.begin(), pending_, pending_.begin());
  }
}

tg_ticket Device::enqueue(std::span<Batch* const> batches) {
  std::vector<VkCommandBuffer> recorded;
  for (const Batch* batch : batches) recorded.push_back(batch->recorded());
  const tg_ticket ticket = submitted_ + 1;
  const VkTimelineSemaphoreSubmitInfo signal{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &signal,
                          .commandBufferCount = static_cast<std::uint32_t>(recorded.size()),
                          .pCommandBuffers = recorded.data(),
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline_.get()};
  check(vk().vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "vkQueueSubmit");
  for (Batch* batch : batches) batch->set_ticket(ticket);
  return submitted_ = ticket;
}

tg_ticket Device::send(Commands commands, const Usage& usage) {
  std::unique_lock lock(mutex_);
  retire();
  if (pending_.size() >= most_pending_batches) {
    const tg_ticket oldest = pending_.front().ticket();
    lock.unlock();
    wait(oldest, TG_WAIT_FOREVER);
    lock.lock();
  }
  if (idle_.empty()) idle_.emplace_back(found_, handle());
  Batch* batch = &idle_.front();
  batch->record(commands, usage);
  const tg_ticket ticket = enqueue({&batch, 1});
  pending_.splice(pending_.end(), idle_, idle_.begin());
  return ticket;
}

bool Device::is_awaited(const tg_command& upload, Commands unsent) {
  const std::uint64_t bytes = upload.bindings[0].bytes;
  const auto writes = [&](const tg_command* other) {
    return other->kind == TG_COMMAND_DOWNLOAD &&
           overlap(upload.host, bytes, other->host, other->bindings[0].bytes);
  };
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(unsent, writes) ||
         std::ranges::any_of(pending_,
                             [&](const Batch& batch) { return batch.writes(upload.host, bytes); });
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  Usage usage{.timer = timed ? timer_.get() : VK_NULL_HANDLE, .starts_timer = true};
  std::vector<const tg_command*> unsent;
  for (const tg_command* command : listed(commands, count)) {
    if (command->kind == TG_COMMAND_UPLOAD && is_awaited(*command, unsent)) {
      wait(send(std::exchange(unsent, {}), usage), TG_WAIT_FOREVER);
      usage.starts_timer = false;
    }
    unsent.push_back(command);
  }
  return send(unsent, usage);
}

tg_ticket Device::launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count) {
  const std::scoped_lock lock(mutex_);
  retire();
  return enqueue(graph->prepare(listed(commands, count), completed_));
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  {
    const std::scoped_lock lock(mutex_);
    if (ticket <= completed_) return true;
    if (ticket > submitted_) throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch has this ticket");
  }
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline_.get(),
                                 .pValues = &ticket};
  const VkResult code = vk().vkWaitSemaphores(handle(), &info, timeout_ns);
  if (code == VK_TIMEOUT) return false;
  check(code, "vkWaitSemaphores");
  const std::scoped_lock lock(mutex_);
  retire();
  if (completed_ < ticket) report_loss();
  return true;
}

std::uint64_t Device::elapsed_nanoseconds() const {
  if (found_.timestamp_bits == 0)
    throw sdk::Failure(TG_DECLINED, "the device's queue has no timestamps");
  std::array<std::uint64_t, 2> ticks{};
  check(vk().vkGetQueryPoolResults(handle(), timer_.get(), 0, 2, sizeof ticks, ticks.data(),
                                   sizeof ticks[0], VK_QUERY_RESULT_64_BIT),
        "vkGetQueryPoolResults");
  const std::uint64_t passed =
      (ticks[1] - ticks[0]) & ~std::uint64_t{0} >> (64 - found_.timestamp_bits);
  return static_cast<std::uint64_t>(static_cast<double>(passed) * found_.nanoseconds_per_tick);
}

}  // namespace tg::vulkan
