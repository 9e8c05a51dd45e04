// A vendor's library, opened at run time so that the plugin loads without it.
#pragma once

#include <string>

namespace tg::sdk {

/// It is never closed. Failures are TG_NO_DEVICE, and end with the remedy.
class DriverLibrary {
 public:
  DriverLibrary(std::string file, std::string remedy);

  template <typename Pointer>
  void find(Pointer& pointer, const char* name) const {
    pointer = reinterpret_cast<Pointer>(address(name));
  }

 private:
  void* address(const char* name) const;

  std::string file_, remedy_;
  void* handle_;
};

/// Whether this process was forked from one that had opened a driver, which does not survive that.
bool is_forked_from_driver();
/// Throws TG_DEVICE_LOST if so.
void require_no_fork(const char* driver);

}  // namespace tg::sdk
