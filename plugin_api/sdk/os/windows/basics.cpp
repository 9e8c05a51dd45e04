// Handles, text and the environment.
#ifdef _WIN32

#include <algorithm>
#include <array>
#include <random>

#include "os/environment.hpp"
#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {

Handle::~Handle() {
  if (*this) CloseHandle(native(*this));
}

std::wstring widen(std::string_view text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size, nullptr, 0) == 0)
    std::ranges::replace(wide, L'\xFFFD', L'?');
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                   bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring unique_name() {
  std::random_device random;
  return L"tg-" + std::to_wstring(std::uint64_t{random()} << 32 | random());
}

std::string error_text(int code) {
  std::array<wchar_t, 512> words{};
  const DWORD length = FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, words.data(), static_cast<DWORD>(words.size()), nullptr);
  std::string text = narrow({words.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  if (const std::size_t insert = text.find("%1"); insert != std::string::npos)
    text.replace(insert, 2, "it");
  return text.empty() ? "Windows error " + std::to_string(code) : text;
}

std::filesystem::path to_path(std::string_view text) { return widen(text); }
std::string to_utf8(const std::filesystem::path& path) { return narrow(path.native()); }

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  const std::wstring whole = text_from(
      [&](wchar_t* out, DWORD size) { return GetFullPathNameW(path.c_str(), size, out, nullptr); });
  return whole.empty() ? path : std::filesystem::path(whole);
}

std::optional<std::string> variable(const char* name) {
  const std::wstring wide_name = widen(name);
  const std::wstring value = text_from([&](wchar_t* out, DWORD size) {
    return GetEnvironmentVariableW(wide_name.c_str(), out, size);
  });
  if (value.empty()) return std::nullopt;
  return narrow(value);
}

bool is_stderr_a_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != FALSE;
}

}  // namespace tg::os

#endif
