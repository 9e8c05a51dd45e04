// On Windows, std::filesystem does not take a std::string for UTF-8. Text that may be more than
// ASCII has to pass through these.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tg::os {

/// On Windows, bytes that are not UTF-8 give a name that no file can have.
std::filesystem::path to_path(std::string_view text);
std::string to_utf8(const std::filesystem::path& path);

/// Unlike MinGW's std::filesystem::absolute, it keeps a path on the network whole. It gives the
/// same path back if there is no working directory.
std::filesystem::path absolute_path(const std::filesystem::path& path);
/// Absolute, with the links of as much of it as exists resolved. Throws a filesystem_error.
std::filesystem::path real_path(const std::filesystem::path& path);

#ifdef _WIN32
constexpr bool is_windows = true;
#else
constexpr bool is_windows = false;
#endif

constexpr const char* folder_separators = is_windows ? "/\\" : "/";
/// Between the entries of a variable such as PATH.
constexpr char list_separator = is_windows ? ';' : ':';
constexpr const char* null_device = is_windows ? "NUL" : "/dev/null";

}  // namespace tg::os
