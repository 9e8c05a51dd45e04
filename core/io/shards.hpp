// Safetensors in several files, with a JSON index whose `weight_map` gives each tensor's file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tg::io {

/// The names of the tensors in each shard, by its path.
using ShardContents = std::map<std::string, std::set<std::string>>;

/// The path itself, or for a folder, the index or the one safetensors file in it.
std::string find_weights(const std::string& path);
bool is_shard_index(const std::string& path);
ShardContents read_shard_index(const std::string& path);

/// Shards that replace those of an index all at once. They take names that no file has, so the old
/// set stays whole until `commit`. Without that call they are removed.
class NewShards {
 public:
  /// `path` is the index or its folder.
  NewShards(const std::string& path, std::size_t count);
  NewShards(const NewShards&) = delete;
  NewShards& operator=(const NewShards&) = delete;
  ~NewShards() { discard(); }

  std::string path(std::size_t shard) const;
  /// Writes the index, and then removes the old shards.
  void commit(const std::map<std::string, std::size_t>& shard_of, std::uint64_t total_bytes);

 private:
  bool claim(std::size_t count, const std::string& tag);
  std::vector<std::filesystem::path> old_shards() const;
  void discard();

  std::filesystem::path index_;
  std::vector<std::filesystem::path> paths_;
};

}  // namespace tg::io
