#include "tg/sdk/queue.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "tg/sdk/entry.hpp"

namespace tg::sdk {

void require_inside(const tg_binding& binding, std::uint64_t buffer_bytes) {
  if (binding.offset <= buffer_bytes && binding.bytes <= buffer_bytes - binding.offset) return;
  throw Failure(TG_INVALID_ARGUMENT, "a binding reaches outside its buffer");
}

void Tickets::forget_complete() {
  for (; !pending_.empty() && pending_.front()->is_complete(); pending_.pop_front()) ++completed_;
}

tg_ticket Tickets::add(std::shared_ptr<PendingBatch> batch) {
  const std::scoped_lock lock(mutex_);
  forget_complete();
  pending_.push_back(std::move(batch));
  return completed_ + pending_.size();
}

bool Tickets::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  std::unique_lock lock(mutex_);
  if (ticket > completed_ + pending_.size())
    throw Failure(TG_INVALID_ARGUMENT, "no batch has this ticket");
  // Each batch is asked in turn, since a driver may tell of a failure only in the one that failed.
  while (completed_ < ticket) {
    const std::shared_ptr<PendingBatch> oldest = pending_.front();
    lock.unlock();
    if (timeout_ns == TG_WAIT_FOREVER) oldest->await();
    while (!oldest->is_complete()) {
      const nanoseconds waited = steady_clock::now() - start;
      if (static_cast<std::uint64_t>(waited.count()) >= timeout_ns) return false;
      std::this_thread::sleep_for(std::min<nanoseconds>(waited / 8, milliseconds(1)));
    }
    lock.lock();
    if (pending_.empty() || pending_.front() != oldest) continue;
    pending_.pop_front();
    ++completed_;
  }
  return true;
}

}  // namespace tg::sdk
