#include "tg/sdk/stream.hpp"

#include <algorithm>
#include <cstring>
#include <list>

#include "tg/sdk/entry.hpp"

namespace tg::sdk {

class Stream::Work : public PendingBatch {
 public:
  explicit Work(const Stream& stream) : stream_(stream) {}

  bool is_complete() override { return stream_.has_happened(end); }
  void await() override { stream_.wait_for(end); }

  Event end;
  std::list<HostCopy> copies;

 private:
  const Stream& stream_;
};

void Stream::HostCopy::run() const { std::memcpy(to, from, bytes); }

void Stream::transfer(const tg_command& command, Work& work) {
  const tg_binding& binding = command.bindings[0];
  const auto pinned = reinterpret_cast<std::uintptr_t>(staging());
  for (std::uint64_t done = 0; done < binding.bytes; done += staging_bytes) {
    const std::uint64_t bytes = std::min(staging_bytes, binding.bytes - done);
    const std::uint64_t device = address_of(binding) + done;
    void* host = static_cast<std::byte*>(command.host) + done;
    if (command.kind == TG_COMMAND_UPLOAD) {
      enqueue_on_host(work.copies.emplace_back(HostCopy{staging(), host, bytes}));
      enqueue_copy(command.kind, device, pinned, bytes);
    } else {
      enqueue_copy(command.kind, pinned, device, bytes);
      enqueue_on_host(work.copies.emplace_back(HostCopy{host, staging(), bytes}));
    }
  }
}

void Stream::enqueue(const tg_command& command, Work& work) {
  switch (command.kind) {
    case TG_COMMAND_DISPATCH: return enqueue_dispatch(command);
    case TG_COMMAND_UPLOAD:
    case TG_COMMAND_DOWNLOAD: return transfer(command, work);
    case TG_COMMAND_COPY:
      return enqueue_copy(command.kind, address_of(command.bindings[1]),
                          address_of(command.bindings[0]), command.bindings[0].bytes);
    default: throw Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  }
}

tg_ticket Stream::run(bool timed, const std::function<void(Work&)>& fill) {
  const auto work = std::make_shared<Work>(*this);
  try {
    const Event start = timed ? record(true) : nullptr;
    fill(*work);
    work->end = record(timed);
    if (timed) timed_ = {start, work->end};
    return tickets_.add(work);
  } catch (...) {
    drain();
    throw;
  }
}

tg_ticket Stream::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  return run(timed, [&](Work& work) {
    for (std::uint32_t i = 0; i < count; ++i) enqueue(nth_command(commands, i), work);
  });
}

tg_ticket Stream::submit(const std::function<void()>& enqueue) {
  return run(false, [&](Work&) { enqueue(); });
}

std::uint64_t Stream::elapsed_nanoseconds() const {
  if (!timed_[0]) throw Failure(TG_INVALID_ARGUMENT, "no batch was timed");
  return static_cast<std::uint64_t>(milliseconds_between(timed_[0], timed_[1]) * 1e6);
}

void NodeChain::add_nodes(const tg_command* commands, std::uint32_t count) {
  arguments_.clear();
  for (std::uint32_t i = 0; i < count; ++i) {
    const tg_command& command = nth_command(commands, i);
    if (command.kind != TG_COMMAND_DISPATCH && command.kind != TG_COMMAND_COPY)
      throw Failure(TG_INVALID_ARGUMENT, "a graph holds only dispatches and copies");
    add_node(command);
    arguments_.push_back(Arguments::of(command));
  }
}

void NodeChain::patch(const tg_command* commands, std::uint32_t count) try {
  if (count != arguments_.size())
    throw Failure(TG_INVALID_ARGUMENT, "the graph has another number of commands");
  for (std::uint32_t i = 0; i < count; ++i) {
    const tg_command& command = nth_command(commands, i);
    Arguments fresh = Arguments::of(command);
    // A copy's node knows its allocations, and an address that is the same may be another's.
    if (command.kind == TG_COMMAND_DISPATCH && fresh == arguments_[i]) continue;
    update_node(i, command);
    arguments_[i] = std::move(fresh);
  }
} catch (const Failure& failure) {
  if (failure.status() != TG_ERROR) throw;
  throw Failure(TG_DECLINED, failure.what());
}

}  // namespace tg::sdk
