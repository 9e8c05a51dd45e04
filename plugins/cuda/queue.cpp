#include "queue.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

constexpr std::uint64_t staging_bytes = 4 << 20;

bool has_happened(Handle event) {
  const Result code = cu().cuEventQuery.unchecked(event);
  if (code != api::not_ready) check(code, cu().cuEventQuery.name);
  return code == api::success;
}

}  // namespace

// With no flags, the stream keeps in order with the default one, which imported memory comes from.
Queue::Queue()
    : stream_(create(cu().cuStreamCreate, cu().cuStreamDestroy_v2, 0U)),
      staging_(nullptr, cu().cuMemFreeHost.unchecked) {
  void* memory = nullptr;
  cu().cuMemHostAlloc(&memory, staging_bytes, 0);
  staging_.reset(memory);
}

Queue::Event Queue::record(bool timed) const {
  Event event = create(cu().cuEventCreate, cu().cuEventDestroy_v2, timed ? 0U : api::no_timing);
  cu().cuEventRecord(event.get(), stream_.get());
  return event;
}

void Queue::transfer(const tg_command& command, Batch& batch) {
  const auto copy_on_host = [&](const HostCopy& copy) {
    const auto run = [](void* data) {
      const auto* held = static_cast<const HostCopy*>(data);
      std::memcpy(held->to, held->from, held->bytes);
    };
    cu().cuLaunchHostFunc(stream_.get(), run, &batch.copies.emplace_back(copy));
  };
  const tg_binding& binding = command.bindings[0];
  for (std::uint64_t done = 0; done < binding.bytes; done += staging_bytes) {
    const std::uint64_t bytes = std::min(staging_bytes, binding.bytes - done);
    const Address device = address_of(binding) + done;
    void* host = static_cast<std::byte*>(command.host) + done;
    if (command.kind == TG_COMMAND_UPLOAD) {
      copy_on_host({staging_.get(), host, bytes});
      cu().cuMemcpyHtoDAsync_v2(device, staging_.get(), bytes, stream_.get());
    } else {
      cu().cuMemcpyDtoHAsync_v2(staging_.get(), device, bytes, stream_.get());
      copy_on_host({host, staging_.get(), bytes});
    }
  }
}

void Queue::enqueue(const tg_command& command, Batch& batch) {
  switch (command.kind) {
    case TG_COMMAND_DISPATCH: return Launch(command).enqueue(stream_.get());
    case TG_COMMAND_UPLOAD:
    case TG_COMMAND_DOWNLOAD: return transfer(command, batch);
    case TG_COMMAND_COPY:
      return cu().cuMemcpyDtoDAsync_v2(address_of(command.bindings[1]),
                                       address_of(command.bindings[0]), command.bindings[0].bytes,
                                       stream_.get());
    default: throw sdk::Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  }
}

tg_ticket Queue::run_batch(bool timed, const std::function<void(Batch&)>& fill) {
  Batch batch;
  try {
    const Event start = timed ? record(true) : nullptr;
    fill(batch);
    batch.end = record(timed);
    if (timed) timed_ = {start, batch.end};
    const std::scoped_lock lock(mutex_);
    retire();
    pending_.push_back(std::move(batch));
    return completed_ + pending_.size();
  } catch (...) {
    cu().cuStreamSynchronize.unchecked(stream_.get());
    throw;
  }
}

tg_ticket Queue::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  return run_batch(timed, [&](Batch& batch) {
    for (std::uint32_t i = 0; i < count; ++i) enqueue(command_at(commands, i), batch);
  });
}

tg_ticket Queue::run(const std::function<void(Handle stream)>& enqueue) {
  return run_batch(false, [&](Batch&) { enqueue(stream_.get()); });
}

void Queue::retire() {
  for (; !pending_.empty() && has_happened(pending_.front().end.get()); pending_.pop_front())
    ++completed_;
}

bool Queue::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  std::unique_lock lock(mutex_);
  if (ticket <= completed_) return true;
  if (ticket > completed_ + pending_.size())
    throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch has this ticket");
  const Event end = pending_[ticket - completed_ - 1].end;
  lock.unlock();
  if (timeout_ns == TG_WAIT_FOREVER) cu().cuEventSynchronize(end.get());
  // CUDA has no wait with a time limit.
  using namespace std::chrono;
  for (const auto start = steady_clock::now(); !has_happened(end.get());) {
    const nanoseconds waited = steady_clock::now() - start;
    if (static_cast<std::uint64_t>(waited.count()) >= timeout_ns) return false;
    std::this_thread::sleep_for(std::min<nanoseconds>(waited / 8, milliseconds(1)));
  }
  lock.lock();
  for (; completed_ < ticket; ++completed_) pending_.pop_front();
  return true;
}

std::uint64_t Queue::elapsed_nanoseconds() const {
  if (!timed_[0]) throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch was timed");
  float milliseconds = 0;
  cu().cuEventElapsedTime(&milliseconds, timed_[0].get(), timed_[1].get());
  return static_cast<std::uint64_t>(milliseconds * 1e6);
}

}  // namespace tg::cuda
