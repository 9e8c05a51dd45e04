#include "runtime/fork.hpp"

#include "graph/check.hpp"
#include "os/process.hpp"

namespace tg::runtime {
namespace {

/// Written only in a new child, which has one thread.
bool is_child = false;

}  // namespace

void watch_for_fork() {
  [[maybe_unused]] static const bool is_watching = (os::on_fork([] { is_child = true; }), true);
}

bool forked() { return is_child; }

void refuse_if_forked() {
  if (is_child) {
    fail(
        "this process was forked after tg opened a device, and drivers do not survive a fork; "
        "fork before the first use of tg, or start the child with exec");
  }
}

}  // namespace tg::runtime
