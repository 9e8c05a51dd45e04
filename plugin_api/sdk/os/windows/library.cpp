#ifdef _WIN32

#include "os/library.hpp"

#include <algorithm>
#include <span>

#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {

void* load_library(const std::string& file) {
  const std::filesystem::path path = to_path(file).make_preferred();
  const DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                       (path.has_root_directory() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  const NoErrorDialogs quiet;
  if (HMODULE library = LoadLibraryExW(path.c_str(), nullptr, places)) return library;
  const std::string cause = error_text(static_cast<int>(GetLastError()));
  throw SystemError(file + ": " + cause);
}

void* loaded_library(const std::string& file) {
  HMODULE library = nullptr;
  GetModuleHandleExW(0, to_path(file).make_preferred().c_str(), &library);
  return library;
}

void unload_library(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

NoErrorDialogs::NoErrorDialogs() { SetThreadErrorMode(SEM_FAILCRITICALERRORS, &before_); }
NoErrorDialogs::~NoErrorDialogs() { SetThreadErrorMode(before_, nullptr); }

/// The time of the link, which /Brepro turns into a hash, and the GUID that --build-id or /DEBUG
/// leaves.
std::vector<unsigned char> own_build_id() {
  HMODULE module = nullptr;
  check(GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&own_build_id), &module));
  const auto* image = reinterpret_cast<const unsigned char*>(module);
  const auto& headers = *reinterpret_cast<const IMAGE_NT_HEADERS*>(
      image + reinterpret_cast<const IMAGE_DOS_HEADER*>(image)->e_lfanew);
  const auto* time = reinterpret_cast<const unsigned char*>(&headers.FileHeader.TimeDateStamp);
  std::vector<unsigned char> id(time, time + sizeof(DWORD));
  const auto& [start, bytes] = headers.OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
  for (const IMAGE_DEBUG_DIRECTORY& entry :
       std::span(reinterpret_cast<const IMAGE_DEBUG_DIRECTORY*>(image + start),
                 bytes / sizeof(IMAGE_DEBUG_DIRECTORY))) {
    if (entry.Type != IMAGE_DEBUG_TYPE_CODEVIEW || entry.AddressOfRawData == 0) continue;
    // "RSDS", the GUID, and a count of incremental links.
    std::copy_n(image + entry.AddressOfRawData + 4, 20, std::back_inserter(id));
  }
  return id;
}

}  // namespace tg::os

#endif
