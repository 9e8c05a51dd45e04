#include "abort_trap.hpp"

#include <pthread.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>

namespace tg::webgpu {
namespace {

/// One call at a time, so that the handler needs no thread-local storage.
std::mutex trap_mutex;
std::atomic<pthread_t> trapped_thread;
sigjmp_buf way_out;
struct sigaction applications_action;

void on_abort(int signal) {
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): no exception can leave a signal handler
  if (pthread_equal(pthread_self(), trapped_thread) != 0) siglongjmp(way_out, 1);
  sigaction(signal, &applications_action, nullptr);
  raise(signal);
}

}  // namespace

bool survives(const std::function<void()>& call) {
  const std::scoped_lock lock(trap_mutex);
  trapped_thread = pthread_self();
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (sigsetjmp(way_out, 1) != 0) {
    sigaction(SIGABRT, &applications_action, nullptr);
    return false;
  }
  struct sigaction action{};
  action.sa_handler = on_abort;
  sigaction(SIGABRT, &action, &applications_action);
  call();
  sigaction(SIGABRT, &applications_action, nullptr);
  return true;
}

}  // namespace tg::webgpu
