#include "tensor/pin.hpp"

#include <utility>

#include "runtime/foreign.hpp"
#include "runtime/realize.hpp"
#include "tensor/value.hpp"

namespace tg {

using graph::NodeRef;

Pin::Pin(NodeRef input, ForeignMemory memory)
    : memory_(std::move(memory)), node_(std::move(input)) {}

Pin::Pin(const graph::Node& model, std::span<std::byte> bytes, ForeignMemory memory)
    : memory_(std::move(memory)),
      node_(build::constant(0, model.dtype, model.shape, model.device).node),
      mirrored_(bytes) {}

Pin::~Pin() {
  node_.reset();
  runtime::release_imports();
}

NodeRef Pin::read() {
  const std::lock_guard lock(mutex_);
  if (!mirrored_.empty())
    return runtime::upload(mirrored_, node_->dtype, node_->shape, node_->device);
  if (NodeRef reader = reader_.lock(); reader && !runtime::is_stored(*reader)) return reader;
  auto reader = std::make_shared<graph::Node>(graph::op::Copy{}, node_->dtype, node_->shape,
                                              node_->device, std::vector{node_});
  reader->is_fleeting = true;
  reader_ = reader;
  return reader;
}

void Pin::modify(const std::function<NodeRef(const NodeRef&)>& change) {
  const std::lock_guard lock(mutex_);
  const NodeRef value = change(read());
  write(value);
}

void Pin::write(const NodeRef& value) {
  const std::lock_guard lock(mutex_);
  if (!mirrored_.empty()) {
    runtime::download(value, mirrored_);
    return;
  }
  const NodeRef dense = runtime::stored_densely(value);
  if (const NodeRef reader = reader_.lock()) runtime::realize({&reader, 1});
  runtime::overwrite(*node_, *dense);
  runtime::wait(node_->device);
}

void settle(const NodeRef& node) {
  if (!node->is_fleeting || runtime::is_stored(*node)) return;
  runtime::realize({&node, 1});
  runtime::wait(node->device);
}

}  // namespace tg
