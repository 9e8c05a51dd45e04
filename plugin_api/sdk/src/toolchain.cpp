#include "tg/sdk/toolchain.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <crt_externs.h>
#endif

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>

#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_output = 64 << 10;
constexpr double compiler_seconds = 600;

std::string error_words(int code) { return std::generic_category().message(code); }

#ifdef __APPLE__
char** own_environment() { return *_NSGetEnviron(); }

bool open_pipe(std::array<int, 2>& ends) {
  if (pipe(ends.data()) != 0) return false;
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
}
#else
char** own_environment() { return environ; }
bool open_pipe(std::array<int, 2>& ends) { return pipe2(ends.data(), O_CLOEXEC) == 0; }
#endif

/// Returns 0 or an errno. The child leads a process group, and writes to `output`.
int spawn(pid_t& child, const std::string& program, const std::vector<std::string>& command,
          const std::string& folder, int output) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  // The signals that the application blocks or ignores are no business of the child's.
  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error =
      posix_spawn(&child, program.c_str(), &actions, &attributes, words.data(), own_environment());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Waits a moment for output, and returns whether there was any. `pipe` becomes -1 at its end.
bool collect(int& pipe, std::string& output) {
  pollfd source{pipe, POLLIN, 0};
  if (poll(&source, 1, pipe < 0 ? 1 : 20) <= 0) return false;
  std::array<char, 4096> bytes;
  const ssize_t count = read(pipe, bytes.data(), bytes.size());
  if (count == 0) pipe = -1;
  if (count <= 0) return false;
  output.append(bytes.data(), std::min<std::size_t>(count, most_output - output.size()));
  return true;
}

/// The child's status, or nothing if the time is up. A process that it started may keep the pipe
/// open, so the pipe's end is no sign.
std::optional<int> await(pid_t child, int pipe, double seconds, std::string& output) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  while (std::chrono::duration<double>(Clock::now() - start).count() < seconds) {
    collect(pipe, output);
    // An application that reaps all children leaves us no status, and this one stays 0.
    int status = 0;
    if (waitpid(child, &status, WNOHANG) == 0) continue;
    while (output.size() < most_output && pipe >= 0 && collect(pipe, output)) {
    }
    return status;
  }
  return std::nullopt;
}

std::string failure_of(int status) {
  if (WIFSIGNALED(status)) return std::string("crashed (") + strsignal(WTERMSIG(status)) + ")";
  return status == 0 ? "" : "exited with status " + std::to_string(WEXITSTATUS(status));
}

}  // namespace

std::string find_program(const std::string& name) {
  std::error_code error;
  const auto runs = [&](const std::string& file) {
    return fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? fs::absolute(name).string() : "";
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : split(folders != nullptr ? folders : "/usr/bin:/bin", ':')) {
    if (folder.starts_with('/') && runs(folder + "/" + name)) return folder + "/" + name;
  }
  return "";
}

ScratchFolder::ScratchFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path parent = fs::absolute(chosen != nullptr && *chosen != '\0' ? chosen : "/tmp");
  path_ = parent / "tg-XXXXXX";
  if (mkdtemp(path_.data()) != nullptr) return;
  const std::string cause = error_words(errno);
  throw Failure(TG_ERROR, "cannot make a folder in " + parent.string() + ": " + cause +
                              "; TMPDIR names another place");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view bytes) const {
  std::string path = path_ + "/" + name;
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  if (!file) throw Failure(TG_ERROR, "cannot write " + path + ": " + error_words(errno));
  return path;
}

std::string ScratchFolder::read(const std::string& name) const {
  std::ifstream file(path_ + "/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

ProgramResult run_program(const std::vector<std::string>& command, double seconds,
                          const std::string& folder) {
  const std::string program = find_program(command.at(0));
  if (program.empty()) return {"was not found"};
  std::array<int, 2> ends{};
  if (!open_pipe(ends)) return {"could not start: " + error_words(errno)};
  ProgramResult result;
  pid_t child = 0;
  const int error = spawn(child, program, command, folder, ends[1]);
  close(ends[1]);
  if (error != 0) {
    result.failure = "could not start: " + error_words(error);
  } else if (const auto status = await(child, ends[0], seconds, result.output)) {
    result.failure = failure_of(*status);
  } else {
    kill(-child, SIGKILL);
    // A process that is stuck inside a kernel driver does not die, and is left behind.
    await(child, ends[0], 1, result.output);
    result.failure =
        "timed out after " + constant_text(TG_F64, float_to_bits(TG_F64, seconds)) + " s";
  }
  close(ends[0]);
  return result;
}

std::string run_compiler(const std::vector<std::string>& command, const std::string& input,
                         std::string_view source, const std::string& output) {
  const ScratchFolder folder;
  folder.write(input, source);
  const ProgramResult result = run_program(command, compiler_seconds, folder.path());
  std::string built = folder.read(output);
  if (result.failure.empty() && !built.empty()) return built;
  throw Failure(TG_ERROR, "the compiler " + command[0] + " " +
                              (result.failure.empty() ? "wrote no " + output : result.failure) +
                              (result.output.empty() ? "" : ":\n" + result.output));
}

SharedObject::SharedObject(std::string_view bytes) {
  // The dynamic linker takes a path that it has seen for the object that it loaded then.
  static std::atomic<std::uint64_t> count = 0;
  const ScratchFolder folder;
  const std::string file = folder.write("kernel" + std::to_string(++count) + ".so", bytes);
  handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  throw Failure(TG_ERROR, std::string("cannot load a compiled kernel: ") + dlerror() +
                              "; if no code may run from that folder, TMPDIR names another");
}

SharedObject::~SharedObject() { dlclose(handle_); }

void* SharedObject::address(const char* name) const {
  if (void* found = dlsym(handle_, name)) return found;
  throw Failure(TG_INVALID_ARGUMENT, std::string("a compiled kernel lacks the function ") + name);
}

}  // namespace tg::sdk
