#include "tg/foreign.hpp"

#include <algorithm>
#include <utility>

#include "runtime/foreign.hpp"
#include "runtime/realize.hpp"
#include "runtime/stored.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tensor/pin.hpp"
#include "tg/creation.hpp"

namespace tg {
namespace {

using graph::NodeRef;

std::byte* host_address(const ForeignMemory& memory) {
  return static_cast<std::byte*>(memory.handle) + memory.byte_offset;
}

/// The smallest storage that holds the layout, in its own shape if that is row-major.
graph::Shape storage_shape(const graph::Layout& layout) {
  return graph::is_row_major(layout) ? layout.sizes : graph::Shape{graph::extent(layout)};
}

/// Moves a cell's value to memory that others can reach, unless it is there already.
std::shared_ptr<Pin> make_pin(const char* op, Cell& cell, bool on_host) {
  pending::submit();
  NodeRef node = cell.load();
  if (std::ranges::any_of(node->shape, &SymInt::is_symbolic)) {
    fail("{}: the storage {} has a symbolic size", op, graph::to_string(node->shape));
  }
  node = runtime::stored_densely(node);
  cell.store(node);
  // One reference is the cell's.
  if (!runtime::may_overwrite(node, 2)) node = runtime::duplicate(*node);
  cell.store(node);
  runtime::wait(node->device);
  if (auto memory = runtime::export_buffer(*node, on_host)) {
    return std::make_shared<Pin>(node, std::move(*memory));
  }
  auto bytes = std::make_shared<std::vector<std::byte>>(runtime::dense_bytes(*node));
  runtime::download(node, *bytes);
  auto pin =
      std::make_shared<Pin>(*node, *bytes, ForeignMemory{.handle = bytes->data(), .owner = bytes});
  cell.store(build::constant(0, node->dtype, node->shape, node->device).node);
  return pin;
}

ForeignMemory share(const char* op, const Tensor& tensor, bool on_host) {
  if (capture_observer) capture_observer->on_host_read(op);
  if (tensor.numel() == 0) return {};
  const CellRef& cell = tensor.impl()->cell;
  static std::mutex pinning;
  const std::lock_guard lock(pinning);
  if (cell->pin() == nullptr) cell->set_pin(make_pin(op, *cell, on_host));
  ForeignMemory memory = cell->pin()->memory();
  if (on_host && memory.device_type != ForeignMemory::host) {
    fail("{}: this tensor is pinned in the device's memory; use export_memory()", op);
  }
  memory.byte_offset += tensor.storage_offset() * tensor.element_size();
  memory.owner = cell;
  return memory;
}

}  // namespace

Tensor import_memory(const ForeignMemory& memory, const IntArrayRef& sizes,
                     const IntArrayRef& strides, const TensorOptions& options) {
  const char* op = "import_memory";
  if (capture_observer) capture_observer->on_unrepeatable(op);
  graph::Layout layout = strides.empty() ? graph::row_major(checked_shape(op, sizes.vec()))
                                         : checked_layout(op, sizes, strides, 0);
  if (graph::is_empty(layout.sizes)) return zeros(layout.sizes, options);
  if (memory.handle == nullptr) fail("{}: the address is null", op);
  layout.has_pairs = is_complex(options.dtype());
  const NodeRef model =
      build::constant(0, build::part_dtype(options.dtype()),
                      storage_shape(layout.has_pairs ? build::as_real(layout) : layout),
                      options.device())
          .node;
  NodeRef node = runtime::import_buffer(memory, *model);
  if (!node && memory.device_type != ForeignMemory::host) {
    fail("{}: {} cannot use this memory, of DLPack's device type {}", op, options.device().str(),
         memory.device_type);
  }
  const auto bytes = [&] { return std::span(host_address(memory), runtime::dense_bytes(*model)); };
  if (!node && memory.immutable)
    node = runtime::upload(bytes(), model->dtype, model->shape, model->device);
  const auto shared_layout = std::make_shared<const graph::Layout>(std::move(layout));
  const Tensor tensor = wrap(memory.immutable ? node : model, shared_layout);
  if (!memory.immutable) {
    tensor.impl()->cell->set_pin(node ? std::make_shared<Pin>(std::move(node), memory)
                                      : std::make_shared<Pin>(*model, bytes(), memory));
  }
  return as_leaf(tensor, options);
}

ForeignMemory export_memory(const Tensor& tensor) { return share("export_memory", tensor, false); }

Tensor from_blob(void* data, const IntArrayRef& sizes, const IntArrayRef& strides,
                 std::function<void(void*)> deleter, const TensorOptions& options) {
  const auto armed = std::make_shared<std::function<void(void*)>>();
  const std::shared_ptr<void> owner(data, [armed](void* address) {
    if (*armed) (*armed)(address);
  });
  Tensor tensor = import_memory({.handle = data, .owner = owner}, sizes, strides, options);
  *armed = std::move(deleter);
  return tensor;
}

void* Tensor::data_ptr() const { return host_address(share("data_ptr", *this, true)); }

void* Tensor::data_ptr_as(DType dtype) const {
  if (dtype != this->dtype()) {
    fail("data_ptr: expected {}, but the tensor is {}", to_string(dtype), to_string(this->dtype()));
  }
  return data_ptr();
}

}  // namespace tg
