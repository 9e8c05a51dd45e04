// What runs a plugin's code, each time in a child process.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace tg::devices {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Each answer has all that the child found out, and "error" if it then failed, crashed or hung.
class Prober {
 public:
  explicit Prober(double seconds) : seconds_(seconds) {}

  /// The plugin's facts and "devices". With a `dev` that is another plugin's, it starts no driver.
  Json list(const std::string& file, const std::string& dev) const;
  /// Runs a small kernel. "opens" tells whether the device did.
  Json run_kernel(const std::string& file, const std::string& dev) const;
  /// The "dev" that the core takes from the environment.
  Json find_default() const;

 private:
  Json ask(const std::string& question, const std::string& file, const std::string& dev) const;

  double seconds_;
};

/// The first argument of a child.
constexpr std::string_view child_flag = "--answer";
/// The child's whole work, given the arguments that follow that flag.
[[noreturn]] void answer(const std::string& question, const std::string& file,
                         const std::string& dev, const std::string& answer_file);

}  // namespace tg::devices
