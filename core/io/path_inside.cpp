#include <algorithm>
#include <filesystem>

#include "graph/check.hpp"
#include "os/path.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::detail {
namespace {

namespace fs = std::filesystem;

/// Whether it leads downwards on every system, so that a model reads alike on all.
bool is_downward_name(const std::string& name) {
  const bool has_drive = name.size() > 1 && name[1] == ':';
  return !name.empty() && name[0] != '/' && !has_drive &&
         name.find_first_of(std::string_view("\\\0", 2)) == std::string::npos &&
         ("/" + name + "/").find("/../") == std::string::npos;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

/// The files of CACHE/models--NAME/snapshots/REVISION are links into that model's `blobs`, whose
/// files may be links into the cache's own. A `blobs` that is itself a link matches no real path.
bool is_cached_blob(const fs::path& file, const fs::path& folder) {
  for (fs::path above = folder.parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    const fs::path model = above.parent_path();
    if (above.filename() == "snapshots" &&
        os::to_utf8(model.filename()).find("--") != std::string::npos)
      return lies_in(file, model / "blobs") || lies_in(file, model.parent_path() / "blobs");
  }
  return false;
}

}  // namespace

std::string path_inside(const std::string& folder, const std::string& name) try {
  if (is_downward_name(name)) {
    const fs::path home = os::real_path(os::to_path(folder.empty() ? "." : folder));
    const fs::path below = os::to_path(name).make_preferred();
    const fs::path file = os::real_path(home / below);
    if (lies_in(file, home) || is_cached_blob(file, home))
      return os::to_utf8(os::to_path(folder) / below.lexically_normal());
  }
  fail("'{:.200}' is not a file inside the model's folder", name.c_str());
} catch (const fs::filesystem_error& error) {
  fail("cannot read '{:.200}' in '{}': {}", name, folder, error.code().message());
}

}  // namespace tg::detail
