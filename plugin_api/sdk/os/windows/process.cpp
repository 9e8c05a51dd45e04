#ifdef _WIN32

#include "os/process.hpp"

#include <array>
#include <cstdio>
#include <memory>
#include <sstream>

#include "os/environment.hpp"
#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {
namespace {

constexpr DWORD pipe_bytes = 64 << 10;

/// As the C library splits it again: backslashes are doubled only before a quote.
std::wstring command_line(const std::vector<std::string>& command) {
  std::string line;
  for (const std::string& word : command) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && word.find_first_of(" \t\n\v\"*?") == std::string::npos) {
      line += word;
      continue;
    }
    line += '"';
    std::size_t backslashes = 0;
    for (const char c : word) {
      if (c == '"') line.append(backslashes + 1, '\\');
      backslashes = c == '\\' ? backslashes + 1 : 0;
      line += c;
    }
    line.append(backslashes, '\\') += '"';
  }
  return widen(line);
}

Handle open_for_child(const std::wstring& name) {
  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  return own_or_fail(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE,
                                 FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited, OPEN_EXISTING, 0,
                                 nullptr));
}

/// Empty if it cannot be duplicated, as when the process has no such stream.
Handle duplicate(HANDLE handle, BOOL is_inherited) {
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE) {
    DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, is_inherited,
                    DUPLICATE_SAME_ACCESS);
  }
  return own(copy);
}

Handle share_with_child(HANDLE handle) {
  Handle copy = duplicate(handle, TRUE);
  return copy ? std::move(copy) : open_for_child(widen(null_device));
}

/// Its processes end with its last handle, and a crash shows no dialog.
Handle make_job() {
  Handle job = own_or_fail(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  check(SetInformationJobObject(native(job), JobObjectExtendedLimitInformation, &limits,
                                sizeof limits));
  return job;
}

/// It inherits its three streams alone, and so not those of another thread's child.
PROCESS_INFORMATION start_suspended(const std::wstring& program, std::wstring line,
                                    const std::wstring& folder, std::array<HANDLE, 3> streams,
                                    DWORD flags) {
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> room(size);
  auto* const attributes = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room.data());
  check(InitializeProcThreadAttributeList(attributes, 1, 0, &size));
  const std::shared_ptr<void> deleted(attributes, DeleteProcThreadAttributeList);
  check(UpdateProcThreadAttribute(attributes, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, streams.data(),
                                  sizeof streams, nullptr, nullptr));
  STARTUPINFOEXW start{{sizeof start}, attributes};
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = streams[0];
  start.StartupInfo.hStdOutput = streams[1];
  start.StartupInfo.hStdError = streams[2];
  PROCESS_INFORMATION started{};
  check(CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE,
                       flags | CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT, nullptr,
                       folder.empty() ? nullptr : folder.c_str(), &start.StartupInfo, &started));
  return started;
}

/// Starts a read or a write, and gives it that long. Nothing if the pipe is broken.
std::optional<std::size_t> transfer(const Handle& pipe, DWORD milliseconds, const auto& start) {
  const Handle event = own_or_fail(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED pending{};
  pending.hEvent = native(event);
  DWORD count = 0;
  if (start(&count, &pending) != FALSE) return count;
  if (GetLastError() != ERROR_IO_PENDING) return std::nullopt;
  if (WaitForSingleObject(pending.hEvent, milliseconds) != WAIT_OBJECT_0)
    CancelIoEx(native(pipe), &pending);
  if (GetOverlappedResult(native(pipe), &pending, &count, TRUE) != FALSE) return count;
  if (GetLastError() == ERROR_OPERATION_ABORTED) return 0;
  return std::nullopt;
}

std::string describe_exit(DWORD code) {
  // A process that an exception ends has that as its status.
  constexpr DWORD severity = 0xF0000000, error = 0xC0000000;
  if ((code & severity) != error)
    return code == 0 ? "" : "exited with status " + std::to_string(code);
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "crashed (exception 0x%08lX)", code);
  return text.data();
}

}  // namespace

