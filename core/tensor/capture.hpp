#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "graph/symbol.hpp"
#include "tensor/cell.hpp"
#include "tg/random.hpp"

namespace tg {

/// Is told of all that this thread's tensor code depends on or changes. While one is installed the
/// front end submits nothing by itself and notes no pending writes. Any call may throw.
class CaptureObserver : public graph::GuardObserver {
 public:
  virtual void on_create(const CellRef& cell) = 0;
  /// Before the cell's node is loaded, so the observer may store a stand-in first.
  virtual void on_read(const CellRef& cell) = 0;
  /// Before the cell gets a new node. A write that keeps some elements is also a read.
  virtual void on_write(const CellRef& cell) = 0;
  /// Before `owner.grad()` is looked at, if only to see whether it is defined.
  virtual void on_grad_read(const Tensor& owner) = 0;
  /// Before `owner.grad()` becomes another tensor or none.
  virtual void on_grad_write(const Tensor& owner) = 0;
  /// Before a value goes to the host, or the host waits. `what` names the call.
  virtual void on_host_read(const char* what) = 0;
  /// Before `set_data`, a seeding or another change that a replay could not repeat.
  virtual void on_unrepeatable(const char* what) = 0;
  /// In place of runtime::realize.
  virtual void on_realize(std::span<const graph::NodeRef> roots) = 0;
  /// `key` came from `generator.next_key()`. Returns what stands for it in the graph: a variable
  /// that spans all of int64, which a replay binds to the next key.
  virtual SymInt on_draw(const Generator& generator, std::int64_t key) = 0;
  /// A decision depended on this flag, such as a module's training mode.
  virtual void on_flag(const std::shared_ptr<const std::atomic<bool>>& flag) = 0;
};

inline thread_local CaptureObserver* capture_observer = nullptr;

/// Installs an observer, or none, on this thread until the end of the scope.
class CaptureScope {
 public:
  explicit CaptureScope(CaptureObserver* observer) { install(observer); }
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope() { install(previous_); }

 private:
  static void install(CaptureObserver* observer) {
    graph::guard_observer = capture_observer = observer;
  }
  CaptureObserver* previous_ = capture_observer;
};

}  // namespace tg
