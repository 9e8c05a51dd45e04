#include "device.hpp"

#include "target.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::amd {
namespace {

constexpr std::int32_t dlpack_rocm = 10;

}  // namespace

Device::Device(Found found) : found_(std::move(found)) {
  if (!found_.obstacle.empty()) throw sdk::Failure(TG_NO_DEVICE, found_.obstacle);
  const CurrentDevice current(found_.ordinal);
  queue_ = std::make_unique<Queue>();
}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  const CurrentDevice current(found_.ordinal);
  void* memory = nullptr;
  // A runtime may take an absurd size for a wrong argument.
  const Result code =
      bytes > found_.memory_bytes ? api::out_of_memory : hip().hipMalloc.unchecked(&memory, bytes);
  if (code != api::success) check(code, "hipMalloc of " + std::to_string(bytes) + " bytes");
  return sdk::new_buffer(
      {reinterpret_cast<std::uintptr_t>(memory), bytes, sdk::own(memory, hip().hipFree)});
}

tg_buffer* Device::import_memory(const tg_native_memory& memory) const {
  const std::uint64_t address = memory.handle + memory.offset;
  int owner = -1;
  if (memory.dlpack_device_type != dlpack_rocm || address % memory_alignment != 0 ||
      !succeeded(
          hip().hipPointerGetAttribute.unchecked(&owner, api::owning_device, pointer(address))) ||
      owner != found_.ordinal) {
    throw sdk::Failure(TG_DECLINED, "it is not this device's memory, aligned to 16 bytes");
  }
  return sdk::new_buffer({address, memory.bytes});
}

void Device::export_memory(tg_buffer* buffer, tg_native_memory& memory) {
  sdk::export_buffer(buffer, dlpack_rocm, memory);
}

void Device::memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const {
  const CurrentDevice current(found_.ordinal);
  hip().hipMemGetInfo(&free_bytes, &total_bytes);
}

tg_program* Device::load(std::string_view blob) const {
  const CurrentDevice current(found_.ordinal);
  return new tg_program(blob, found_.shared_bytes);
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const CurrentDevice current(found_.ordinal);
  return queue_->submit(commands, count, timed);
}

tg_ticket Device::copy_peer(const tg_binding& to, Device& source, const tg_binding& from) {
  const CurrentDevice current(found_.ordinal);
  return queue_->submit([&] {
    hip().hipMemcpyPeerAsync(pointer(sdk::address_of(to)), found_.ordinal,
                             pointer(sdk::address_of(from)), source.found_.ordinal, to.bytes,
                             queue_->get());
  });
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const CurrentDevice current(found_.ordinal);
  return queue_->wait(ticket, timeout_ns);
}

std::uint64_t Device::elapsed_nanoseconds() const {
  const CurrentDevice current(found_.ordinal);
  return queue_->elapsed_nanoseconds();
}

tg_graph* Device::create_graph(const tg_command* commands, std::uint32_t count) const {
  const CurrentDevice current(found_.ordinal);
  return new tg_graph{std::make_unique<Graph>(commands, count)};
}

tg_ticket Device::launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count) {
  const CurrentDevice current(found_.ordinal);
  if (graph->current->is_worn()) {
    hip().hipStreamSynchronize(queue_->get());
    graph->current = std::make_unique<Graph>(commands, count);
  } else {
    graph->current->patch(commands, count);
  }
  return queue_->submit([&] { hip().hipGraphLaunch(graph->current->executable(), queue_->get()); });
}

}  // namespace tg::amd
