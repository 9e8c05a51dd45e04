#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/strided.hpp"
#include "tensor/cell.hpp"
#include "tensor/value.hpp"
#include "tg/tensor.hpp"

namespace tg {

using build::Value;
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

// An operation loads its arguments, builds a Value from them, and wraps it or assigns it.

/// The tensor's present elements, with their history if this thread records.
Value load(const Tensor& tensor);

Tensor wrap(const Value& value);
/// With strides in the order of those of `models`, which broadcast to it. Null ones are skipped.
Tensor wrap_like(const Value& value, std::initializer_list<const Tensor*> models);
/// Row-major, unless `model` has its channels last.
Tensor wrap_images(const Value& value, const Tensor& model);

/// A new tensor, which requires a gradient if the options say so.
inline Tensor as_leaf(Tensor tensor, const TensorOptions& options) {
  if (options.requires_grad()) tensor.requires_grad_();
  return tensor;
}

/// Replaces the elements of `self`. The value has their dtype and device, and broadcasts to them.
/// The caller checks the budget of pending work, when no Value keeps an old version alive.
void assign(const char* op, const Tensor& self, const Value& value);

/// Writes what `compute` returns, and lets go of it before any work is submitted.
const Tensor& write_result(const char* op, const Tensor& self,
                           const std::function<Value()>& compute);

/// A view of `self`. It has no history until `set_history` gives it some.
Tensor view_of(const Tensor& self, graph::Layout layout);

/// Where the gradient of the tensor's present value goes. Null if it needs none.
autograd::EntryRef history_of(const Tensor& tensor);
/// Gives a view the history of the elements of its base that it shows.
void take_history_from_base(const Tensor& view);
/// Makes the value's entry the tensor's own.
void set_history(const std::shared_ptr<TensorImpl>& tensor, const Value& value);

/// Drops the gradients of these tensors, or else fills them with zeros.
void clear_grads(const std::vector<Tensor>& tensors, bool set_to_none);

}  // namespace tg
