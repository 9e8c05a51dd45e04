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
  const Entered current = context_.enter();
  queue_ = std::make_unique<Queue>();
}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  const Entered current = context_.enter();
  Address address = 0;
  const auto& call = cu().cuMemAlloc_v2;
  // A driver may take an absurd size for a wrong argument.
  const Result code =
      bytes > found_.memory_bytes ? api::out_of_memory : call.unchecked(&address, bytes);
  if (code != api::success)
    check_explaining(code, call.name, std::to_string(bytes) + " bytes are wanted");
  const auto release = [this, address](void* /*unused*/) {
    if (const Entered entered = context_.try_enter()) cu().cuMemFree_v2.unchecked(address);
  };
  return sdk::new_buffer({address, bytes, {nullptr, release}});
}

tg_buffer* Device::import_memory(const tg_native_memory& memory) const {
  const Entered current = context_.enter();
  const Address address = memory.handle + memory.offset;
  int owner = -1;
  if (memory.dlpack_device_type != dlpack_cuda || address % memory_alignment != 0 ||
      cu().cuPointerGetAttribute.unchecked(&owner, api::owning_device, address) != api::success ||
      owner != found_.ordinal) {
    throw sdk::Failure(TG_DECLINED, "it is not this device's memory, aligned to 16 bytes");
  }
  return sdk::new_buffer({address, memory.bytes});
}

void Device::export_memory(tg_buffer* buffer, tg_native_memory& memory) {
  sdk::export_buffer(buffer, dlpack_cuda, memory);
}

void Device::memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const {
  const Entered current = context_.enter();
  std::size_t unused = 0;
  std::size_t all = 0;
  cu().cuMemGetInfo_v2(&unused, &all);
  free_bytes = unused;
  total_bytes = all;
}

tg_program* Device::load(std::string_view blob) const {
  const Entered current = context_.enter();
  return new tg_program(load_program(blob, found_.shared_bytes));
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const Entered current = context_.enter();
  return queue_->submit(commands, count, timed);
}

tg_ticket Device::copy_peer(const tg_binding& to, const Device& source, const tg_binding& from) {
  const Entered current = context_.enter();
  // Where this fails, as between cards with no link, the driver copies through the host.
  if (source.found_.device != found_.device && peers_.insert(source.found_.device).second)
    cu().cuCtxEnablePeerAccess.unchecked(source.context_.get(), 0);
  return queue_->submit([&] {
    cu().cuMemcpyPeerAsync(sdk::address_of(to), context_.get(), sdk::address_of(from),
                           source.context_.get(), to.bytes, queue_->get());
  });
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const Entered current = context_.enter();
  return queue_->wait(ticket, timeout_ns);
}

std::uint64_t Device::elapsed_nanoseconds() const {
  const Entered current = context_.enter();
  return queue_->elapsed_nanoseconds();
}

tg_graph* Device::create_graph(const tg_command* commands, std::uint32_t count) const {
  const Entered current = context_.enter();
  return new tg_graph(context_.get(), commands, count);
}

tg_ticket Device::launch_graph(tg_graph* graph, const tg_command* commands, std::uint32_t count) {
  const Entered current = context_.enter();
  graph->patch(commands, count);
  return queue_->submit([&] { cu().cuGraphLaunch(graph->executable(), queue_->get()); });
}

}  // namespace tg::cuda
