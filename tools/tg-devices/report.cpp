#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "loader/registry.hpp"
#include "os/environment.hpp"
#include "os/path.hpp"
#include "tg/runtime.hpp"

namespace tg::devices {
namespace {

namespace fs = std::filesystem;

/// In the order that the core loads them for this name, and each file once.
std::vector<fs::path> files_for(const std::string& name) {
  std::vector<fs::path> files;
  for (const std::string& folder : plugin_folders()) {
    std::ranges::copy(loader::plugin_files(os::to_path(folder)), std::back_inserter(files));
  }
  const std::string stem = "tg_" + loader::to_lower(name);
  std::ranges::stable_partition(files, [&](const fs::path& file) { return file.stem() == stem; });
  std::vector<fs::path> distinct;
  for (const fs::path& file : files) {
    std::error_code error;
    const auto is_same = [&](const fs::path& other) { return fs::equivalent(file, other, error); };
    if (std::ranges::none_of(distinct, is_same)) distinct.push_back(file);
  }
  return distinct;
}

bool answers_to(const Json& plugin, const std::string& name) {
  return plugin.contains("name") &&
         (plugin["name"] == name || std::ranges::count(plugin["aliases"], Json(name)) > 0);
}

/// With a `dev`: the plugin that has its name, or else the files that could not be loaded.
Json list_plugins(const Prober& prober, const std::string& dev) {
  const std::string name = dev.empty() ? "" : loader::parse_dev(dev).name;
  Json plugins = Json::array();
  std::map<std::string, std::string> owners;
  for (const fs::path& path : files_for(name)) {
    const std::string file = os::to_utf8(path);
    Json plugin{{"path", file}, {"devices", Json::array()}};
    plugin.update(prober.list(file, dev));
    if (!dev.empty() && answers_to(plugin, name)) return Json::array({plugin});
    if (plugin.contains("name")) {
      if (!dev.empty()) continue;
      if (const auto [owner, is_new] = owners.emplace(plugin["name"], file); !is_new) {
        plugin["error"] = fmt::format("the name {} is taken by {}", owner->first, owner->second);
        plugin["devices"].clear();
      }
    }
    plugins.push_back(plugin);
  }
  return plugins;
}

bool environment_names_device() { return os::variable("TG_DEV") || os::variable("DEV"); }

/// Unless the environment decides, the ranks do here: the core would start every driver in one
/// process, and one that crashes would leave no answer.
void mark_default(const Prober& prober, Json& report) {
  if (environment_names_device()) {
    const Json found = prober.find_default();
    if (found.contains("dev")) report["default"] = found["dev"];
    if (found.contains("error")) report["default_error"] = found["error"];
  } else {
    std::uint32_t best = TG_RANK_INTERPRETER;
    for (const Json& plugin : report["plugins"]) {
      for (const Json& device : plugin["devices"]) {
        if (device["opens"] == false || device["rank"] <= best) continue;
        best = device["rank"];
        report["default"] = device["dev"];
      }
    }
  }
  if (report["default"].is_null()) return;
  const loader::DevString chosen = loader::parse_dev(report["default"].get<std::string>());
  for (Json& plugin : report["plugins"]) {
    if (answers_to(plugin, chosen.name) && chosen.index < plugin["devices"].size()) {
      plugin["devices"][chosen.index]["default"] = true;
      return;
    }
  }
}

/// A plugin's text on one line, where it cannot move the terminal's cursor.
std::string plain(const Json& value) {
  if (value.is_array()) {
    std::string text;
    for (const Json& item : value) text += (text.empty() ? "" : " ") + plain(item);
    return text;
  }
  std::string text = value.is_string() ? value.get<std::string>() : to_text(value);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

/// What is zero, false or empty is left out.
std::string format_target(const Json& target) {
  constexpr std::size_t width = 86, longest_value = 70;
  std::string text, line;
  for (const auto& [key, value] : target.items()) {
    std::string shown = plain(value);
    if (value == false || shown.find_first_not_of("0 ") == std::string::npos) continue;
    if (shown.size() > longest_value) shown = shown.substr(0, longest_value - 3) + "...";
    const std::string field = value == true ? key : key + " " + shown;
    if (!line.empty()) line += "; ";
    if (!line.empty() && line.size() + field.size() > width) {
      line.pop_back();
      text += std::exchange(line, "") + "\n            ";
    }
    line += field;
  }
  return text + line;
}

std::string format_device(const Json& device) {
  const double gibibytes = device["memory_bytes"].get<double>() / (1 << 30);
  return fmt::format(
      "  DEV={}{}: {}\n    kernel: {}\n    memory: {}, {}\n    target: {}\n", plain(device["dev"]),
      device["default"] == true ? " (default)" : "", plain(device["description"]),
      device["works"] == true ? "works" : "FAILED: " + plain(device["error"]),
      gibibytes > 0 ? fmt::format("{:.1f} GiB", gibibytes) : "unknown",
      device["emulated"] == true ? "emulated" : "not emulated", format_target(device["target"]));
}

std::string format_plugin(const Json& plugin) {
  if (!plugin.contains("name")) {
    return fmt::format("{}: not loaded: {}\n", plain(plugin["path"]), plain(plugin["error"]));
  }
  const std::string aliases = plain(plugin["aliases"]);
  std::string text =
      fmt::format("{}{} {}, ABI {}, {}\n", plain(plugin["name"]),
                  aliases.empty() ? "" : " (or " + aliases + ")", plain(plugin["version"]),
                  plain(plugin["abi"]), plain(plugin["path"]));
  if (plugin.contains("error")) text += "  no device: " + plain(plugin["error"]) + "\n";
  for (const Json& device : plugin["devices"]) text += format_device(device);
  return text;
}

}  // namespace

Json make_report(const Prober& prober, const std::string& dev) {
  Json plugins = list_plugins(prober, dev);
  bool works = false, found = false;
  for (Json& plugin : plugins) {
    found = found || plugin.contains("name");
    for (Json& device : plugin["devices"]) {
      device.update({{"default", false}, {"opens", false}});
      device.update(prober.run_kernel(plugin["path"], device["dev"]));
      device["works"] = !device.contains("error");
      works = works || !device.contains("error");
    }
  }
  Json report{
      {"works", works}, {"default", nullptr}, {"folders", plugin_folders()}, {"plugins", plugins}};
  if (dev.empty()) mark_default(prober, report);
  if (!found) {
    report["error"] =
        dev.empty() ? "found no plugin" : "no plugin is named " + loader::parse_dev(dev).name;
  } else if (!works) {
    report["error"] = dev.empty() ? "no device works" : dev + " does not work";
  }
  return report;
}

std::string format_report(const Json& report) {
  std::string text;
  for (const Json& plugin : report["plugins"]) text += format_plugin(plugin) + "\n";
  for (const Json& folder : report["folders"]) text += "looked in " + plain(folder) + "\n";
  text += "TG_PLUGIN_PATH adds folders to the search\n";
  if (!report["default"].is_null()) text += "default: " + plain(report["default"]) + "\n";
  if (report.contains("default_error"))
    text += "no default: " + plain(report["default_error"]) + "\n";
  if (report.contains("error")) text += plain(report["error"]) + "\n";
  return text;
}

}  // namespace tg::devices
