#include "runtime/foreign.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "graph/strided.hpp"
#include "loader/dev_string.hpp"
#include "runtime/fork.hpp"
#include "runtime/open_device.hpp"
#include "runtime/realize.hpp"
#include "runtime/stored.hpp"

namespace tg::runtime {
namespace {

graph::NodeRef dense_input(const graph::Node& model, std::shared_ptr<Buffer> buffer) {
  auto input = std::make_shared<const graph::Node>(graph::op::Input{}, model.dtype, model.shape,
                                                   model.device, std::vector<graph::NodeRef>());
  publish(*input, std::make_shared<Stored>(
                      Stored{std::move(buffer), graph::row_major(model.shape).strides}));
  return input;
}

/// An import that is no longer used. Its buffer may have been dropped under the device's lock,
/// where neither the plugin nor the owner's deleter can be called.
struct Retired {
  OpenDevice* device;
  std::unique_ptr<Buffer> buffer;
  std::shared_ptr<void> owner;
};

struct RetiredImports {
  std::mutex mutex;
  std::vector<Retired> list;
  std::atomic<bool> has_any = false;
};

RetiredImports& retired_imports() {
  static auto* const imports = new RetiredImports;  // Global tensors outlive static destructors.
  return *imports;
}

void retire(Retired import) {
  if (forked()) return;
  RetiredImports& imports = retired_imports();
  const std::scoped_lock lock(imports.mutex);
  imports.list.push_back(std::move(import));
  imports.has_any = true;
}

}  // namespace

std::int64_t dense_bytes(const graph::Node& node) {
  return graph::element_count(node.shape).hint() * element_size(node.dtype);
}

graph::NodeRef import_buffer(const ForeignMemory& memory, const graph::Node& model) {
  release_imports();
  OpenDevice& device = model.device.impl();
  const auto address = std::bit_cast<std::uintptr_t>(memory.handle);
  const auto alignment = std::max<std::uint64_t>(element_size(model.dtype),
                                                 device.driver.info().target.binding_alignment);
  const bool on_host = memory.device_type == ForeignMemory::host;
  if (((on_host ? address : 0) + memory.byte_offset) % alignment != 0) return nullptr;
  const auto lock = device.lock();
  const std::int64_t bytes = dense_bytes(model);
  tg_buffer* handle =
      device.driver.import_memory({sizeof(tg_native_memory), memory.device_type, address,
                                   memory.byte_offset, static_cast<std::uint64_t>(bytes)});
  if (handle == nullptr) return nullptr;
  auto deleter = [&device, owner = memory.owner](Buffer* buffer) mutable {
    retire({&device, std::unique_ptr<Buffer>(buffer), std::move(owner)});
  };
  return dense_input(model, {new Buffer(device.pool, bytes, handle), std::move(deleter)});
}

void release_imports() noexcept {
  RetiredImports& imports = retired_imports();
  if (!imports.has_any || forked()) return;
  std::vector<Retired> taken;
  {
    const std::scoped_lock lock(imports.mutex);
    taken.swap(imports.list);
    imports.has_any = false;
  }
  for (const Retired& import : taken) {
    try {
      const auto lock = import.device->lock();
      import.device->pool.free_import(*import.buffer);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): closing the device frees the buffer
    }
  }
}

std::optional<ForeignMemory> export_buffer(const graph::Node& node, bool on_host) {
  OpenDevice& device = node.device.impl();
  const auto lock = device.lock();
  // From now on its value may change unseen.
  node.stored->keeps_packed = false;
  node.stored->packed.clear();
  const Buffer& buffer = *node.stored->buffer;
  const auto native =
      on_host ? std::nullopt : device.driver.export_memory(buffer.binding(0).buffer);
  if (native && native->dlpack_device_type != ForeignMemory::host) {
    return ForeignMemory{native->dlpack_device_type,
                         static_cast<std::int32_t>(loader::parse_dev(node.device.str()).index),
                         std::bit_cast<void*>(static_cast<std::uintptr_t>(native->handle)),
                         native->offset};
  }
  if (buffer.host_pointer() == nullptr) return std::nullopt;
  return ForeignMemory{.handle = buffer.host_pointer()};
}

graph::NodeRef stored_densely(const graph::NodeRef& node) {
  realize({&node, 1});
  if (graph::is_row_major({node->shape, node->stored->strides})) return node;
  const graph::NodeRef flat = std::make_shared<const graph::Node>(
      graph::op::Reshape{}, node->dtype, graph::Shape{graph::element_count(node->shape)},
      node->device, std::vector{node});
  realize({&flat, 1});
  return dense_input(*node, flat->stored->buffer);
}

graph::NodeRef blank_like(const graph::Node& model) {
  OpenDevice& device = model.device.impl();
  const auto lock = device.lock();
  return dense_input(model, device.pool.acquire(dense_bytes(model)));
}

graph::NodeRef duplicate(const graph::Node& node) {
  graph::NodeRef copy = blank_like(node);
  overwrite(*copy, node);
  return copy;
}

void overwrite(const graph::Node& target, const graph::Node& source) {
  OpenDevice& device = target.device.impl();
  const auto lock = device.lock();
  Buffer& to = *target.stored->buffer;
  Buffer& from = *source.stored->buffer;
  from.refuse_if_spoiled();
  std::array bindings{from.binding(TG_READ), to.binding(TG_WRITE)};
  for (tg_binding& binding : bindings) binding.bytes = dense_bytes(target);
  const tg_command command{.size = sizeof(tg_command),
                           .kind = TG_COMMAND_COPY,
                           .bindings = bindings.data(),
                           .binding_count = 2};
  to.set_ticket(device.driver.submit({&command, 1}, 0));
  from.set_ticket(to.ticket());
}

}  // namespace tg::runtime
