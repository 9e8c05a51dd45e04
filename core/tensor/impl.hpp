#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "graph/strided.hpp"
#include "tensor/cell.hpp"
#include "tg/tensor.hpp"

namespace tg {

namespace autograd {
struct Entry;
using EntryRef = std::shared_ptr<Entry>;
}  // namespace autograd

using LayoutRef = std::shared_ptr<const graph::Layout>;

/// What the handles of one tensor share.
struct TensorImpl {
  TensorImpl(CellRef cell, LayoutRef layout, DType dtype, Device device, bool whole)
      : cell(std::move(cell)),
        layout(std::move(layout)),
        device(device),
        dtype(dtype),
        whole(whole) {}

  CellRef cell;
  LayoutRef layout;
  Device device;
  DType dtype;
  /// The layout shows the cell's node just as it is.
  bool whole;

  /// Where the gradient of the present value goes. Null if it needs none.
  autograd::EntryRef entry;
  /// Of a view: the tensor, itself no view, whose history a write through this one changes.
  std::shared_ptr<TensorImpl> base;
  /// Counts recorded writes. A view whose count is behind its base's has a stale entry.
  std::uint64_t writes = 0;
  Tensor grad;
  /// Guards `grad`, and the renewal of a view's entry.
  std::recursive_mutex mutex;
};

/// A tensor with a new cell. The layout defaults to the node as it is.
Tensor wrap(graph::NodeRef node);
Tensor wrap(graph::NodeRef node, LayoutRef layout);

/// A tensor on an existing cell, with no history.
Tensor alias(CellRef cell, LayoutRef layout);

/// The tensor's present elements, in its own shape.
graph::NodeRef value_of(const Tensor& tensor);

/// The present node of the tensor's cell.
graph::NodeRef storage_of(const Tensor& tensor);

}  // namespace tg
