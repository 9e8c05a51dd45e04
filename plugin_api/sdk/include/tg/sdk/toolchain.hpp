// Running a compiler that is a program of its own, and loading what it built for the host. Paths
// and arguments are UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tg::sdk {

/// The absolute path of a program, which is looked for in PATH unless its name has a slash.
/// Empty if there is none. Relative entries of PATH are passed over. On Windows it is a .exe file.
std::string find_program(const std::string& name);

/// A new, private folder under TMPDIR (TMP on Windows), which goes with its files at the end of the
/// scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;
  /// Empty if there is no such file.
  std::string read(const std::string& name) const;

 private:
  std::string path_;
};

struct ProgramResult {
  /// Empty after exit status 0. Else words for people, such as "crashed (Segmentation fault)".
  std::string failure;
  /// The first 64 KiB of stdout and stderr together.
  std::string output;
};

/// Runs command[0] with the other words as they are, through no shell, in `folder` unless that is
/// empty. Past the time limit, it is killed with all that it started.
ProgramResult run_program(const std::vector<std::string>& command, double seconds,
                          const std::string& folder = "");

/// Runs a compiler in a scratch folder that holds `source` as the file `input`, and returns the
/// file `output`. Throws with the compiler's messages if it fails, or takes over ten minutes.
std::string run_compiler(const std::vector<std::string>& command, const std::string& input,
                         std::string_view source, const std::string& output);

/// A shared object, loaded from its bytes.
class SharedObject {
 public:
  explicit SharedObject(std::string_view bytes);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  /// Throws if there is none of this name.
  template <typename Pointer>
  Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(address(name));
  }

 private:
  void* address(const char* name) const;

  /// Windows removes no file that is loaded.
  std::optional<ScratchFolder> folder_;
  void* handle_ = nullptr;
};

}  // namespace tg::sdk
