#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tg/tensor.hpp"

namespace tg {

/// Writes the tensors as a safetensors file, which replaces any other only once it is complete.
TG_API void save_safetensors(const std::map<std::string, Tensor>& tensors, const std::string& path,
                             const std::map<std::string, std::string>& metadata = {});

/// Writes several files and Hugging Face's index of them, which replace an older set all at once.
/// `path` is a folder, or the index's own name. A tensor above the limit gets a shard to itself.
TG_API void save_sharded_safetensors(const std::map<std::string, Tensor>& tensors,
                                     const std::string& path, std::int64_t max_shard_bytes,
                                     const std::map<std::string, std::string>& metadata = {});

enum class Loading {
  /// Where the device can, tensors read the file's own pages, and a write goes to a copy. The file
  /// may be removed or saved over by tg, but nothing may write into it or shorten it.
  Map,
  /// What happens to the file later does not matter.
  Copy,
};

/// The tensors of a file, an index or a folder with either, on `device` or the default one.
TG_API std::map<std::string, Tensor> load_safetensors(const std::string& path,
                                                      std::optional<Device> device = {},
                                                      Loading loading = Loading::Map);

/// The `__metadata__` of the file, or of all the shards. No tensor is read.
TG_API std::map<std::string, std::string> load_safetensors_metadata(const std::string& path);

/// Loads the tensors of a file, an index or a folder one at a time. Each has a mapping of its own,
/// so one that is converted and dropped leaves no pages behind.
class TG_API SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::string& path);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  Tensor load(const std::string& name, std::optional<Device> device = {},
              Loading loading = Loading::Map) const;

 private:
  struct Entries;
  std::shared_ptr<const Entries> entries_;
};

}  // namespace tg
