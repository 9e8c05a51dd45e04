#include "runtime/host_io.hpp"

#include <algorithm>

#include "runtime/unlocked.hpp"

namespace tg::runtime {
namespace {

/// Past this, an upload waits for the device rather than keep another copy of its data.
constexpr std::size_t max_staged_bytes = 64 << 20;

}  // namespace

void HostIo::write(Buffer& buffer, std::span<const std::byte> data,
                   std::unique_lock<std::mutex>& lock) {
  if (data.empty()) return;
  if (is_at_hand(buffer)) {
    std::ranges::copy(data, buffer.host_pointer());
    return;
  }
  collect();
  if (staged_bytes_ + data.size() <= max_staged_bytes) {
    write_staged(buffer, data);
    return;
  }
  const tg_ticket ticket = submit(TG_COMMAND_UPLOAD, buffer, data);
  const Unlocked unlocked(lock);
  driver_.wait(ticket);
}

void HostIo::write_staged(Buffer& buffer, std::span<const std::byte> data) {
  Staged& staged = staged_.emplace_back(Staged{0, {data.begin(), data.end()}});
  staged_bytes_ += data.size();
  staged.ticket = submit(TG_COMMAND_UPLOAD, buffer, staged.data);
}

void HostIo::read(Buffer& buffer, std::span<std::byte> out, std::unique_lock<std::mutex>& lock) {
  buffer.refuse_if_spoiled();
  if (out.empty()) return;
  if (is_at_hand(buffer)) {
    std::copy_n(buffer.host_pointer(), out.size(), out.begin());
  } else {
    const tg_ticket ticket = submit(TG_COMMAND_DOWNLOAD, buffer, out);
    const Unlocked unlocked(lock);
    driver_.wait(ticket);
  }
  collect();
}

void HostIo::collect() {
  while (!staged_.empty() && driver_.is_complete(staged_.front().ticket)) {
    staged_bytes_ -= staged_.front().data.size();
    staged_.pop_front();
  }
}

bool HostIo::is_at_hand(const Buffer& buffer) {
  return buffer.host_pointer() != nullptr && driver_.is_complete(buffer.ticket());
}

tg_ticket HostIo::submit(std::uint32_t kind, Buffer& buffer, std::span<const std::byte> host) {
  tg_binding binding = buffer.binding(kind == TG_COMMAND_UPLOAD ? TG_WRITE : TG_READ);
  binding.bytes = host.size();
  const tg_command command{.size = sizeof(tg_command),
                           .kind = kind,
                           .bindings = &binding,
                           .binding_count = 1,
                           .host = const_cast<std::byte*>(host.data())};
  buffer.set_ticket(driver_.submit({&command, 1}, 0));
  return buffer.ticket();
}

}  // namespace tg::runtime
