#include "worker.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "loader/registry.hpp"
#include "os/path.hpp"
#include "suite.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::conformance {
namespace {

using Clock = std::chrono::steady_clock;

/// What a message is. The child is beyond trust after Damaged.
enum class Says : std::uint8_t { Run, Stop, Note, Passed, Skipped, Mismatched, Damaged };

struct Message {
  Says says;
  std::string text;
};

constexpr std::size_t longest_note = 1 << 16;

/// In a child. It is never destroyed, since a driver's threads may outlive the statics.
const os::Channel* parent = nullptr;

Clock::time_point in_seconds(double seconds) {
  return Clock::now() + std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

void send(const os::Channel& channel, Says says, std::string_view text = {}) {
  static std::mutex mutex;
  std::string bytes;
  sdk::append_bytes(bytes, says);
  sdk::append_bytes(bytes, std::uint64_t{text.size()});
  const std::scoped_lock lock(mutex);
  channel.write(bytes.append(text));
}

bool fill(const os::Channel& channel, std::span<char> rest, Clock::time_point deadline) {
  while (!rest.empty() && Clock::now() <= deadline) {
    const std::optional<std::size_t> count = channel.read(rest, std::chrono::milliseconds(100));
    if (!count) break;
    rest = rest.subspan(*count);
  }
  return rest.empty();
}

/// Nothing if the other side has gone, or the time is up.
std::optional<Message> receive(const os::Channel& channel, Clock::time_point deadline) {
  std::string head(sizeof(Says) + sizeof(std::uint64_t), '\0');
  if (!fill(channel, head, deadline)) return std::nullopt;
  Message message{sdk::read_at<Says>(head, 0),
                  std::string(sdk::read_at<std::uint64_t>(head, sizeof(Says)), '\0')};
  if (!fill(channel, message.text, deadline)) return std::nullopt;
  return message;
}

Message attempt(const std::function<std::string()>& job) try {
  return {Says::Passed, job()};
} catch (const Skip& skip) {
  return {Says::Skipped, skip.reason};
} catch (const Mismatch& mismatch) {
  return {Says::Mismatched, mismatch.what()};
} catch (const std::exception& fault) {
  return {Says::Damaged, fault.what()};
} catch (...) {
  return {Says::Damaged, "an exception crossed the ABI"};
}

}  // namespace

void leave_note(std::string_view text) {
  if (parent != nullptr) send(*parent, Says::Note, text.substr(0, longest_note));
}

Worker::Worker(std::vector<std::string> command, double seconds_allowed)
    : command_(std::move(command)), seconds_(seconds_allowed) {
  command_.emplace(command_.begin() + 1, worker_flag);
}

Outcome Worker::run(std::string_view request) {
  using enum Outcome::Kind;
  std::fflush(nullptr);
  if (!child_) {
    child_.emplace(os::to_utf8(loader::own_binary()), command_,
                   os::ChildProcess::Link::Conversation);
  }
  send(child_->channel(), Says::Run, request);
  const Clock::time_point deadline = in_seconds(seconds_);
  std::string note;
  while (std::optional<Message> message = receive(child_->channel(), deadline)) {
    auto& [says, text] = *message;
    if (says == Says::Damaged) retire();
    if (says != Says::Note)
      return {says == Says::Passed ? Passed : says == Says::Skipped ? Skipped : Failed, text};
    note = std::move(text);
  }
  if (Clock::now() > deadline) {
    reap(0);
    return {Failed, fmt::format("it did not finish in {} s (see --timeout)\n{}", seconds_, note)};
  }
  const std::string ending = reap(seconds_);
  return {Failed, fmt::format("the process {}\n{}",
                              ending.empty() ? "exited with status 0" : ending, note)};
}

void Worker::retire() {
  if (!child_) return;
  send(child_->channel(), Says::Stop);
  reap(std::min(seconds_, 10.0));
}

std::string Worker::reap(double seconds) {
  const auto await = [&](Clock::time_point deadline) {
    while (!child_->ending() && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  await(in_seconds(seconds));
  child_->kill();
  // A process that is stuck inside a kernel driver does not die, and is left behind.
  await(in_seconds(10));
  std::string ending = child_->ending().value_or("stopped answering");
  child_.reset();
  return ending;
}

void serve(const std::function<std::string(std::string_view request)>& job) {
  os::die_with_parent();
  parent = new os::Channel(os::Channel::to_parent());
  for (;;) {
    const std::optional<Message> request = receive(*parent, Clock::time_point::max());
    if (!request || request->says != Says::Run) break;
    const Message reply = attempt([&] { return job(request->text); });
    std::fflush(nullptr);
    send(*parent, reply.says, reply.text);
  }
  try {
    close_devices();
  } catch (...) {
    std::_Exit(1);
  }
  std::_Exit(0);
}

}  // namespace tg::conformance
