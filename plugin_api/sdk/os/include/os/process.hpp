// This process, and those that it starts.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/error.hpp"
#include "os/handle.hpp"

namespace tg::os {

/// One end of a stream of bytes between a process and its child.
class Channel {
 public:
  Channel() = default;
  explicit Channel(Handle handle) : handle_(std::move(handle)) {}
  /// In a child that was started to converse. It is taken out of stdin.
  static Channel to_parent();

  /// How many bytes came within the time, or nothing once the other end is closed. A child's end
  /// may wait for longer.
  std::optional<std::size_t> read(std::span<char> out, std::chrono::milliseconds patience) const;
  /// If the other end is closed, the next `read` tells.
  void write(std::string_view bytes) const;

 private:
  Handle handle_;
};

class ChildProcess {
 public:
  enum class Link : std::uint8_t {
    Output,       ///< the channel takes its stdout and stderr, and its stdin is empty
    Conversation  ///< the channel goes both ways, and it shares our stdout and stderr
  };

  /// `command` begins with the name that the program is told. An empty folder is ours. Throws a
  /// SystemError.
  ChildProcess(const std::string& program, const std::vector<std::string>& command, Link link,
               const std::string& folder = "");

  const Channel& channel() const { return channel_; }
  /// Nothing while it runs. Then empty after status 0, or else such as "exited with status 3" or
  /// "crashed (Aborted)".
  std::optional<std::string> ending();
  /// With Link::Output, all that it started too. It does not wait.
  void kill();

 private:
  Channel channel_;
  std::optional<std::string> ending_;
#ifdef _WIN32
  Handle process_, job_;
#else
  int id_ = 0;
  bool leads_group_ = false;
#endif
};

/// The absolute path of a program, as sdk::find_program describes it.
std::string find_program(const std::string& name);

std::uint64_t process_id();
/// Has it called in the child of each later fork.
void on_fork(void (*handler)());
/// For a child that is of no use alone. Not every system can.
void die_with_parent();
void leave_no_core_file();

}  // namespace tg::os
