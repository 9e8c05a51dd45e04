#include "tensor/impl.hpp"

#include <algorithm>
#include <utility>

#include "autograd/tape.hpp"
#include "graph/check.hpp"
#include "runtime/fork.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/operands.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tensor/pin.hpp"
#include "tg/autograd.hpp"

namespace tg {
namespace {

using build::Dims;
using graph::Layout;
using graph::NodeRef;

DType dtype_through(const Layout& layout, const graph::Node& storage) {
  return layout.has_pairs ? build::complex_dtype(storage.dtype) : storage.dtype;
}

/// Null unless reads and writes of the cell have to go to foreign memory now.
Pin* active_pin(const Cell& cell) { return capture_observer ? nullptr : cell.pin(); }

Tensor on_new_cell(NodeRef node, LayoutRef layout, bool whole) {
  settle(node);
  const DType dtype = dtype_through(*layout, *node);
  const Device device = node->device;
  auto cell = std::make_shared<Cell>(std::move(node));
  if (capture_observer) capture_observer->on_create(cell);
  return Tensor(
      std::make_shared<TensorImpl>(std::move(cell), std::move(layout), dtype, device, whole));
}

/// Wraps a value whose memory is laid out as `storage` is.
Tensor wrap_as(const Value& value, NodeRef storage, LayoutRef layout, bool whole) {
  if (build::is_complex(value)) {
    storage = build::storable({storage, nullptr});
    layout = std::make_shared<const Layout>(Layout{layout->sizes, layout->strides, 0, true});
    whole = false;
  }
  Tensor tensor = on_new_cell(std::move(storage), std::move(layout), whole);
  if (value.entry) set_history(tensor.impl(), value);
  return tensor;
}

/// `order` lists the dimensions from the outermost in memory to the innermost.
Tensor wrap_in_order(const Value& value, const Dims& order) {
  if (std::ranges::is_sorted(order)) return wrap(value);
  NodeRef storage = build::permute(value.detached(), order).node;
  Layout layout{value.shape(), graph::Strides(order.size()), 0};
  const graph::Strides strides = graph::row_major(storage->shape).strides;
  for (std::size_t i = 0; i < order.size(); ++i) layout.strides[order[i]] = strides[i];
  if (graph::is_identity(layout, value.shape())) storage = value.node;
  const bool whole = storage == value.node;
  return wrap_as(value, std::move(storage), std::make_shared<const Layout>(std::move(layout)),
                 whole);
}

/// The first model that steps along both dimensions decides which of them lies further out.
Dims memory_order(const graph::Shape& shape, std::initializer_list<const Tensor*> models) {
  const auto compare = [&](int a, int b) -> std::int64_t {
    for (const Tensor* model : models) {
      if (!model) continue;
      const Layout& layout = *model->impl()->layout;
      const auto stride = [&](int dim) -> std::int64_t {
        const auto own = dim - std::ssize(shape) + std::ssize(layout.sizes);
        return own < 0 || layout.sizes[own].max() != shape[dim].max() ? 0 : layout.strides[own];
      };
      if (stride(a) == 0 || stride(b) == 0) continue;
      if (stride(a) != stride(b)) return stride(a) - stride(b);
      if (shape[a].max() < shape[b].max()) return -1;
    }
    return 0;
  };
  // Some pairs have no order, so this is an insertion sort that looks past them.
  Dims order = build::all_dims(static_cast<int>(shape.size()));
  for (auto moving = std::ssize(order) - 1; moving-- > 0;) {
    for (auto at = moving, inner = moving + 1; inner < std::ssize(order); ++inner) {
      const std::int64_t verdict = compare(order[at], order[inner]);
      if (verdict > 0) break;
      if (verdict < 0) std::swap(order[std::exchange(at, inner)], order[inner]);
    }
  }
  return order;
}

/// The tensor whose history covers this one's elements: itself, unless it is a view.
const std::shared_ptr<TensorImpl>& owner_of_history(const Tensor& tensor) {
  const std::shared_ptr<TensorImpl>& self = tensor.impl();
  return self->base && self->base->cell == self->cell ? self->base : self;
}

/// The cell's node, in which the elements that `base` shows have its history.
Value storage_with_history(const TensorImpl& base, NodeRef storage) {
  if (base.whole) return {std::move(storage), base.entry};
  const Value plain{std::move(storage), nullptr};
  return build::write(plain, *base.layout, {build::read(plain, *base.layout).node, base.entry});
}

void check_writable(const char* op, const TensorImpl& self, const TensorImpl& base) {
  if (GradMode::is_enabled() && base.entry && base.entry->is_leaf()) {
    fail("{}: cannot write in place to {} leaf that requires a gradient; use a tg::NoGradGuard", op,
         &base == &self ? "a" : "a view of a");
  }
  if (self.whole) return;
  const Layout& layout = *self.layout;
  if (graph::may_overlap(layout)) {
    fail("{}: the elements of this {} tensor with strides {} may share memory; clone() it first",
         op, graph::to_string(layout.sizes), list_text(layout.strides));
  }
  for (std::size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    if (layout.strides[dim] == 0 && layout.sizes[dim].max() > 1) {
      fail("{}: the elements along dimension {} of this {} tensor share memory; clone() it first",
           op, dim, graph::to_string(layout.sizes));
    }
  }
}

void record_write(const std::shared_ptr<TensorImpl>& self, const std::shared_ptr<TensorImpl>& base,
                  const Value& value) {
  if (self == base) {
    set_history(base, value);
  } else {
    const Value before = storage_with_history(*base, base->cell->load());
    set_history(base, build::read(build::write(before, *self->layout, value), *base->layout));
  }
  ++base->writes;
}

}  // namespace

Tensor wrap(NodeRef node) { return wrap(Value{std::move(node), nullptr}); }

Tensor wrap(NodeRef node, LayoutRef layout) {
  const bool whole = graph::is_identity(*layout, node->shape);
  return on_new_cell(std::move(node), std::move(layout), whole);
}

Tensor wrap(const Value& value) {
  auto layout = std::make_shared<const Layout>(graph::row_major(value.shape()));
  return wrap_as(value, value.node, std::move(layout), true);
}

Tensor wrap_like(const Value& value, std::initializer_list<const Tensor*> models) {
  for (const Tensor* model : models) {
    if (!model) continue;
    const TensorImpl& first = *model->impl();
    if (!first.whole || !graph::is_same(first.layout->sizes, value.shape())) break;
    return wrap_as(value, value.node, first.layout, true);
  }
  const Dims order = memory_order(value.shape(), models);
  return wrap_in_order(value, order);
}

Tensor wrap_images(const Value& value, const Tensor& model) {
  Dims channels_last = build::all_dims(value.rank());
  if (value.rank() < 4 || model.is_contiguous()) return wrap(value);
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  if (memory_order(model.sym_sizes(), {&model}) != channels_last) return wrap(value);
  return wrap_in_order(value, channels_last);
}

Tensor alias(CellRef cell, LayoutRef layout) {
  const NodeRef node = cell->load();
  const bool whole = graph::is_identity(*layout, node->shape);
  const DType dtype = dtype_through(*layout, *node);
  return Tensor(
      std::make_shared<TensorImpl>(std::move(cell), std::move(layout), dtype, node->device, whole));
}

Tensor view_of(const Tensor& self, Layout layout) {
  Tensor view = alias(self.impl()->cell, std::make_shared<const Layout>(std::move(layout)));
  view.impl()->base = owner_of_history(self);
  view.impl()->writes = view.impl()->base->writes;
  return view;
}

NodeRef storage_of(const Tensor& tensor) {
  const CellRef& cell = tensor.impl()->cell;
  if (capture_observer) capture_observer->on_read(cell);
  Pin* const pin = active_pin(*cell);
  return pin ? pin->read() : cell->load();
}

NodeRef value_of(const Tensor& tensor) {
  NodeRef storage = storage_of(tensor);
  const TensorImpl& self = *tensor.impl();
  return self.whole ? storage : build::read({std::move(storage), nullptr}, *self.layout).node;
}

autograd::EntryRef history_of(const Tensor& tensor) {
  const std::shared_ptr<TensorImpl>& self = tensor.impl();
  const std::shared_ptr<TensorImpl>& base = owner_of_history(tensor);
  if (base == self) return self->entry;
  const std::lock_guard lock(self->mutex);
  if (self->writes != base->writes) take_history_from_base(tensor);
  return self->entry;
}

void take_history_from_base(const Tensor& view) {
  const std::shared_ptr<TensorImpl>& self = view.impl();
  const AutoGradMode recording(true);
  set_history(self,
              build::read(storage_with_history(*self->base, storage_of(view)), *self->layout));
  self->writes = self->base->writes;
}

void set_history(const std::shared_ptr<TensorImpl>& tensor, const Value& value) {
  autograd::EntryRef entry = value.entry;
  if (entry && entry->claimed.exchange(true)) {
    const AutoGradMode recording(true);
    entry = autograd::record(value.node, {&value}, {[](auto& b) { b.grads[0] = b.grad; }}).entry;
    entry->claimed = true;
  }
  if (tensor->entry && entry) {
    const std::scoped_lock lock(tensor->entry->mutex, entry->mutex);
    entry->owner = std::exchange(tensor->entry->owner, {});  // retain_grad() follows the tensor
  }
  tensor->entry = std::move(entry);
}

Value load(const Tensor& tensor) {
  return {value_of(tensor), GradMode::is_enabled() ? history_of(tensor) : nullptr};
}

void assign(const char* op, const Tensor& self, const Value& value) {
  const TensorImpl& target = *self.impl();
  const std::shared_ptr<TensorImpl>& base = owner_of_history(self);
  check_writable(op, target, *base);
  if (capture_observer) {
    if (!target.whole) capture_observer->on_read(target.cell);
    capture_observer->on_write(target.cell);
  }
  const Value part = build::expand(value, target.layout->sizes);
  if (GradMode::is_enabled() && (part.entry || base->entry)) record_write(self.impl(), base, part);
  const auto change = [&](const NodeRef& storage) {
    return build::write({storage, nullptr}, *target.layout, part.detached()).node;
  };
  if (Pin* const pin = active_pin(*target.cell)) {
    target.whole ? pin->write(part.node) : pin->modify(change);
    return;
  }
  settle(build::storable(part));
  target.whole ? target.cell->store(part.node) : target.cell->modify(change);
  pending::note_write(target.cell);
}

const Tensor& write_result(const char* op, const Tensor& self,
                           const std::function<Value()>& compute) {
  {
    const Value result = compute();
    check_broadcasts_to(op, result.shape(), self.sym_sizes());
    if (!can_cast(result.dtype(), self.dtype())) {
      fail("{}: a {} result cannot be written to a tensor of {}", op, to_string(result.dtype()),
           to_string(self.dtype()));
    }
    assign(op, self, build::cast(result, self.dtype()));
  }
  pending::submit_if_over_budget();
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): it is the caller's *this
}

