// On Windows, std::filesystem's own conversions may use the ANSI code page.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tg::os {

/// On Windows, bytes that are not UTF-8 give a name that no file can have.
std::filesystem::path to_path(std::string_view text);
std::string to_utf8(const std::filesystem::path& path);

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
