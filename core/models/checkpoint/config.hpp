// A model's JSON files. Each failure names the file and the key.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tg/models/hub.hpp"

namespace tg::models {

/// An object in a file. A key whose value is null counts as missing.
class Config {
 public:
  /// An empty one.
  Config();
  Config(const Repository& repository, const std::string& file);
  /// An empty one if there is no such file.
  static Config if_present(const Repository& repository, const std::string& file);
  Config(nlohmann::json value, std::string origin);

  bool has(const std::string& key) const;
  bool is_object(const std::string& key) const;
  /// T is bool, std::int64_t, double, std::string, or a vector of one of the last three. One value
  /// passes for a vector of one.
  template <typename T>
  T get(const std::string& key) const;
  template <typename T>
  T get(const std::string& key, T fallback) const {
    return has(key) ? get<T>(key) : std::move(fallback);
  }
  std::string text(const std::string& key, const std::string& fallback = "") const {
    return get(key, fallback);
  }
  /// A number of layers, heads or the like: from 1 to 2^24.
  std::int64_t count(const std::string& key, std::optional<std::int64_t> fallback = {}) const;
  /// The object under a key, or an empty one.
  Config operator[](const std::string& key) const;
  /// The objects in a list.
  std::vector<Config> list(const std::string& key) const;
  /// From `id2label`, with LABEL_n where that has none.
  std::vector<std::string> labels(std::int64_t count) const;

  /// Throws, saying that the key has a value which is not supported.
  [[noreturn]] void refuse(const std::string& key) const;
  const nlohmann::json& json() const { return *value_; }
  const std::string& origin() const { return origin_; }

 private:
  Config(std::shared_ptr<const nlohmann::json> value, std::string origin)
      : value_(std::move(value)), origin_(std::move(origin)) {}

  std::shared_ptr<const nlohmann::json> value_;
  std::string origin_;
};

/// With no byte-order mark, and with "\n" for each "\r\n".
std::string read_text(const std::string& path);

}  // namespace tg::models
