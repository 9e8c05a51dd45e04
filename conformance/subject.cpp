#include "subject.hpp"

#include "loader/registry.hpp"
#include "suite.hpp"
#include "tg/runtime.hpp"

namespace tg::conformance {

std::string attach(const std::string& dev_or_path) {
  std::vector<std::string> folders;
  for (const std::filesystem::path& folder : search_folders()) folders.push_back(folder.string());
  set_plugin_path(std::move(folders));
  // A cached kernel would hide a change in a plugin whose build_id has stayed the same.
  set_use_disk(false);

  const std::size_t slash = dev_or_path.rfind('/');
  const std::string name = dev_or_path.substr(0, dev_or_path.find(':', slash + 1));
  if (name.find_first_of("/.") == std::string::npos) return dev_or_path;
  const loader::Plugin& plugin =
      add_plugin(loader::load_plugin(std::filesystem::absolute(name)).entry);
  return plugin.name + dev_or_path.substr(name.size());
}

}  // namespace tg::conformance
