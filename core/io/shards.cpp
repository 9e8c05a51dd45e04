#include "io/shards.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <functional>
#include <random>
#include <system_error>

#include "io/file.hpp"
#include "io/flaw.hpp"
#include "io/json.hpp"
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
  const std::string name = file.filename();
  const std::size_t end = name.rfind(weights_suffix);
  return end == std::string::npos ? file.stem().string() : name.substr(0, end);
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
  if (!fs::is_directory(path, error)) return path;
  std::set<std::string> found, whole_files;
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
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
  const auto is_usual = [](const std::string& name) { return stem_of(name) == usual_stem; };
  if (std::ranges::any_of(found, is_usual)) std::erase_if(found, std::not_fn(is_usual));
  if (found.empty()) {
    fail("cannot read '{}': it is a folder with no *{} and no whole *{} file", path, index_suffix,
         weights_suffix);
  }
  if (found.size() > 1) {
    fail("cannot read '{}': it holds {}; give the path of one", path, fmt::join(found, " and "));
  }
  return fs::path(path) / *found.begin();
}

bool is_shard_index(const std::string& path) {
  return strcasecmp(fs::path(path).extension().c_str(), ".json") == 0;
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
    const std::string folder = fs::path(path).parent_path().string();
    for (auto& [shard, names] : by_name) contents[detail::path_inside(folder, shard)].merge(names);
    return contents;
  });
}

NewShards::NewShards(const std::string& path, std::size_t count) : index_(path) {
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

bool NewShards::claim(std::size_t count, const std::string& tag) {
  for (std::size_t shard = 1; shard <= count; ++shard) {
    const fs::path path =
        index_.parent_path() /
        fmt::format("{}{}-{:05}-of-{:05}{}", stem_of(index_), tag, shard, count, weights_suffix);
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) {
      const std::error_code error(errno, std::generic_category());
      discard();
      if (error == std::errc::file_exists) return false;
      fail("cannot write '{}': {}", path.string(), error.message());
    }
    close(descriptor);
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
  for (const auto& [path, names] : read_shard_index(index_)) {
    const fs::path shard = path;
    const std::string name = shard.filename();
    if (shard == index_.parent_path() / name && name.starts_with(stem_of(index_) + "-") &&
        name.ends_with(weights_suffix) && is_numbered(name) &&
        std::ranges::count(paths_, shard) == 0) {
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
    index["weight_map"][name] = path(shard).filename().string();
  std::string text;
  try {
    text = index.dump(2) + "\n";
  } catch (const nlohmann::json::type_error&) {
    fail("cannot write '{}': its name must be UTF-8", index_.string());
  }
  if (text.size() > largest_index) {
    fail("cannot write '{}': it takes {} bytes, and the limit is {}", index_.string(), text.size(),
         largest_index);
  }
  std::vector<fs::path> old = old_shards();
  AtomicFile file(index_);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
  paths_ = std::move(old);
  discard();
}

void NewShards::discard() {
  for (const fs::path& path : paths_) unlink(path.c_str());
  paths_.clear();
}

}  // namespace tg::io
