#include "device.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_device.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::webgpu {
namespace {

/// A host that is this far ahead of the device waits, which bounds the memory of batches.
constexpr std::size_t most_pending_batches = 256;

}  // namespace

Device::Device(Found found)
    : found_(std::move(found)), connection_(found_), recorder_(connection_, found_.limits) {}

tg_buffer* Device::allocate(std::uint64_t bytes) {
  if (const std::uint64_t most = found_.target.max_binding_bytes; bytes > most) {
    throw sdk::Failure(TG_OUT_OF_MEMORY,
                       "a buffer of " + std::to_string(bytes) +
                           " bytes exceeds maxStorageBufferBindingSize, which is " +
                           std::to_string(most));
  }
  const Lock lock(mutex_);
  return reinterpret_cast<tg_buffer*>(connection_.new_buffer(bytes, storage_usage).release());
}

void Device::free(tg_buffer* buffer) {
  const Lock lock(mutex_);
  const Buffer dead(reinterpret_cast<WGPUBuffer>(buffer));
}

tg_program* Device::load(std::string_view blob) {
  const auto signature = sdk::take<Signature>(blob);
  if (signature.bindings > most_bindings || signature.scalars > most_scalars)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a compiled kernel is damaged");
  const Lock lock(mutex_);
  return new tg_program(connection_, signature, blob);
}

void Device::unload(tg_program* program) {
  const Lock lock(mutex_);
  delete program;
}

void Device::download(Range from, void* host) {
  unsent_.push_back({recorder_.copy_words(from, WGPUBufferUsage_MapRead), from, host});
}

bool Device::is_awaited(const void* host, std::uint64_t bytes) const {
  const auto start = reinterpret_cast<std::uintptr_t>(host);
  const auto writes = [&](const Download& download) {
    const auto other = reinterpret_cast<std::uintptr_t>(download.host);
    return start < other + download.from.bytes && other < start + bytes;
  };
  return std::ranges::any_of(unsent_, writes) ||
         std::ranges::any_of(pending_, [&](const Batch& batch) {
           return std::ranges::any_of(batch.downloads, writes);
         });
}

void Device::record(const tg_command& command, Lock& lock) {
  std::vector<Range> ranges(command.binding_count);
  std::transform(command.bindings, command.bindings + ranges.size(), ranges.begin(), Range::of);
  switch (command.kind) {
    case TG_COMMAND_DISPATCH: {
      const tg_program& program = *command.program;
      sdk::require_arguments(command, program.signature.bindings, program.signature.scalars);
      return recorder_.dispatch(program, ranges, {command.scalars, command.scalar_count},
                                std::to_array(command.grid));
    }
    case TG_COMMAND_UPLOAD:
      if (is_awaited(command.host, ranges.at(0).bytes)) wait(send(), TG_WAIT_FOREVER, lock);
      return recorder_.upload(command.host, ranges[0]);
    case TG_COMMAND_DOWNLOAD: return download(ranges.at(0), command.host);
    case TG_COMMAND_COPY: return recorder_.copy(ranges.at(0), ranges.at(1));
    default: throw sdk::Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  }
}

tg_ticket Device::send() {
  recorder_.flush();
  Batch& batch = pending_.emplace_back();
  batch.downloads = std::exchange(unsent_, {});
  batch.awaited = static_cast<int>(batch.downloads.size()) + 1;
  const auto on_done = [](WGPUQueueWorkDoneStatus status, void* awaited, void* connection) {
    if (status != WGPUQueueWorkDoneStatus_Success)
      static_cast<Connection*>(connection)->lose("submitted work failed");
    --*static_cast<int*>(awaited);
  };
  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView message, void* awaited,
                            void* connection) {
    if (status != WGPUMapAsyncStatus_Success)
      static_cast<Connection*>(connection)
          ->lose("a download failed. " + std::string(to_text(message)));
    --*static_cast<int*>(awaited);
  };
  constexpr WGPUCallbackMode mode = WGPUCallbackMode_AllowProcessEvents;
  gpu().wgpuQueueOnSubmittedWorkDone(connection_.queue(),
                                     {nullptr, mode, on_done, &batch.awaited, &connection_});
  for (const Download& download : batch.downloads) {
    gpu().wgpuBufferMapAsync(download.words.get(), WGPUMapMode_Read, 0, download.from.words().bytes,
                             {nullptr, mode, on_mapped, &batch.awaited, &connection_});
  }
  return completed_ + pending_.size();
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  Lock lock(mutex_);
  retire();
  if (pending_.size() >= most_pending_batches) wait(completed_ + 1, TG_WAIT_FOREVER, lock);
  timed = timed && connection_.has_timestamps();
  try {
    if (timed) recorder_.start_timer();
    for (std::uint32_t i = 0; i < count; ++i) record(sdk::nth_command(commands, i), lock);
    if (timed) download(recorder_.stop_timer(), ticks_.data());
    return send();
  } catch (...) {
    // Some of the commands may have been submitted, and none may outlast a failure.
    recorder_.discard();
    unsent_.clear();
    wait(send(), TG_WAIT_FOREVER, lock);
    throw;
  }
}

void Device::retire() {
  connection_.check();
  if (pending_.empty()) return;
  connection_.poll();
  for (; !pending_.empty() && pending_.front().awaited == 0; ++completed_) {
    for (const auto& [words, from, host] : pending_.front().downloads) {
      const void* mapped = gpu().wgpuBufferGetConstMappedRange(words.get(), 0, from.words().bytes);
      std::memcpy(host, static_cast<const std::byte*>(mapped) + from.offset % 4, from.bytes);
    }
    pending_.pop_front();
  }
}

/// The driver's own wait has no timeout and holds up submissions, so this polls. Its pauses add at
/// most a sixteenth to the time.
bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns, Lock& lock) {
  using namespace std::chrono;
  if (ticket > completed_ + pending_.size())
    throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch has this ticket");
  for (const auto start = steady_clock::now(); ticket > completed_;) {
    retire();
    if (ticket <= completed_) break;
    const std::uint64_t waited = nanoseconds(steady_clock::now() - start).count();
    if (waited >= timeout_ns) return false;
    lock.unlock();
    std::this_thread::sleep_for(
        nanoseconds(std::min({waited / 16, timeout_ns - waited, std::uint64_t{1'000'000}})));
    lock.lock();
  }
  return true;
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  Lock lock(mutex_);
  return wait(ticket, timeout_ns, lock);
}

std::uint64_t Device::elapsed_nanoseconds() {
  const Lock lock(mutex_);
  if (!connection_.has_timestamps() || ticks_[1] < ticks_[0])
    throw sdk::Failure(TG_DECLINED, "the adapter has no timestamps, or its clock was reset");
  return static_cast<std::uint64_t>(static_cast<double>(ticks_[1] - ticks_[0]) *
                                    gpu().wgpuQueueGetTimestampPeriod(connection_.queue()));
}

}  // namespace tg::webgpu
