#include "interruption.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>
#include <utility>

namespace tg::test {
namespace {

std::optional<Interruption> planned;
int calls_left = 0;

bool is_due() { return planned && --calls_left < 0; }

/// Returns what a failed call does.
int interrupt() {
  if (planned == Interruption::Kill) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

template <typename Result, typename... Args>
Result pass_on(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

template <typename... Args>
int needing_room(const char* name, Args... args) {
  return is_due() ? interrupt() : pass_on<int>(name, args...);
}

int needing_none(const char* name, const char* path) {
  if (planned == Interruption::Kill && is_due()) interrupt();
  return pass_on<int>(name, path);
}

}  // namespace

void interrupt_after(int calls, Interruption how) {
  planned = how;
  calls_left = calls;
}

bool stop_interrupting() { return std::exchange(planned, {}) && calls_left < 0; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

ssize_t write(int file, const void* bytes, size_t count) {
  // Sanitizers write to pipes.
  if (!planned || file <= STDERR_FILENO || lseek(file, 0, SEEK_CUR) < 0 || !is_due())
    return pass_on<ssize_t>("write", file, bytes, count);
  pass_on<ssize_t>("write", file, bytes, count / 2);
  return interrupt();
}

int fsync(int file) { return needing_room("fsync", file); }
int rename(const char* from, const char* to) noexcept { return needing_room("rename", from, to); }
int link(const char* from, const char* to) noexcept { return needing_room("link", from, to); }
int unlink(const char* path) noexcept { return needing_none("unlink", path); }
int remove(const char* path) noexcept { return needing_none("remove", path); }

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace tg::test
