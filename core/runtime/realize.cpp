#include "runtime/realize.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "graph/check.hpp"
#include "runtime/open_device.hpp"
#include "runtime/settings.hpp"
#include "runtime/status.hpp"
#include "runtime/stored.hpp"

namespace tg::runtime {
namespace {

using graph::Node;
using graph::NodeRef;

/// Runs the roots that are on one device, unless they need `transfers` first. The lock is held from
/// the snapshot until the results are published, so no other thread can compute them too.
void run_on(Device handle, std::span<const NodeRef> roots, std::vector<Transfer>& transfers) {
  OpenDevice& device = handle.impl();
  Snapshot& snapshot = device.snapshot;
  const bool fuse = settings::fusion();
  auto lock = device.lock();
  for (bool planned = false; snapshot.take(roots, handle, transfers) && !snapshot.empty();
       planned = true) {
    if (Executable* executable = device.plans.find(snapshot.key(), fuse)) {
      executable->run(
          snapshot.parameters(),
          [&](int node) -> const Stored& { return *snapshot.node(node)->stored; },
          [&](int node, std::shared_ptr<Stored> stored) {
            publish(*snapshot.node(node), std::move(stored));
          });
      if (!planned) ++device.counts.plan_cache_hits;
      return;
    }
    // Other threads may store some of the nodes while this compiles, so look again afterwards.
    Key key = snapshot.key();
    const std::vector parameters(snapshot.parameters().begin(), snapshot.parameters().end());
    auto executable =
        std::make_unique<Executable>(device, snapshot.flatten(), parameters, fuse, lock);
    device.plans.insert(std::move(key), fuse, std::move(executable));
  }
}

/// Runs what it can, and returns the transfers that the other roots are waiting for.
std::vector<Transfer> run_ready(std::span<const NodeRef> roots) {
  std::vector<Transfer> transfers;
  std::vector<Device> blocked;
  for (const NodeRef& root : roots) {
    if (is_stored(*root) || std::ranges::find(blocked, root->device) != blocked.end()) continue;
    run_on(root->device, roots, transfers);
    if (!is_stored(*root)) blocked.push_back(root->device);
  }
  return transfers;
}

/// Bytes from a stored node's first element to the end of its last, at the present sizes.
std::int64_t span_bytes(const Node& node) {
  std::int64_t last = 0;
  for (std::size_t dim = 0; dim < node.shape.size(); ++dim) {
    if (node.shape[dim].hint() == 0) return 0;
    last += (node.shape[dim].hint() - 1) * node.stored->strides[dim];
  }
  return (last + 1) * element_size(node.dtype);
}

/// Fills `out` from the start of a stored node's buffer.
void read_raw(const Node& node, std::span<std::byte> out) {
  OpenDevice& device = node.device.impl();
  auto lock = device.lock();
  device.io.read(*node.stored->buffer, out, lock);
  check_status_word(device, lock);
}

/// Copies the start of a stored node's buffer to another device, if their plugin can do that.
bool copy_between_peers(const Node& source, OpenDevice& device, Buffer& buffer) {
  OpenDevice& peer = source.device.impl();
  if (&peer.driver.plugin() != &device.driver.plugin() || !device.driver.has_peers()) return false;
  tg_binding from{};
  {
    auto lock = peer.lock();
    source.stored->buffer->refuse_if_spoiled();
    peer.finish(lock);
    check_status_word(peer, lock);
    from = source.stored->buffer->binding(TG_READ);
  }
  auto lock = device.lock();
  tg_binding to = buffer.binding(TG_WRITE);
  to.bytes = from.bytes = span_bytes(source);
  if (to.bytes == 0 || !device.driver.copy_peer(to, peer.driver, from)) return false;
  buffer.set_ticket(device.driver.last_ticket());
  // The other queue knows nothing of this copy, and may reuse the source once it is let go.
  device.finish(lock);
  return true;
}

/// Keeps the source's layout.
void perform(const Transfer& transfer) {
  if (is_stored(*transfer.copy)) return;
  const Stored& source = *transfer.source->stored;
  std::int64_t last_at_bounds = 0;
  for (std::size_t dim = 0; dim < source.strides.size(); ++dim) {
    last_at_bounds +=
        std::max<std::int64_t>(transfer.copy->shape[dim].max() - 1, 0) * source.strides[dim];
  }
  OpenDevice& device = transfer.copy->device.impl();
  auto lock = device.lock();
  auto buffer = device.pool.acquire((last_at_bounds + 1) * element_size(transfer.copy->dtype));
  lock.unlock();
  std::vector<std::byte> through_host;
  if (!copy_between_peers(*transfer.source, device, *buffer)) {
    through_host.resize(span_bytes(*transfer.source));
    read_raw(*transfer.source, through_host);
  }
  lock.lock();
  device.io.write(*buffer, through_host, lock);
  if (is_stored(*transfer.copy)) return;
  publish(*transfer.copy, std::make_shared<Stored>(Stored{std::move(buffer), source.strides}));
}

/// Performs the transfers, and first those that their sources need, to any depth.
void perform_all(std::vector<Transfer> transfers) {
  std::vector<std::vector<Transfer>> stack;
  stack.push_back(std::move(transfers));
  while (!stack.empty()) {
    std::vector<NodeRef> sources;
    for (const Transfer& transfer : stack.back()) sources.push_back(transfer.source);
    if (std::vector<Transfer> earlier = run_ready(sources); !earlier.empty()) {
      stack.push_back(std::move(earlier));
      continue;
    }
    for (const Transfer& transfer : stack.back()) perform(transfer);
    stack.pop_back();
  }
}

/// Copies the elements of a stored node out of its buffer's bytes, in row-major order.
void pack(const Node& node, const std::byte* raw, std::span<std::byte> out) {
  const std::vector<std::int64_t>& strides = node.stored->strides;
  const std::int64_t element = element_size(node.dtype);
  std::vector<std::int64_t> index(strides.size());
  std::int64_t offset = 0;
  for (std::size_t at = 0; at < out.size(); at += element) {
    std::memcpy(&out[at], raw + offset * element, element);
    for (std::size_t dim = strides.size(); dim-- > 0;) {
      offset += strides[dim];
      if (++index[dim] < node.shape[dim].hint()) break;
      offset -= std::exchange(index[dim], 0) * strides[dim];
    }
  }
}

}  // namespace

NodeRef upload(std::span<const std::byte> data, DType dtype, graph::Shape shape, Device handle) {
  auto stored = std::make_shared<Stored>();
  stored->strides.resize(shape.size());
  std::int64_t count = 1;
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    stored->strides[dim] = count;
    count *= shape[dim].max();
  }
  ensure(count * element_size(dtype) == std::ssize(data), "uploaded data fills its shape");
  {
    OpenDevice& device = handle.impl();
    auto lock = device.lock();
    stored->buffer = device.pool.acquire(std::ssize(data));
    device.io.write(*stored->buffer, data, lock);
  }
  auto node = std::make_shared<const Node>(graph::op::Input{}, dtype, std::move(shape), handle,
                                           std::vector<NodeRef>());
  publish(*node, std::move(stored));
  return node;
}

