#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "loader/dev_string.hpp"
#include "loader/plugin.hpp"

namespace tg::loader {

/// The library or program that holds this code, with links resolved.
std::filesystem::path own_binary();
/// The tg/ folder beside that.
std::filesystem::path bundled_folder();
/// The folder's files that are named as plugins are, in the order that they are loaded in.
std::vector<std::filesystem::path> plugin_files(const std::filesystem::path& folder);
/// Loads one file, or throws a LoadError.
Plugin load_plugin(const std::filesystem::path& file);

/// A device that a plugin offers, and that is not open yet.
struct Candidate {
  const Plugin* plugin = nullptr;
  DevString dev;
  DeviceInfo info;
};

/// Finds plugins, and loads each file at most once. Of two with one name, the first loaded stays.
/// It is for one thread at a time, and every failure is a LoadError.
class Registry {
 public:
  /// Where files named tg_<name> are looked for, in order.
  void set_folders(std::vector<std::filesystem::path> folders);
  /// Adds a plugin that is linked into the program.
  void add(tg_plugin_entry_fn entry);

  /// The plugin with this name or alias. Other files are loaded only if tg_<name> is not it.
  const Plugin& find(const std::string& name);
  /// The named device. No other plugin's driver is started.
  Candidate resolve(const DevString& dev, std::uint32_t threads);
  /// Every device that may be the default, best first. Adds a line to `reasons` for each plugin
  /// that has none.
  std::vector<Candidate> rank(std::uint32_t threads, std::string& reasons);

  /// Lines that give the known names, the folders searched and each file that was refused.
  std::string report() const;

 private:
  const Plugin* loaded(const std::string& name) const;
  void insert(Plugin plugin);
  void load(const std::filesystem::path& file);
  void load_all();

  std::vector<std::filesystem::path> folders_;
  std::deque<Plugin> plugins_;
  /// Each file that was tried, with the reason if it was refused.
  std::map<std::filesystem::path, std::string> files_;
};

}  // namespace tg::loader
