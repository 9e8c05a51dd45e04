#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "graph/node.hpp"
#include "tg/foreign.hpp"

namespace tg {

/// Ties a cell to memory that others read and write. The memory then holds the cell's value, and
/// the cell's own node gives only its dtype and shape.
class Pin {
 public:
  /// `input` is stored in the memory itself.
  Pin(graph::NodeRef input, ForeignMemory memory);
  /// The device cannot use the host's `bytes`, so values like `model` are copied in and out.
  Pin(const graph::Node& model, std::span<std::byte> bytes, ForeignMemory memory);
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  /// The present value. What is built on it is fleeting, unless it is stored already.
  graph::NodeRef read();
  /// Writes `change(present value)` to the memory, and waits until it is there.
  void modify(const std::function<graph::NodeRef(const graph::NodeRef&)>& change);
  void write(const graph::NodeRef& value);

  /// Where the storage begins.
  const ForeignMemory& memory() const { return memory_; }

 private:
  std::recursive_mutex mutex_;
  ForeignMemory memory_;
  /// In the memory, or else a constant of its dtype and shape.
  graph::NodeRef node_;
  std::span<std::byte> mirrored_;
  /// A lazy copy of the memory, which all reads share and a write has to store first.
  std::weak_ptr<const graph::Node> reader_;
};

/// Computes a fleeting node now, while the memory that it reads is as the caller left it.
void settle(const graph::NodeRef& node);

}  // namespace tg
