#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <crt_externs.h>
#else
#include <sys/prctl.h>
#endif

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "os/environment.hpp"
#include "os/path.hpp"
#include "support.hpp"

namespace tg::os {
namespace {

using Link = ChildProcess::Link;

/// Our end, and the child's.
std::array<Handle, 2> open_link(Link link) {
  std::array<int, 2> ends{};
#ifdef __APPLE__
  const int status =
      link == Link::Output ? pipe(ends.data()) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  if (status != 0) fail_with(errno);
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#else
  const int status = link == Link::Output
                         ? pipe2(ends.data(), O_CLOEXEC)
                         : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  if (status != 0) fail_with(errno);
#endif
  return {Handle(ends[0]), Handle(ends[1])};
}

char** own_environment() {
#ifdef __APPLE__
  return *_NSGetEnviron();
#else
  return environ;
#endif
}

}  // namespace

Channel Channel::to_parent() {
  Handle own(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const Handle nothing(open(null_device, O_RDONLY | O_CLOEXEC));
  if (!own || dup2(descriptor(nothing), STDIN_FILENO) < 0) fail_with(errno);
  return Channel(std::move(own));
}

std::optional<std::size_t> Channel::read(std::span<char> out,
                                         std::chrono::milliseconds patience) const {
  pollfd source{descriptor(handle_), POLLIN, 0};
  if (poll(&source, 1, static_cast<int>(patience.count())) <= 0) return 0;
  const ssize_t count = ::read(source.fd, out.data(), out.size());
  if (count > 0) return count;
  if (count < 0 && errno == EINTR) return 0;
  return std::nullopt;
}

void Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(descriptor(handle_), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) bytes.remove_prefix(count);
  }
}

ChildProcess::ChildProcess(const std::string& program, const std::vector<std::string>& command,
                           Link link, const std::string& folder)
    : leads_group_(link == Link::Output) {
  auto [ours, theirs] = open_link(link);
  channel_ = Channel(std::move(ours));
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (link == Link::Output) {
    posix_spawn_file_actions_adddup2(&actions, descriptor(theirs), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, descriptor(theirs), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, null_device, O_RDONLY, 0);
  } else {
    posix_spawn_file_actions_adddup2(&actions, descriptor(theirs), STDIN_FILENO);
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  // The signals that the application blocks or ignores are no business of the child's.
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, (leads_group_ ? POSIX_SPAWN_SETPGROUP : 0) |
                                            POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawn(&id_, program.c_str(), &actions, &attributes, words.data(), own_environment());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_with(error);
}

std::optional<std::string> ChildProcess::ending() {
  // An application that reaps all children leaves us no status, and this one stays 0.
  int status = 0;
  if (ending_ || waitpid(id_, &status, WNOHANG) == 0) return ending_;
  if (WIFSIGNALED(status)) {
    ending_ = std::string("crashed (") + strsignal(WTERMSIG(status)) + ")";
  } else {
    ending_ = status == 0 ? "" : "exited with status " + std::to_string(WEXITSTATUS(status));
  }
  return ending_;
}

void ChildProcess::kill() {
  if (!ending_) ::kill(leads_group_ ? -id_ : id_, SIGKILL);
}

std::string find_program(const std::string& name) {
  std::error_code error;
  const auto runs = [&](const std::string& file) {
    return std::filesystem::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos)
    return runs(name) ? std::filesystem::absolute(name).string() : "";
  std::istringstream folders(variable("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, list_separator);) {
    if (folder.starts_with('/') && runs(folder + "/" + name)) return folder + "/" + name;
  }
  return "";
}

std::uint64_t process_id() { return getpid(); }
void on_fork(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void die_with_parent() {
#ifndef __APPLE__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

void leave_no_core_file() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
}

}  // namespace tg::os
