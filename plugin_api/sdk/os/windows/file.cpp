#ifdef _WIN32

#include "os/file.hpp"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {
namespace {

constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr std::size_t largest_transfer = 1 << 30;

DWORD transfer_size(std::size_t bytes) {
  return static_cast<DWORD>(std::min(bytes, largest_transfer));
}

/// Folders open too, so that they can be told from a file that is forbidden.
HANDLE open_existing(const std::wstring& path, DWORD access) {
  return CreateFileW(path.c_str(), access, share_all, nullptr, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

void require_regular(const Handle& file) {
  if (GetFileType(native(file)) != FILE_TYPE_DISK) throw SystemError("it is not a regular file");
  BY_HANDLE_FILE_INFORMATION info{};
  check(GetFileInformationByHandle(native(file), &info));
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) throw SystemError("it is a folder");
}

/// A security descriptor with the file's access list. Empty if there is none to be had.
std::vector<std::byte> permissions_of(const std::wstring& path) {
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> bytes(size);
  if (GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, bytes.data(), size, &size) == FALSE)
    bytes.clear();
  return bytes;
}

/// Replaces even a file that is open, in one step. It needs Windows 10 and NTFS.
bool rename_as_posix_does(const std::wstring& from, const std::wstring& to) {
  // FILE_RENAME_INFO and FileRenameInfoEx, which MinGW's headers have only in their older form.
  struct Rename {
    DWORD flags;
    HANDLE folder;
    DWORD name_bytes;
    wchar_t name[1];
  };
  constexpr auto extended_rename = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD replace_if_exists = 1, posix_semantics = 2;
  const std::wstring name = absolute_path(to);
  const auto name_bytes = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  const Rename head{replace_if_exists | posix_semantics, nullptr, name_bytes};
  std::vector<std::byte> request(sizeof head + name_bytes);
  std::memcpy(request.data(), &head, offsetof(Rename, name));
  std::memcpy(&request[offsetof(Rename, name)], name.data(), name_bytes);
  const Handle file = own(open_existing(from, DELETE));
  return file && SetFileInformationByHandle(native(file), extended_rename, request.data(),
                                            static_cast<DWORD>(request.size())) != FALSE;
}

BOOL move_file(const std::wstring& from, const std::wstring& to) {
  return MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
}

}  // namespace

File File::open(const std::string& path) {
  Handle file = own_or_fail(open_existing(widen(path), GENERIC_READ));
  require_regular(file);
  return File(std::move(file));
}

std::optional<File> File::create(const std::string& path, const std::string& model) {
  std::vector<std::byte> permissions;
  if (!model.empty()) permissions = permissions_of(widen(model));
  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data()};
  const std::wstring name = widen(path);
  HANDLE file = CreateFileW(name.c_str(), GENERIC_WRITE, share_all, &security, CREATE_NEW,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS) return std::nullopt;
  return File(own_or_fail(file));
}

std::uint64_t File::size() const {
  LARGE_INTEGER bytes{};
  check(GetFileSizeEx(native(handle_), &bytes));
  return bytes.QuadPart;
}

std::size_t File::read(std::uint64_t offset, std::span<std::byte> out) const {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  check(ReadFile(native(handle_), out.data(), transfer_size(out.size()), &count, &place) != FALSE ||
        GetLastError() == ERROR_HANDLE_EOF);
  return count;
}

std::shared_ptr<void> File::map(std::uint64_t offset, std::size_t size) const {
  // A size of 0 would mean all the rest.
  if (size == 0) return nullptr;
  const Handle mapping =
      own(CreateFileMappingW(native(handle_), nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (!mapping) return nullptr;
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  const std::size_t lead = offset % system.dwAllocationGranularity;
  const std::uint64_t start = offset - lead;
  void* const address =
      MapViewOfFile(native(mapping), FILE_MAP_READ, static_cast<DWORD>(start >> 32),
                    static_cast<DWORD>(start), lead + size);
  if (address == nullptr) return nullptr;
  return {static_cast<std::byte*>(address) + lead,
          [address](void* /*start*/) { UnmapViewOfFile(address); }};
}

int File::new_descriptor() const {
  // A duplicate would share the file's position, which `read` moves.
  HANDLE again = ReOpenFile(native(handle_), GENERIC_READ, share_all, 0);
  if (again == INVALID_HANDLE_VALUE) return -1;
  const int number = _open_osfhandle(reinterpret_cast<std::intptr_t>(again), _O_RDONLY | _O_BINARY);
  if (number < 0) CloseHandle(again);
  return number;
}

void File::write(std::span<const std::byte> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count))
    check(WriteFile(native(handle_), bytes.data(), transfer_size(bytes.size()), &count, nullptr));
}

void File::sync() const { check(FlushFileBuffers(native(handle_))); }

/// MinGW's std::filesystem knows nothing of links.
std::filesystem::path real_path(const std::filesystem::path& path) {
  const std::filesystem::path whole = absolute_path(path);
  const Handle file = own(open_existing(whole, FILE_READ_ATTRIBUTES));
  const std::wstring real = text_from([&](wchar_t* out, DWORD size) -> DWORD {
    return file ? GetFinalPathNameByHandleW(native(file), out, size, FILE_NAME_NORMALIZED) : 0;
  });
  if (!real.empty()) return real;
  return whole.has_relative_path() ? real_path(whole.parent_path()) / whole.filename() : whole;
}

std::string destination_of(const std::string& path) {
  const std::wstring name = widen(path);
  HANDLE opened = open_existing(name, FILE_READ_ATTRIBUTES);
  if (opened == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_NOT_FOUND) return path;
  const Handle old = own_or_fail(opened);
  require_regular(old);
  own_or_fail(open_existing(name, GENERIC_WRITE));
  return to_utf8(real_path(name));
}

void replace_file(const std::string& from, const std::string& to) {
  const std::wstring source = widen(from), destination = widen(to);
  if (rename_as_posix_does(source, destination) || move_file(source, destination) != FALSE) return;
  // A file that is open or mapped may yet be renamed, and then goes with its last user.
  const DWORD refusal = GetLastError();
  const std::wstring aside = source + L"." + unique_name() + L".old";
  if (move_file(destination, aside) == FALSE) fail_with(refusal);
  if (move_file(source, destination) == FALSE) {
    move_file(aside, destination);
    fail_with(refusal);
  }
  own(CreateFileW(aside.c_str(), DELETE, share_all, nullptr, OPEN_EXISTING,
                  FILE_FLAG_DELETE_ON_CLOSE, nullptr));
}

}  // namespace tg::os

#endif
