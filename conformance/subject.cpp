#include "subject.hpp"

#include "loader/registry.hpp"
#include "os/path.hpp"
#include "suite.hpp"
#include "tg/runtime.hpp"

namespace tg::conformance {

std::string plugin_file_in(const std::string& dev_or_path) {
  const std::size_t slash = dev_or_path.find_last_of(os::folder_separators);
  const std::string name = dev_or_path.substr(0, dev_or_path.find(':', slash + 1));
  return slash == std::string::npos && name.find('.') == std::string::npos ? "" : name;
}

std::string attach(const std::string& dev_or_path) {
  std::vector<std::string> folders;
  for (const std::filesystem::path& folder : search_folders())
    folders.push_back(os::to_utf8(folder));
  set_plugin_path(std::move(folders));
  // A cached kernel would hide a change in a plugin whose build_id has stayed the same.
  set_use_disk(false);

  const std::string name = plugin_file_in(dev_or_path);
  if (name.empty()) return dev_or_path;
  const loader::Plugin& plugin =
      add_plugin(loader::load_plugin(os::absolute_path(os::to_path(name))).entry);
  return plugin.name + dev_or_path.substr(name.size());
}

}  // namespace tg::conformance
