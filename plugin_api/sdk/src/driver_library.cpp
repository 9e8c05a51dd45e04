#include "tg/sdk/driver_library.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <utility>

#include "tg/sdk/entry.hpp"

namespace tg::sdk {
namespace {

std::atomic<bool> was_forked = false;

}  // namespace

DriverLibrary::DriverLibrary(std::string file, std::string remedy)
    : file_(std::move(file)),
      remedy_(std::move(remedy)),
      handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Failure(TG_NO_DEVICE, dlerror() + ("; " + remedy_));
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
}

void* DriverLibrary::address(const char* name) const {
  if (void* found = dlsym(handle_, name)) return found;
  throw Failure(TG_NO_DEVICE, file_ + " lacks " + name + "; " + remedy_);
}

bool is_forked_from_driver() { return was_forked; }

void require_no_fork(const char* driver) {
  if (!was_forked) return;
  throw Failure(TG_DEVICE_LOST, driver + std::string(" was started before this process was forked; "
                                                     "fork first, or start a new program"));
}

}  // namespace tg::sdk
