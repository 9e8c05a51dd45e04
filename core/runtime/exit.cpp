#include "runtime/exit.hpp"

#include <cstdlib>

#include "os/path.hpp"
#include "runtime/fork.hpp"

namespace tg::runtime {
namespace {

/// A device that hangs must not keep the process alive.
constexpr std::uint64_t patience_ns = 60'000'000'000;

/// A list that needs no lock, since `exit` may be called from a log callback, under any.
struct Watched {
  Driver& driver;
  Watched* next;
};
std::atomic<Watched*> watched = nullptr;

void finish_all() {
  // Windows ends a driver's threads before any DLL's destructor runs, so no work could finish.
  if (os::is_windows || forked()) return;
  for (Watched* each = watched; each != nullptr; each = each->next)
    each->driver.wait_quietly(each->driver.last_ticket(), patience_ns);
}

struct Finisher {
  ~Finisher() { finish_all(); }
};

/// `exit` destroys its thread's objects before any static one. A handler from `atexit` would come
/// after the statics that a driver makes on first use.
[[maybe_unused]] const bool is_armed = [] {
  static thread_local const Finisher finisher;
  return true;
}();

}  // namespace

void finish_at_exit(Driver& driver) {
  auto* entry = new Watched{driver, watched};
  while (!watched.compare_exchange_weak(entry->next, entry)) {
  }
  std::atexit(finish_all);  // For an exit from another thread.
}

}  // namespace tg::runtime
