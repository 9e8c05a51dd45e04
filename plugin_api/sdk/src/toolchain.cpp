#include "tg/sdk/toolchain.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <fstream>
#include <thread>

#include "os/file.hpp"
#include "os/library.hpp"
#include "os/path.hpp"
#include "os/process.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {
namespace {

constexpr std::size_t most_output = 64 << 10;
constexpr double compiler_seconds = 600;

/// Waits a moment for output, and returns whether there was any.
bool collect(const os::Channel& channel, std::string& output) {
  std::array<char, 4096> bytes;
  const std::optional<std::size_t> count = channel.read(bytes, std::chrono::milliseconds(20));
  if (!count) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  output.append(bytes.data(), std::min(count.value_or(0), most_output - output.size()));
  return count.value_or(0) > 0;
}

/// How the child ended, or nothing if the time is up. A process that it started may keep the pipe
/// open, so the pipe's end is no sign.
std::optional<std::string> await(os::ChildProcess& child, double seconds, std::string& output) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  while (std::chrono::duration<double>(Clock::now() - start).count() < seconds) {
    collect(child.channel(), output);
    if (!child.ending()) continue;
    while (output.size() < most_output && collect(child.channel(), output)) {
    }
    return child.ending();
  }
  return std::nullopt;
}

}  // namespace

std::string find_program(const std::string& name) { return os::find_program(name); }

ScratchFolder::ScratchFolder() try : path_(os::make_temporary_folder()) {
} catch (const os::SystemError& error) {
  throw Failure(TG_ERROR, std::string(error.what()) + "; " + os::temporary_folder_variable +
                              " names another place");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(os::to_path(path_), ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view bytes) const {
  std::string path = path_ + "/" + name;
  std::ofstream file(os::to_path(path), std::ios::binary);
  file << bytes;
  file.close();
  if (file) return path;
  throw Failure(TG_ERROR, "cannot write " + path + ": " + std::generic_category().message(errno));
}

std::string ScratchFolder::read(const std::string& name) const {
  std::ifstream file(os::to_path(path_ + "/" + name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

ProgramResult run_program(const std::vector<std::string>& command, double seconds,
                          const std::string& folder) try {
  const std::string program = find_program(command.at(0));
  if (program.empty()) return {"was not found"};
  os::ChildProcess child(program, command, os::ChildProcess::Link::Output, folder);
  ProgramResult result;
  if (const auto ending = await(child, seconds, result.output)) {
    result.failure = *ending;
  } else {
    child.kill();
    // A process that is stuck inside a kernel driver does not die, and is left behind.
    await(child, 1, result.output);
    result.failure =
        "timed out after " + constant_text(TG_F64, float_to_bits(TG_F64, seconds)) + " s";
  }
  return result;
} catch (const os::SystemError& error) {
  return {std::string("could not start: ") + error.what()};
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

SharedObject::SharedObject(std::string_view bytes) try : folder_(std::in_place) {
  // The dynamic linker takes a path that it has seen for the object that it loaded then.
  static std::atomic<std::uint64_t> count = 0;
  handle_ = os::load_library(folder_->write("kernel" + std::to_string(++count) + ".so", bytes));
  if (!os::is_windows) folder_.reset();
} catch (const os::SystemError& error) {
  throw Failure(TG_ERROR, std::string("cannot load a compiled kernel: ") + error.what() +
                              "; if no code may run from that folder, " +
                              os::temporary_folder_variable + " names another");
}

SharedObject::~SharedObject() { os::unload_library(handle_); }

void* SharedObject::address(const char* name) const {
  if (void* found = os::find_symbol(handle_, name)) return found;
  throw Failure(TG_INVALID_ARGUMENT, std::string("a compiled kernel lacks the function ") + name);
}

}  // namespace tg::sdk
