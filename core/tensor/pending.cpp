#include "tensor/pending.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "runtime/foreign.hpp"
#include "runtime/open_device.hpp"
#include "runtime/per_thread.hpp"
#include "runtime/realize.hpp"
#include "tensor/capture.hpp"
#include "tensor/impl.hpp"
#include "tg/runtime.hpp"

namespace tg {
namespace pending {
namespace {

/// Nodes and writes: enough for a step of a small model, and little enough to compile quickly.
constexpr std::int64_t work_budget = 2048;
constexpr std::int64_t upload_budget = std::int64_t{256} << 20;

/// What was built since the last submission.
struct Spent {
  std::int64_t work = 0;
  std::int64_t uploaded_bytes = 0;
  bool backward = false;
};

thread_local Spent spent;
thread_local int uncut_scopes = 0;

struct Outstanding {
  std::vector<std::weak_ptr<Cell>> written;
  std::vector<Device> busy_devices;
};

Outstanding& outstanding() { return runtime::of_this_thread<Outstanding>(); }

bool may_cut() { return uncut_scopes == 0 && !capture_observer; }

}  // namespace

void note_work() { ++spent.work; }

void note_write(const CellRef& cell) {
  if (capture_observer) return;
  note_work();
  outstanding().written.push_back(cell);
}

void note_upload(std::int64_t bytes) { spent.uploaded_bytes += bytes; }

void note_device(Device device) {
  std::vector<Device>& busy = outstanding().busy_devices;
  if (std::ranges::find(busy, device) == busy.end()) busy.push_back(device);
}

void submit(std::vector<graph::NodeRef> roots) {
  if (capture_observer) {
    capture_observer->on_realize(roots);
    return;
  }
  std::vector<std::weak_ptr<Cell>>& written = outstanding().written;
  // If this fails the cells stay lazy, so one bad write does not fail every later submission.
  for (const std::weak_ptr<Cell>& weak : written) {
    const CellRef cell = weak.lock();
    if (!cell) continue;
    graph::NodeRef node = cell->load();
    if (node->device.impl().driver.works()) roots.push_back(std::move(node));
  }
  written.clear();
  spent = {};
  std::erase_if(roots, [](const graph::NodeRef& root) { return graph::is_empty(root->shape); });
  for (const graph::NodeRef& root : roots) note_device(root->device);
  runtime::realize(roots);
  runtime::release_imports();
}

void submit_if_over_budget() {
  if ((spent.work > work_budget || spent.uploaded_bytes > upload_budget) && may_cut()) submit();
}

void end_backward() {
  if (!may_cut()) return;
  if (spent.backward) submit();
  submit_if_over_budget();
  spent.backward = true;
}

Uncut::Uncut() { ++uncut_scopes; }
Uncut::~Uncut() { --uncut_scopes; }

}  // namespace pending

namespace {
bool is_pinned(const Tensor& tensor) { return tensor.impl()->cell->pin() != nullptr; }
}  // namespace

const Tensor& Tensor::realize() const {
  std::vector<graph::NodeRef> roots;
  if (!is_pinned(*this)) roots.push_back(storage_of(*this));
  pending::submit(std::move(roots));
  return *this;
}

void realize(const std::vector<Tensor>& tensors) {
  std::vector<graph::NodeRef> roots;
  roots.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (!is_pinned(tensor)) roots.push_back(storage_of(tensor));
  }
  pending::submit(std::move(roots));
}

void keep_packed(const Tensor& weight) {
  if (is_pinned(weight) || capture_observer) return;
  const graph::NodeRef node = storage_of(weight);
  pending::submit({node});
  if (!graph::is_empty(node->shape)) runtime::keep_packed(*node);
}

void synchronize() {
  if (capture_observer) capture_observer->on_host_read("synchronize");
  pending::submit();
  for (std::vector<Device>& busy = pending::outstanding().busy_devices; !busy.empty();) {
    const Device device = busy.back();
    busy.pop_back();
    if (device.impl().driver.is_open()) runtime::wait(device);
  }
}

void synchronize(Device device) {
  if (capture_observer) capture_observer->on_host_read("synchronize");
  pending::submit();
  runtime::wait(device);
}

}  // namespace tg