Channel Channel::to_parent() {
  Handle ours = duplicate(GetStdHandle(STD_INPUT_HANDLE), FALSE);
  if (!ours || std::freopen(null_device, "r", stdin) == nullptr)
    throw SystemError("stdin is closed");
  return Channel(std::move(ours));
}

std::optional<std::size_t> Channel::read(std::span<char> out,
                                         std::chrono::milliseconds patience) const {
  const auto size = static_cast<DWORD>(std::min<std::size_t>(out.size(), pipe_bytes));
  return transfer(handle_, static_cast<DWORD>(patience.count()), [&](DWORD* count, auto* pending) {
    return ReadFile(native(handle_), out.data(), size, count, pending);
  });
}

void Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto size = static_cast<DWORD>(std::min<std::size_t>(bytes.size(), pipe_bytes));
    const auto written = transfer(handle_, INFINITE, [&](DWORD* count, auto* pending) {
      return WriteFile(native(handle_), bytes.data(), size, count, pending);
    });
    if (!written) return;
    bytes.remove_prefix(*written);
  }
}

ChildProcess::ChildProcess(const std::string& program, const std::vector<std::string>& command,
                           Link link, const std::string& folder)
    : job_(make_job()) {
  // Only a named pipe goes both ways, and can be read with a time limit.
  const std::wstring name = L"\\\\.\\pipe\\" + unique_name();
  channel_ = Channel(own_or_fail(CreateNamedPipeW(
      name.c_str(), PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, pipe_bytes, pipe_bytes, 0, nullptr)));
  const Handle theirs = open_for_child(name);
  const bool converses = link == Link::Conversation;
  const Handle input = share_with_child(converses ? native(theirs) : nullptr);
  const Handle output =
      share_with_child(converses ? GetStdHandle(STD_OUTPUT_HANDLE) : native(theirs));
  const Handle errors =
      share_with_child(converses ? GetStdHandle(STD_ERROR_HANDLE) : native(theirs));
  // A console of its own would flash up in front of an application that has none.
  const DWORD flags = converses || GetConsoleCP() != 0 ? 0 : CREATE_NO_WINDOW;
  const PROCESS_INFORMATION started =
      start_suspended(widen(program), command_line(command), widen(folder),
                      {native(input), native(output), native(errors)}, flags);
  process_ = own(started.hProcess);
  const Handle thread = own(started.hThread);
  // If the system refuses, `kill` still reaches the child itself.
  AssignProcessToJobObject(native(job_), started.hProcess);
  ResumeThread(started.hThread);
}

std::optional<std::string> ChildProcess::ending() {
  if (ending_ || WaitForSingleObject(native(process_), 0) != WAIT_OBJECT_0) return ending_;
  DWORD code = 0;
  check(GetExitCodeProcess(native(process_), &code));
  return ending_ = describe_exit(code);
}

void ChildProcess::kill() {
  TerminateJobObject(native(job_), 1);
  TerminateProcess(native(process_), 1);
}

/// Only .exe files count: a batch file would pass its arguments through a shell.
std::string find_program(const std::string& name) {
  namespace fs = std::filesystem;
  fs::path file = to_path(name);
  if (_wcsicmp(file.extension().c_str(), L".exe") != 0) file += L".exe";
  std::error_code error;
  if (file.has_parent_path())
    return fs::is_regular_file(file, error) ? to_utf8(absolute_path(file)) : "";
  std::istringstream folders(variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, list_separator);) {
    std::erase(folder, '"');
    const fs::path place = to_path(folder) / file;
    if (place.is_absolute() && fs::is_regular_file(place, error)) return to_utf8(place);
  }
  return "";
}

std::uint64_t process_id() { return GetCurrentProcessId(); }

// Windows has no fork, and a child's job sees to the other two.
void on_fork(void (* /*handler*/)()) {}
void die_with_parent() {}
void leave_no_core_file() {}

}  // namespace tg::os

#endif
