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

DriverLibrary::DriverLibrary(const std::vector<std::string>& files, std::string remedy)
    : remedy_(std::move(remedy)) {
  std::string causes;
  for (const int loaded_only : {RTLD_NOLOAD, 0}) {
    for (auto file = files.begin(); file != files.end() && handle_ == nullptr; ++file) {
      file_ = *file;
      handle_ = dlopen(file->c_str(), RTLD_NOW | RTLD_LOCAL | loaded_only);
      if (handle_ == nullptr && loaded_only == 0) causes.append(dlerror()).append("; ");
    }
  }
  if (handle_ == nullptr) throw Failure(TG_NO_DEVICE, causes + remedy_);
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
}

bool DriverLibrary::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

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
