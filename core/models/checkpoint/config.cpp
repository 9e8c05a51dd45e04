#include "checkpoint/config.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hub/fail.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::models {
namespace {

using nlohmann::json;

constexpr std::size_t longest_text_file = 256 << 20;
constexpr std::int64_t largest_count = 1 << 24;

bool is_int64(const json& value) {
  return value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                    : value.is_number_integer();
}

json read_json(const std::string& path) {
  const std::string text = detail::plain_json(read_text(path), path);
  try {
    json value = json::parse(text);
    if (!value.is_object()) fail("cannot read '{}': it is not a JSON object", path);
    return value;
  } catch (const json::exception& error) {
    fail("cannot read '{}' as JSON: {:.200}", path, error.what());
  }
}

}  // namespace

std::string read_text(const std::string& path) {
  const detail::FileContents file = detail::read_whole_file(path);
  if (file.bytes.size() > longest_text_file)
    fail("cannot read '{}': it has more than {} bytes", path, longest_text_file);
  std::string_view rest(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  if (rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF"))
    fail("cannot read '{}': it is UTF-16, not UTF-8", path);
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::string text;
  for (std::size_t end = 0; (end = rest.find("\r\n")) != std::string_view::npos;
       rest.remove_prefix(end + 1))
    text += rest.substr(0, end);
  return text.append(rest);
}

Config::Config() : Config(json::object(), "") {}

Config::Config(const Repository& repository, const std::string& file)
    : Config(read_json(repository.get(file)), fmt::format("{} of '{}'", file, repository.name())) {}

Config Config::if_present(const Repository& repository, const std::string& file) {
  return repository.find(file) ? Config(repository, file) : Config();
}

Config::Config(nlohmann::json value, std::string origin)
    : value_(std::make_shared<const nlohmann::json>(std::move(value))),
      origin_(std::move(origin)) {}

bool Config::has(const std::string& key) const {
  return value_->contains(key) && !value_->at(key).is_null();
}

bool Config::is_object(const std::string& key) const {
  return has(key) && value_->at(key).is_object();
}

template <typename T>
T Config::get(const std::string& key) const try {
  if (!has(key)) fail("{} lacks '{}'", origin_, key);
  const nlohmann::json& value = value_->at(key);
  if constexpr (std::is_same_v<T, std::int64_t>) {
    if (!is_int64(value)) refuse(key);
  } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
    if (!value.is_array()) return {get<typename T::value_type>(key)};
    if (std::is_integral_v<typename T::value_type> &&
        !std::all_of(value.begin(), value.end(), is_int64))
      refuse(key);
  }
  return value.get<T>();
} catch (const json::exception&) {
  refuse(key);
}

template bool Config::get(const std::string&) const;
template std::int64_t Config::get(const std::string&) const;
template double Config::get(const std::string&) const;
template std::string Config::get(const std::string&) const;
template std::vector<std::int64_t> Config::get(const std::string&) const;
template std::vector<double> Config::get(const std::string&) const;
template std::vector<std::string> Config::get(const std::string&) const;

std::int64_t Config::count(const std::string& key, std::optional<std::int64_t> fallback) const {
  if (fallback && !has(key)) return *fallback;
  const auto value = get<std::int64_t>(key);
  if (value < 1 || value > largest_count) refuse(key);
  return value;
}

Config Config::operator[](const std::string& key) const {
  if (!has(key)) return {nlohmann::json::object(), origin_};
  if (!value_->at(key).is_object()) refuse(key);
  return {std::shared_ptr<const nlohmann::json>(value_, &value_->at(key)), origin_};
}

std::vector<Config> Config::list(const std::string& key) const {
  std::vector<Config> items;
  if (!has(key)) return items;
  for (const nlohmann::json& item : value_->at(key)) {
    if (!item.is_object()) refuse(key);
    items.push_back({std::shared_ptr<const nlohmann::json>(value_, &item), origin_});
  }
  return items;
}

std::vector<std::string> Config::labels(std::int64_t count) const {
  const Config names = (*this)["id2label"];
  std::vector<std::string> all;
  for (std::int64_t id = 0; id < count; ++id)
    all.push_back(names.text(std::to_string(id), fmt::format("LABEL_{}", id)));
  return all;
}

void Config::refuse(const std::string& key) const {
  const std::string value = has(key) ? value_->at(key).dump(-1, ' ', true) : "null";
  fail("{} has \"{}\": {:.80}, which tg does not support", origin_, key, value);
}

}  // namespace tg::models
