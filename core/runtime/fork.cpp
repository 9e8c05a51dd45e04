#include "runtime/fork.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

#include "graph/check.hpp"

namespace tg::runtime {
namespace {

/// Written only in a new child, which has one thread.
bool is_child = false;

}  // namespace

void watch_for_fork() {
#ifndef _WIN32
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { is_child = true; });
#endif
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
