#include "jit/pure_call.hpp"

#include <unordered_map>

#include "graph/check.hpp"
#include "runtime/realize.hpp"
#include "tensor/capture.hpp"
#include "tensor/impl.hpp"
#include "tensor/pin.hpp"
#include "tg/autograd.hpp"

namespace tg::replay {
namespace {

using graph::NodeRef;

/// Lets through only what a graph can say, and stores what the function captures, so that a walk
/// ends there.
class PurityWatch final : public CaptureObserver {
 public:
  void on_create(const CellRef& cell) override { made_[cell.get()] = cell; }
  void on_read(const CellRef& cell) override {
    if (is_made(cell)) return;
    // Under an observer, a pinned cell is read through a copy of its present value.
    if (cell->pin() != nullptr) cell->store(cell->pin()->read());
    const NodeRef node = cell->load();
    runtime::realize({&node, 1});
  }
  void on_write(const CellRef& cell) override {
    if (!is_made(cell)) on_unrepeatable("a write to a captured tensor; is a module in training?");
  }
  void on_grad_read(const Tensor& /*owner*/) override {}
  void on_grad_write(const Tensor& owner) override { on_write(owner.impl()->cell); }
  void on_host_read(const char* what) override {
    fail("tracing: {} is a host read, which a graph cannot hold", what);
  }
  void on_unrepeatable(const char* what) override { fail("tracing: a graph cannot hold {}", what); }
  void on_realize(std::span<const NodeRef> /*roots*/) override {}
  SymInt on_draw(const Generator& /*generator*/, std::int64_t key) override {
    on_unrepeatable("a random draw; is a module in training?");
    return key;
  }
  void on_flag(const std::shared_ptr<const std::atomic<bool>>& /*flag*/) override {}
  void on_guard(const graph::Guard& guard) override {
    fail("tracing: the function depends on whether {} {} {}; give that size bounds that settle it",
         guard.left.str(), guard.relation == graph::Guard::Relation::Equal ? "==" : "<",
         guard.right.str());
  }

 private:
  bool is_made(const CellRef& cell) const {
    const auto made = made_.find(cell.get());
    return made != made_.end() && !made->second.expired();
  }

  std::unordered_map<const Cell*, std::weak_ptr<Cell>> made_;
};

void check_traceable(const Tensor& tensor, const char* role) {
  if (!tensor.defined()) fail("tracing: {} is an undefined tensor", role);
  if (tensor.is_complex()) fail("tracing: {} is complex; use view_as_real", role);
}

}  // namespace

PureCall call_purely(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                     const std::vector<Tensor>& inputs) {
  const NoGradGuard no_grad;
  PurityWatch watch;
  const CaptureScope observed(&watch);
  PureCall call;
  std::vector<Tensor> stand_ins;
  for (const Tensor& input : inputs) {
    check_traceable(input, "an argument");
    call.arguments.push_back(std::make_shared<const graph::Node>(graph::op::Input{}, input.dtype(),
                                                                 input.sym_sizes(), input.device(),
                                                                 std::vector<NodeRef>()));
    stand_ins.push_back(wrap(call.arguments.back()));
  }
  for (const Tensor& result : function(stand_ins)) {
    check_traceable(result, "a result");
    call.results.push_back(value_of(result));
  }
  return call;
}

}  // namespace tg::replay
