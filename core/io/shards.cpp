#include "io/shards.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <random>
#include <system_error>

#include "io/file.hpp"
#include "io/flaw.hpp"
#include "io/json.hpp"
#include "loader/dev_string.hpp"
#include "os/path.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::io {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t largest_index = 100'000'000;
constexpr std::string_view weights_suffix = ".safetensors";
constexpr std::string_view index_suffix = ".safetensors.index.json";
constexpr std::string_view usual_stem = "model";

/// "model" of "model.safetensors" and of "model.safetensors.index.json".
std::string stem_of(const fs::path& file) {
  const std::string name = os::to_utf8(file.filename());
  const std::size_t end = name.rfind(weights_suffix);
  return end == std::string::npos ? os::to_utf8(file.stem()) : name.substr(0, end);
}

/// As in "model-00001-of-00002".
bool is_numbered(std::string_view name) {
  const std::size_t at = name.rfind("-of-");
  const auto is_digit = [&](std::size_t i) {
    return i < name.size() && std::isdigit(static_cast<unsigned char>(name[i])) != 0;
  };
  return at != std::string_view::npos && is_digit(at - 1) && is_digit(at + 4);
}

std::string random_tag() { return fmt::format("-{:08x}", std::random_device()()); }

}  // namespace

std::string find_weights(const std::string& path) {
  std::error_code error;
  const fs::path folder = os::to_path(path);
  if (!fs::is_directory(folder, error)) return path;
  std::set<std::string> found, whole_files;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = os::to_utf8(entry->path().filename());
    if (name.starts_with('.')) continue;
    if (name.ends_with(index_suffix)) found.insert(name);
    if (name.ends_with(weights_suffix) && !is_numbered(name)) whole_files.insert(name);
  }
  if (error) fail("cannot read '{}': {}", path, error.message());
  // Beside an index, a file of another name may be one of its shards.
  const bool has_index = !found.empty();
  for (const std::string& name : whole_files) {
    if (!has_index || found.contains(name + ".index.json")) found.insert(name);
  }
  const auto is_usual = [](const std::string& name) {
    return stem_of(os::to_path(name)) == usual_stem;
  };
  if (std::ranges::any_of(found, is_usual)) std::erase_if(found, std::not_fn(is_usual));
  if (found.empty()) {
    fail("cannot read '{}': it is a folder with no *{} and no whole *{} file", path, index_suffix,
         weights_suffix);
  }
  if (found.size() > 1) {
    fail("cannot read '{}': it holds {}; give the path of one", path, fmt::join(found, " and "));
  }
  return os::to_utf8(folder / os::to_path(*found.begin()));
}

bool is_shard_index(const std::string& path) {
  return loader::to_lower(os::to_utf8(os::to_path(path).extension())) == ".json";
}

ShardContents read_shard_index(const std::string& path) {
  return reading(path, "an index of safetensors", [&] {
    const InputFile file(path);
    if (file.size() > largest_index)
      refuse("it has {} bytes, and the limit is {}", file.size(), largest_index);
    if (file.start().starts_with("version ")) refuse("{}", guess_kind(file.start()));
    const nlohmann::json index = parse_json_object(file.text(0, file.size()), "it");
    const auto weight_map = index.find("weight_map");
    if (weight_map == index.end() || !is_object_of_strings(*weight_map) || weight_map->empty()) {
      refuse("it has no weight_map from the names of tensors to those of files");
    }
    ShardContents by_name, contents;
    for (const auto& [name, shard] : weight_map->items()) by_name[shard].insert(name);
    const std::string folder = os::to_utf8(os::to_path(path).parent_path());
    for (auto& [shard, names] : by_name) contents[detail::path_inside(folder, shard)].merge(names);
    return contents;
  });
}

NewShards::NewShards(const std::string& path, std::size_t count) : index_(os::to_path(path)) {
  require_plain_path(path);
  if (path.ends_with(weights_suffix)) {
    fail("cannot write shards to '{}': give a folder, or a name that ends in {}", path,
         index_suffix);
  }
  if (!is_shard_index(path)) index_ /= fmt::format("{}{}", usual_stem, index_suffix);
  std::error_code error;
  if (index_.has_parent_path()) fs::create_directories(index_.parent_path(), error);
  if (error) fail("cannot write '{}': {}", path, error.message());
  // A name is never used again, since a reader may still hold an index that lists it.
  std::string tag = fs::exists(index_, error) ? random_tag() : "";
  while (!claim(count, tag)) tag = random_tag();
}

std::string NewShards::path(std::size_t shard) const { return os::to_utf8(paths_.at(shard)); }

bool NewShards::claim(std::size_t count, const std::string& tag) {
  for (std::size_t shard = 1; shard <= count; ++shard) {
    const std::string name =
        fmt::format("{}{}-{:05}-of-{:05}{}", stem_of(index_), tag, shard, count, weights_suffix);
    const fs::path path = index_.parent_path() / os::to_path(name);
    try {
      if (!os::File::create(os::to_utf8(path))) {
        discard();
        return false;
      }
    } catch (const os::SystemError& error) {
      discard();
      fail("cannot write '{}': {}", os::to_utf8(path), error.what());
    }
    paths_.push_back(path);
  }
  // Weights that were private stay so.
  if (const auto old = old_shards(); !old.empty()) {
    std::error_code error;
    const fs::perms permissions =
        fs::status(old.front(), error).permissions() | fs::perms::owner_write;
    for (const fs::path& path : paths_) {
      if (!error) fs::permissions(path, permissions, error);
    }
  }
  return true;
}

/// Only those that are named after the index: another file may belong to another set too.
std::vector<fs::path> NewShards::old_shards() const try {
  std::vector<fs::path> shards;
  for (const auto& [path, names] : read_shard_index(os::to_utf8(index_))) {
    const fs::path shard = os::to_path(path);
    const std::string name = os::to_utf8(shard.filename());
    if (shard == index_.parent_path() / shard.filename() &&
        name.starts_with(stem_of(index_) + "-") && name.ends_with(weights_suffix) &&
        is_numbered(name) && std::ranges::count(paths_, shard) == 0) {
      shards.push_back(shard);
    }
  }
  return shards;
} catch (const Error&) {
  return {};
}

void NewShards::commit(const std::map<std::string, std::size_t>& shard_of,
                       std::uint64_t total_bytes) {
  nlohmann::json index{{"metadata", {{"total_size", total_bytes}}}};
  for (const auto& [name, shard] : shard_of)
    index["weight_map"][name] = os::to_utf8(paths_.at(shard).filename());
  std::string text;
  try {
    text = index.dump(2) + "\n";
  } catch (const nlohmann::json::type_error&) {
    fail("cannot write '{}': its name must be UTF-8", os::to_utf8(index_));
  }
  if (text.size() > largest_index) {
    fail("cannot write '{}': it takes {} bytes, and the limit is {}", os::to_utf8(index_),
         text.size(), largest_index);
  }
  std::vector<fs::path> old = old_shards();
  AtomicFile file(os::to_utf8(index_));
  file.write(std::as_bytes(std::span(text)));
  file.commit();
  paths_ = std::move(old);
  discard();
}

void NewShards::discard() {
  std::error_code ignored;
  for (const fs::path& path : paths_) fs::remove(path, ignored);
  paths_.clear();
}

}  // namespace tg::io