const Tensor& Tensor::take(const char* op, Tensor result) const {
  return write_result(op, *this, [&] { return load(std::exchange(result, {})); });
}

const std::shared_ptr<TensorImpl>& Tensor::impl() const {
  runtime::refuse_if_forked();  // Each lock of a tensor, its cell and its tape lies beyond this.
  if (!impl_) fail("this tensor is undefined: it was never assigned, or is a missing gradient");
  return impl_;
}

bool Tensor::is_alias_of(const Tensor& other) const { return impl()->cell == other.impl()->cell; }
DType Tensor::dtype() const { return impl()->dtype; }
Device Tensor::device() const { return impl()->device; }
std::int64_t Tensor::dim() const { return std::ssize(sym_sizes()); }
const std::vector<SymInt>& Tensor::sym_sizes() const { return impl()->layout->sizes; }
SymInt Tensor::sym_numel() const { return graph::element_count(sym_sizes()); }
const std::vector<std::int64_t>& Tensor::strides() const { return impl()->layout->strides; }
std::int64_t Tensor::storage_offset() const { return impl()->layout->offset.value(); }
bool Tensor::is_contiguous() const { return graph::is_row_major(*impl()->layout); }

SymInt Tensor::sym_size(std::int64_t dim) const {
  return sym_sizes()[wrap_dim("size", dim, this->dim())];
}

std::int64_t Tensor::stride(std::int64_t dim) const {
  return strides()[wrap_dim("stride", dim, this->dim())];
}

IntArrayRef Tensor::sizes() const {
  IntArrayRef values;
  for (const SymInt& size : sym_sizes()) values.push_back(size.value());
  return values;
}

}  // namespace tg
