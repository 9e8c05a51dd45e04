#pragma once

// Files for tg's optional libraries, which see only the public headers. Each failure is an Error
// that names the path and the cause.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tg/export.hpp"

namespace tg::detail {

struct FileContents {
  std::span<const std::byte> bytes;
  /// Keeps the bytes alive.
  std::shared_ptr<void> owner;
};

/// A regular file, mapped if the system allows that.
TG_API FileContents read_whole_file(const std::string& path);
/// Writes the parts one after another. What was there stays until all of them are written.
TG_API void write_whole_file(const std::string& path,
                             const std::vector<std::span<const std::byte>>& parts);
/// Likewise, with the parts that `fill` passes to its argument. If it throws, nothing is left.
using PartWriter = std::function<void(std::span<const std::byte>)>;
TG_API void write_whole_file(const std::string& path,
                             const std::function<void(const PartWriter&)>& fill);

/// The path of a file whose name came from a model. It must lie in the folder once links are
/// followed, or else among the blobs of the Hugging Face cache that the folder is a snapshot in.
TG_API std::string path_inside(const std::string& folder, const std::string& name);
/// The text of a JSON file, fit for a parser: deep nesting is refused, and the Infinity that Python
/// writes becomes null.
TG_API std::string plain_json(std::string text, const std::string& path);

}  // namespace tg::detail
