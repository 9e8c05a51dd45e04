#include "loader/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "library.hpp"
#include "loader/error.hpp"
#include "os/path.hpp"

namespace tg::loader {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_prefix = "tg_";

}  // namespace

std::vector<fs::path> plugin_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& file = entry->path();
    if (os::to_utf8(file.filename()).starts_with(file_prefix) &&
        file.extension() == library_suffix()) {
      files.push_back(file);
    }
  }
  std::ranges::sort(files);
  return files;
}

Plugin load_plugin(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) throw LoadError("it is not a file, or a link to one");
  return {load_entry(file), os::to_utf8(file)};
}

fs::path bundled_folder() { return own_binary().parent_path() / "tg"; }

void Registry::set_folders(std::vector<fs::path> folders) { folders_ = std::move(folders); }

void Registry::add(tg_plugin_entry_fn entry) {
  if (entry == nullptr) throw LoadError("its entry is null");
  insert(Plugin(entry, "the program"));
}

const Plugin& Registry::find(const std::string& name) {
  const std::string filename =
      fmt::format("{}{}{}", file_prefix, to_lower(name), library_suffix().string());
  for (const fs::path& folder : folders_) {
    std::error_code error;
    if (loaded(name) == nullptr && fs::exists(folder / filename, error)) load(folder / filename);
  }
  if (loaded(name) == nullptr) load_all();
  if (const Plugin* plugin = loaded(name)) return *plugin;
  throw LoadError(fmt::format("no plugin is named {}{}", name, report()));
}

Candidate Registry::resolve(const DevString& dev, std::uint32_t threads) {
  const Plugin& plugin = find(dev.name);
  return {&plugin, dev, device_at(plugin.enumerate(dev, threads), dev)};
}

std::vector<Candidate> Registry::rank(std::uint32_t threads, std::string& reasons) {
  load_all();
  std::vector<Candidate> candidates;
  for (const Plugin& plugin : plugins_) {
    try {
      DevString dev{plugin.name};
      const std::size_t earlier = candidates.size();
      for (DeviceInfo& info : plugin.enumerate(dev, threads)) {
        if (info.rank > TG_RANK_INTERPRETER) candidates.push_back({&plugin, dev, std::move(info)});
        ++dev.index;
      }
      if (candidates.size() == earlier) {
        reasons += fmt::format("\n  {0}: a slow interpreter, used only with DEV={0}", plugin.name);
      }
    } catch (const LoadError& error) {
      reasons += fmt::format("\n  {}: {}", plugin.name, error.what());
    }
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& candidate) { return candidate.info.rank; });
  return candidates;
}

std::string Registry::report() const {
  std::string names;
  for (const Plugin& plugin : plugins_) {
    names += (names.empty() ? "" : ", ") + plugin.name;
    for (const std::string& alias : plugin.aliases) names += " or " + alias;
  }
  std::string text = "\n  known names: " + (names.empty() ? "none" : names);
  for (const fs::path& folder : folders_) {
    std::error_code error;
    text += fmt::format("\n  looked in {}{}", os::to_utf8(folder),
                        fs::is_directory(folder, error) ? "" : " (no such folder)");
  }
  for (const auto& [file, reason] : files_) {
    if (!reason.empty()) text += fmt::format("\n  refused {}: {}", os::to_utf8(file), reason);
  }
  return text + "\n  TG_PLUGIN_PATH adds folders to the search";
}

const Plugin* Registry::loaded(const std::string& name) const {
  auto found = std::ranges::find(plugins_, name, &Plugin::name);
  if (found == plugins_.end()) {
    found = std::ranges::find_if(plugins_, [&](const Plugin& p) { return p.answers_to(name); });
  }
  return found == plugins_.end() ? nullptr : &*found;
}

void Registry::insert(Plugin plugin) {
  const auto twin = std::ranges::find(plugins_, plugin.name, &Plugin::name);
  if (twin == plugins_.end()) {
    plugins_.push_back(std::move(plugin));
  } else if (twin->entry != plugin.entry) {  // A link to a loaded file gives the same entry.
    throw LoadError(fmt::format("the name {} is taken by {}", plugin.name, twin->origin));
  }
}

void Registry::load(const fs::path& file) {
  const auto [tried, is_new] = files_.try_emplace(file);
  if (!is_new) return;
  try {
    insert(load_plugin(file));
  } catch (const LoadError& error) {
    tried->second = error.what();
  }
}

void Registry::load_all() {
  for (const fs::path& folder : folders_) {
    for (const fs::path& file : plugin_files(folder)) load(file);
  }
}

}  // namespace tg::loader
