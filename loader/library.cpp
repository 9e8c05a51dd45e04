#include "library.hpp"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#ifdef __GLIBC__
#include <dlfcn.h>
#include <link.h>
#endif

#include <array>
#include <climits>
#include <mutex>
#include <string_view>
#include <vector>

#include "loader/error.hpp"
#include "loader/registry.hpp"
#include "os/library.hpp"

namespace tg::loader {
namespace {

namespace dll = boost::dll;
namespace fs = std::filesystem;

#ifdef _WIN32

/// What the plugin needs is looked for beside it, beside the program and in the system's folder.
dll::shared_library open_library(fs::path file) {
  constexpr unsigned search_dll_load_dir = 0x100, search_default_dirs = 0x1000;
  const os::NoErrorDialogs quiet;
  return dll::shared_library(file.make_preferred(), static_cast<dll::load_mode::type>(
                                                        search_dll_load_dir | search_default_dirs));
}

std::string cause_of(const std::system_error& error) {
  constexpr int module_not_found = 126;
  if (error.code().value() == module_not_found) return "a DLL that it needs is missing";
  return os::error_text(error.code().value());
}

#else

dll::shared_library open_library(const fs::path& file) {
  return dll::shared_library(file, dll::load_mode::rtld_now | dll::load_mode::rtld_local);
}

/// The system's own words, without those that Boost puts round them.
std::string cause_of(const std::system_error& error) {
  std::string_view message = error.what();
  // Some versions write "(dlerror: ", and others "(dlerror system message: ".
  const std::size_t colon = message.find(": ", message.find("(dlerror"));
  if (colon == std::string_view::npos) return std::string(message);
  message.remove_prefix(colon + 2);
  return std::string(message.substr(0, message.rfind(')')));
}

#endif

fs::path unresolved_binary() {
#ifdef __GLIBC__
  // Boost would give argv[0] for a program, and for a library perhaps a path that is relative to
  // an earlier working directory.
  static const char anchor = 0;
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(&anchor, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0 ||
      *map->l_name == '\0') {
    return dll::program_location();
  }
  std::array<char, PATH_MAX> origin{};
  if (dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0) {
    return origin.data() / fs::path(map->l_name).filename();
  }
#endif
  return dll::this_line_location();
}

}  // namespace

tg_plugin_entry_fn load_entry(const fs::path& file) try {
  // Never destroyed: a driver's threads and exit handlers may outlive any moment that we choose.
  static auto& libraries = *new std::vector<dll::shared_library>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const dll::shared_library& library = libraries.emplace_back(open_library(file));
  constexpr const char* entry = "tg_plugin_entry";
  if (!library.has(entry)) throw LoadError("it does not export tg_plugin_entry");
  return &library.get<std::remove_pointer_t<tg_plugin_entry_fn>>(entry);
} catch (const std::system_error& error) {
  throw LoadError(cause_of(error));
}

fs::path own_binary() {
  const fs::path binary = unresolved_binary();
  std::error_code error;
  const fs::path resolved = fs::canonical(binary, error);
  return error ? binary : resolved;
}

fs::path library_suffix() { return dll::shared_library::suffix(); }

}  // namespace tg::loader
