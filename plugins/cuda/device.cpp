#include "device.hpp"

#include "target.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

constexpr std::int32_t dlpack_cuda = 2;

int usable_device(const Found& found) {
  if (!found.obstacle.empty()) throw sdk::Failure(TG_NO_DEVICE, found.obstacle);
  return found.device;
}

}  // namespace

Device::Device(Found found) : found_(std::move(found)), context_(usable_device(found_)) {
  const Owned current = context_.enter();
  queue_ = std::make_unique<Queue>();
}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  const Owned current = context_.enter();
  auto buffer = std::make_unique<tg_buffer>(tg_buffer{.bytes = bytes});
  const auto& call = cu().cuMemAlloc_v2;
  // A driver may take an absurd size for a wrong argument.
  const Result code =
      bytes > found_.memory_bytes ? api::out_of_memory : call.unchecked(&buffer->address, bytes);
  if (code != api::success) check(code, call.name, std::to_string(bytes) + " bytes are wanted");
  return buffer.release();
}

void Device::free(tg_buffer* buffer) const {
  const Owned current = context_.try_enter();
  if (current && !buffer->is_imported) cu().cuMemFree_v2.unchecked(buffer->address);
  delete buffer;
}

tg_buffer* Device::import_memory(const tg_native_memory& memory) const {
  const Owned current = context_.enter();
  const Address address = memory.handle + memory.offset;
  int owner = -1;
  if (memory.dlpack_device_type != dlpack_cuda || address % memory_alignment != 0 ||
      cu().cuPointerGetAttribute.unchecked(&owner, api::owning_device, address) != api::success ||
      owner != found_.ordinal) {
    throw sdk::Failure(TG_DECLINED, "it is not this device's memory, aligned to 16 bytes");
  }
  return new tg_buffer{address, memory.bytes, true};
}

void Device::export_memory(const tg_buffer* buffer, tg_native_memory& memory) {
  memory = {memory.size, dlpack_cuda, buffer->address, 0, buffer->bytes};
}

void Device::memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const {
  const Owned current = context_.enter();
  std::size_t unused = 0;
  std::size_t all = 0;
  cu().cuMemGetInfo_v2(&unused, &all);
  free_bytes = unused;
  total_bytes = all;
}

tg_program* Device::load(std::string_view blob) const {
  const Owned current = context_.enter();
  return new tg_program(load_program(blob, found_.shared_bytes));
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const Owned current = context_.enter();
  return queue_->submit(commands, count, timed);
}

tg_ticket Device::copy_peer(const tg_binding& to, const Device& source, const tg_binding& from) {
  const Owned current = context_.enter();
  // Where this fails, as between cards with no link, the driver copies through the host.
  if (source.found_.device != found_.device && peers_.insert(source.found_.device).second)
    cu().cuCtxEnablePeerAccess.unchecked(source.context_.get(), 0);
  return queue_->run([&](Handle stream) {
    cu().cuMemcpyPeerAsync(address_of(to), context_.get(), address_of(from), source.context_.get(),
                           to.bytes, stream);
  });
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const Owned current = context_.enter();
  return queue_->wait(ticket, timeout_ns);
}

std::uint64_t Device::elapsed_nanoseconds() const {
  const Owned current = context_.enter();
  return queue_->elapsed_nanoseconds();
}

tg_graph* Device::create_graph(const tg_command* commands, std::uint32_t count) const {
  const Owned current = context_.enter();
  return new tg_graph(context_.get(), commands, count);
}

tg_ticket Device::launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count) {
  const Owned current = context_.enter();
  graph->patch(commands, count);
  return queue_->run([&](Handle stream) { cu().cuGraphLaunch(graph->executable(), stream); });
}

}  // namespace tg::cuda
