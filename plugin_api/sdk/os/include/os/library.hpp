// Shared libraries.
#pragma once

#include <string>
#include <vector>

#include "os/error.hpp"

namespace tg::os {

/// Takes an absolute path, or a name that the system looks for, though not in the working
/// directory. Throws a SystemError that names the file.
void* load_library(const std::string& file);
/// Likewise, but null unless the process has it already.
void* loaded_library(const std::string& file);
void unload_library(void* library);
/// Null if there is none.
void* find_symbol(void* library, const char* name);

#ifdef _WIN32
/// While it lives, a damaged library is an error and not a dialog that waits for a click.
class NoErrorDialogs {
 public:
  NoErrorDialogs();
  NoErrorDialogs(const NoErrorDialogs&) = delete;
  NoErrorDialogs& operator=(const NoErrorDialogs&) = delete;
  ~NoErrorDialogs();

 private:
  unsigned long before_ = 0;
};
#endif

/// What the linker marked this very library or program with. Empty if it left no mark.
std::vector<unsigned char> own_build_id();

}  // namespace tg::os
