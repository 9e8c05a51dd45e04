#pragma once

#include <cstddef>
#include <span>

#include "graph/node.hpp"

namespace tg::runtime {

/// An Input that holds a copy of row-major host data. The shape has no symbols.
graph::NodeRef upload(std::span<const std::byte> data, DType dtype, graph::Shape shape,
                      Device device);

/// Submits the work that stores each of `roots`, which may be on several devices, without waiting
/// for it. After an error they are still lazy, and may be realized again.
void realize(std::span<const graph::NodeRef> roots);

bool is_stored(const graph::Node& node);

/// Lets kernels keep copies of a stored node's value, for as long as it lives.
void keep_packed(const graph::Node& node);

/// Realizes the node, waits, and copies out its elements densely in row-major order, with symbolic
/// sizes at their present values. Throws if this thread's work used an index out of range.
void download(const graph::NodeRef& node, std::span<std::byte> out);

/// Waits for the work that was submitted to the device, and throws as download does.
void wait(Device device);

}  // namespace tg::runtime
