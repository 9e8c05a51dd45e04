#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tg/safetensors.hpp"

namespace tg {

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
