#include "commands.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "api.hpp"
#include "tg/sdk/host_device.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::metal {
namespace {

/// A blit of 4 GiB is known to fail with no error.
constexpr std::uint64_t longest_blit = std::uint64_t{1} << 30;

const tg_buffer& buffer_of(const tg_binding& binding) {
  sdk::require_inside(binding, binding.buffer->bytes);
  return *binding.buffer;
}

std::byte* start_of(const tg_binding& binding) {
  return buffer_of(binding).contents + binding.offset;
}

}  // namespace

bool can_encode(const tg_command& command) {
  if (command.kind != TG_COMMAND_COPY) return command.kind == TG_COMMAND_DISPATCH;
  // On macOS, a blit moves whole words.
  const tg_binding* ends = command.bindings;
  return (ends[0].offset | ends[1].offset | ends[0].bytes) % 4 == 0;
}

void run_on_host(const tg_command& command) {
  void* from = start_of(command.bindings[0]);
  void* to = command.kind == TG_COMMAND_COPY ? start_of(command.bindings[1]) : command.host;
  if (command.kind == TG_COMMAND_UPLOAD) std::swap(from, to);
  std::memcpy(to, from, command.bindings[0].bytes);
}

Recording::Recording(const Strong& queue) : buffer_(retain(api::command_buffer(queue))) {}

void Recording::end_encoder() {
  if (encoder_ != nullptr) api::end_encoding(std::exchange(encoder_, nullptr));
}

void Recording::add(const tg_command& command) {
  const bool computes = command.kind == TG_COMMAND_DISPATCH;
  if (encoder_ == nullptr || computes != is_computing_) {
    end_encoder();
    encoder_ = (computes ? api::compute_encoder : api::blit_encoder)(buffer_);
    is_computing_ = computes;
  }
  if (computes) return add_dispatch(command);
  const tg_binding &from = command.bindings[0], &to = command.bindings[1];
  for (std::uint64_t done = 0; done < from.bytes; done += longest_blit) {
    api::copy(encoder_, buffer_of(from).object.get(), from.offset + done,
              buffer_of(to).object.get(), to.offset + done,
              std::min(from.bytes - done, longest_blit));
  }
}

void Recording::add_dispatch(const tg_command& dispatch) {
  const sdk::Signature& signature = dispatch.program->signature;
  sdk::require_arguments(dispatch, signature.bindings, signature.scalars);
  api::set_pipeline(encoder_, dispatch.program->pipeline.get());
  for (std::uint32_t i = 0; i < signature.bindings; ++i) {
    const tg_binding& binding = dispatch.bindings[i];
    api::set_buffer(encoder_, buffer_of(binding).object.get(), binding.offset, i);
  }
  if (signature.scalars > 0) {
    api::set_bytes(encoder_, dispatch.scalars, signature.scalars * sizeof *dispatch.scalars,
                   signature.bindings);
  }
  const auto [x, y, z] = signature.group_size;
  api::dispatch(encoder_, {dispatch.grid[0], dispatch.grid[1], dispatch.grid[2]}, {x, y, z});
}

Strong Recording::commit() {
  end_encoder();
  api::commit(buffer_);
  return buffer_;
}

}  // namespace tg::metal