void realize(std::span<const NodeRef> roots) {
  for (auto transfers = run_ready(roots); !transfers.empty(); transfers = run_ready(roots)) {
    perform_all(std::move(transfers));
  }
}

bool is_stored(const Node& node) { return node.published.load(std::memory_order_acquire); }

void keep_packed(const Node& node) {
  const auto lock = node.device.impl().lock();
  node.stored->keeps_packed = true;
}

void download(const NodeRef& node, std::span<std::byte> out) {
  realize({&node, 1});
  std::int64_t count = 1;
  bool dense = true;
  for (std::size_t dim = node->shape.size(); dim-- > 0;) {
    const std::int64_t size = node->shape[dim].hint();
    dense = dense && (size == 1 || node->stored->strides[dim] == count);
    count *= size;
  }
  ensure(count * element_size(node->dtype) == std::ssize(out), "a download fills its destination");
  if (dense) {
    read_raw(*node, out);
  } else {
    std::vector<std::byte> raw(span_bytes(*node));
    read_raw(*node, raw);
    pack(*node, raw.data(), out);
  }
}

void wait(Device handle) {
  OpenDevice& device = handle.impl();
  auto lock = device.lock();
  device.finish(lock);
  check_status_word(device, lock);
}

}  // namespace tg::runtime
