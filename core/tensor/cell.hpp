#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "graph/node.hpp"

namespace tg {

class Pin;

/// The storage that aliases share: its current version, whose row-major order is the logical order
/// of memory. Dtype, device and shape never change. These calls tell no observer.
class Cell {
 public:
  explicit Cell(graph::NodeRef node) : node_(std::move(node)) {}

  graph::NodeRef load() const {
    const std::lock_guard lock(mutex_);
    return node_;
  }
  void store(graph::NodeRef node) {
    const std::lock_guard lock(mutex_);
    node_.swap(node);
  }
  /// Stores `change(current)` in one step, so that threads may write different parts.
  template <typename Change>
  void modify(const Change& change) {
    const std::lock_guard lock(mutex_);
    node_ = change(node_);
  }

  /// Null unless others share the memory.
  Pin* pin() const { return pin_.load(std::memory_order_acquire); }
  /// At most once.
  void set_pin(std::shared_ptr<Pin> pin) {
    owned_pin_ = std::move(pin);
    pin_.store(owned_pin_.get(), std::memory_order_release);
  }

  /// Rises when a tensor leaves this cell or changes whether it requires a gradient. The same code
  /// may then build another graph.
  std::atomic<std::uint32_t> epoch = 0;

 private:
  std::shared_ptr<Pin> owned_pin_;
  std::atomic<Pin*> pin_ = nullptr;
  mutable std::mutex mutex_;
  graph::NodeRef node_;
};

using CellRef = std::shared_ptr<Cell>;

}  // namespace tg
