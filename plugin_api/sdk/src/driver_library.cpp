#include "tg/sdk/driver_library.hpp"

#include <atomic>

#include "os/library.hpp"
#include "os/process.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::sdk {
namespace {

std::atomic<bool> was_forked = false;

}  // namespace

DriverLibrary::DriverLibrary(const std::vector<std::string>& files, std::string remedy)
    : remedy_(std::move(remedy)) {
  std::string causes;
  for (const auto open : {os::loaded_library, os::load_library}) {
    for (auto file = files.begin(); file != files.end() && handle_ == nullptr; ++file) {
      file_ = *file;
      try {
        handle_ = open(file_);
      } catch (const os::SystemError& error) {
        causes.append(error.what()).append("; ");
      }
    }
  }
  if (handle_ == nullptr) throw Failure(TG_NO_DEVICE, causes + remedy_);
  [[maybe_unused]] static const bool is_watching = (os::on_fork([] { was_forked = true; }), true);
}

bool DriverLibrary::has(const char* name) const {
  return os::find_symbol(handle_, name) != nullptr;
}

void* DriverLibrary::address(const char* name) const {
  if (void* found = os::find_symbol(handle_, name)) return found;
  throw Failure(TG_NO_DEVICE, file_ + " lacks " + name + "; " + remedy_);
}

bool is_forked_from_driver() { return was_forked; }

void require_no_fork(const char* driver) {
  if (!was_forked) return;
  throw Failure(TG_DEVICE_LOST, driver + std::string(" was started before this process was forked; "
                                                     "fork first, or start a new program"));
}

}  // namespace tg::sdk
