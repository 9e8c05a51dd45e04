#ifdef _WIN32

#include <array>

#include "os/file.hpp"
#include "support.hpp"
// It needs windows.h before it.
#include <aclapi.h>

namespace tg::os {
namespace {

/// The one that this process runs as.
class User {
 public:
  User() {
    HANDLE opened = nullptr;
    check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened));
    const Handle token = own(opened);
    DWORD size = sizeof token_user_;
    check(GetTokenInformation(opened, TokenUser, &token_user_, size, &size));
  }
  User(const User&) = delete;
  User& operator=(const User&) = delete;

  PSID id() const { return token_user_.head.User.Sid; }

  /// These others can do anything in any case.
  bool trusts(PSID other) const {
    return EqualSid(other, id()) != FALSE || IsWellKnownSid(other, WinLocalSystemSid) != FALSE ||
           IsWellKnownSid(other, WinBuiltinAdministratorsSid) != FALSE;
  }

 private:
  struct {
    TOKEN_USER head;
    std::array<std::byte, SECURITY_MAX_SID_SIZE> room;
  } token_user_{};
};

/// With an access list that names the user alone, and inherits nothing. Returns an error's code.
DWORD create_for(const User& user, const std::wstring& path) {
  alignas(ACL) std::array<std::byte, 256> room{};
  auto* const list = reinterpret_cast<ACL*>(room.data());
  SECURITY_DESCRIPTOR descriptor{};
  check(InitializeAcl(list, static_cast<DWORD>(room.size()), ACL_REVISION));
  check(AddAccessAllowedAceEx(list, ACL_REVISION, OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE,
                              FILE_ALL_ACCESS, user.id()));
  check(InitializeSecurityDescriptor(&descriptor, SECURITY_DESCRIPTOR_REVISION));
  check(SetSecurityDescriptorDacl(&descriptor, TRUE, list, FALSE));
  check(SetSecurityDescriptorControl(&descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED));
  SECURITY_ATTRIBUTES security{sizeof security, &descriptor};
  return CreateDirectoryW(path.c_str(), &security) != FALSE ? ERROR_SUCCESS : GetLastError();
}

bool lets_others_write(ACL& list, const User& user) {
  constexpr ACCESS_MASK writes = FILE_ADD_FILE | FILE_APPEND_DATA | FILE_DELETE_CHILD | WRITE_DAC |
                                 WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  for (DWORD position = 0; position < list.AceCount; ++position) {
    void* found = nullptr;
    check(GetAce(&list, position, &found));
    auto& entry = *static_cast<ACCESS_ALLOWED_ACE*>(found);
    if (entry.Header.AceType == ACCESS_DENIED_ACE_TYPE) continue;
    if (entry.Header.AceType != ACCESS_ALLOWED_ACE_TYPE) return true;
    if ((entry.Mask & writes) != 0 && !user.trusts(&entry.SidStart) &&
        IsWellKnownSid(&entry.SidStart, WinCreatorOwnerSid) == FALSE) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool make_private_folder(const std::string& path) try {
  const User user;
  std::wstring name = widen(path);
  create_for(user, name);
  const DWORD kind =
      GetFileAttributesW(name.c_str()) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
  PSID owner = nullptr;
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  if (kind != FILE_ATTRIBUTE_DIRECTORY ||
      GetNamedSecurityInfoW(name.data(), SE_FILE_OBJECT,
                            OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner, nullptr,
                            &list, nullptr, &descriptor) != ERROR_SUCCESS) {
    return false;
  }
  const std::shared_ptr<void> freed(descriptor, LocalFree);
  // With no list, anyone may do anything.
  return owner != nullptr && user.trusts(owner) && list != nullptr &&
         !lets_others_write(*list, user);
} catch (const SystemError&) {
  return false;
}

const char* const temporary_folder_variable = "TMP";

std::string make_temporary_folder() {
  const std::wstring parent =
      text_from([](wchar_t* out, DWORD size) { return GetTempPathW(size, out); });
  const std::wstring path = parent + unique_name();
  const DWORD error = create_for(User(), path);
  if (error == ERROR_SUCCESS) return narrow(path);
  throw SystemError("cannot make a folder in " + narrow(parent) + ": " +
                    error_text(static_cast<int>(error)));
}

}  // namespace tg::os

#endif
