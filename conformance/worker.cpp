#include "worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include "suite.hpp"

namespace tg::conformance {
namespace {

using Clock = std::chrono::steady_clock;

struct Reply {
  Outcome::Kind kind;
  bool can_go_on;
  std::uint64_t text_size;
};

enum class Received : std::uint8_t { All, Closed, Late };

constexpr std::size_t note_capacity = 1 << 16;

[[noreturn]] void fail_in(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

/// Parent and children share it, so that it outlives a crash.
char* shared_note() {
  static void* const memory =
      mmap(nullptr, note_capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_in("mmap");
  return static_cast<char*>(memory);
}

Clock::time_point in_seconds(double seconds) {
  return Clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

/// A peer that has gone is noticed by the next `receive`.
void send_all(int socket, const void* data, std::size_t size) {
  for (std::size_t sent = 0; sent < size;) {
    const ssize_t count =
        send(socket, static_cast<const char*>(data) + sent, size - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

Received receive(int socket, void* data, std::size_t size, Clock::time_point deadline) {
  for (std::size_t got = 0; got < size;) {
    if (Clock::now() > deadline) return Received::Late;
    pollfd readable{socket, POLLIN, 0};
    if (poll(&readable, 1, 100) <= 0) continue;
    const ssize_t count = recv(socket, static_cast<char*>(data) + got, size - got, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return Received::Closed;
    got += std::max<ssize_t>(count, 0);
  }
  return Received::All;
}

std::string cause_of_death(int status) {
  if (!WIFSIGNALED(status))
    return fmt::format("the process exited with status {}", WEXITSTATUS(status));
  return fmt::format("the process crashed with signal {} ({})", WTERMSIG(status),
                     strsignal(WTERMSIG(status)));
}

}  // namespace

void leave_note(std::string_view text) {
  shared_note()[text.copy(shared_note(), note_capacity - 1)] = '\0';
}

Outcome Worker::run(std::uint64_t number) {
  leave_note("");
  if (child_ < 0) start();
  send_all(socket_, &number, sizeof number);
  const Clock::time_point deadline = in_seconds(seconds_);
  Reply reply{};
  std::string text;
  Received received = receive(socket_, &reply, sizeof reply, deadline);
  if (received == Received::All) {
    text.resize(reply.text_size);
    received = receive(socket_, text.data(), text.size(), deadline);
  }
  if (received == Received::All) {
    if (!reply.can_go_on) retire();
    return {reply.kind, std::move(text)};
  }
  const int status = reap();
  const std::string cause =
      received == Received::Closed
          ? cause_of_death(status)
          : fmt::format("it did not finish in {} s (see --timeout)", seconds_);
  return {Outcome::Kind::Failed, cause + "\n" + shared_note()};
}

void Worker::retire() {
  if (child_ < 0) return;
  // The child closes its devices, and then its end of the socket.
  ::shutdown(socket_, SHUT_WR);
  char unused = 0;
  receive(socket_, &unused, 1, in_seconds(std::min(seconds_, 10.0)));
  reap();
}

void Worker::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) fail_in("socketpair");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  std::fflush(nullptr);
  child_ = fork();
  if (child_ < 0) fail_in("fork");
  const int own = child_ == 0 ? 1 : 0;
  socket_ = ends[own];
  close(ends[1 - own]);
  if (child_ == 0) serve();
}

void Worker::serve() const {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  // Catch2's handlers would report a crash as the parent's.
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGINT, SIGTERM}) {
    std::signal(number, SIG_DFL);
  }
  std::uint64_t number = 0;
  while (receive(socket_, &number, sizeof number, Clock::time_point::max()) == Received::All) {
    Outcome outcome;
    bool can_go_on = true;
    try {
      outcome = {Outcome::Kind::Passed, job_(number)};
    } catch (const Skip& skip) {
      outcome = {Outcome::Kind::Skipped, skip.reason};
    } catch (const Mismatch& mismatch) {
      outcome.text = mismatch.what();
    } catch (const std::exception& fault) {
      outcome.text = fault.what();
      can_go_on = false;
    } catch (...) {
      outcome.text = "an exception crossed the ABI";
      can_go_on = false;
    }
    std::fflush(nullptr);
    const Reply reply{outcome.kind, can_go_on, outcome.text.size()};
    send_all(socket_, &reply, sizeof reply);
    send_all(socket_, outcome.text.data(), outcome.text.size());
  }
  try {
    close_devices();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

int Worker::reap() {
  kill(child_, SIGKILL);
  int status = 0;
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
  close(socket_);
  child_ = socket_ = -1;
  return status;
}

}  // namespace tg::conformance
