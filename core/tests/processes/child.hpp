// This program's own process never uses tg. Each test does so in forked children.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/tg.hpp"

namespace tg::test {

namespace fs = std::filesystem;

class Child {
 public:
  using Work = std::function<std::string()>;

  /// Starts a process that does the work, and then calls `end`. One that hangs is killed.
  explicit Child(const Work& work, void (*end)(int) = std::exit) {
    std::array<int, 2> ends{};
    std::fflush(nullptr);
    if (pipe(ends.data()) != 0) throw std::runtime_error("cannot make a pipe");
    id_ = fork();
    if (id_ < 0) throw std::runtime_error("cannot fork");
    if (id_ == 0) {
      alarm(patience_seconds);
      dup2(ends[1], STDOUT_FILENO);
      std::fputs(result_or_error(work).c_str(), stdout);
      std::fflush(stdout);
      end(0);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  /// What the work printed and returned, or threw. An end other than a plain exit is added.
  std::string finish() const {
    std::string text;
    for (char letter = 0; read(output_, &letter, 1) == 1;) text += letter;
    close(output_);
    int status = 0;
    waitpid(id_, &status, 0);
    if (WIFSIGNALED(status)) return text + "signal " + std::to_string(WTERMSIG(status));
    return status == 0 ? text : text + "exit code " + std::to_string(WEXITSTATUS(status));
  }

  static std::string result_or_error(const Work& work) try {
    return work();
  } catch (const std::exception& error) {
    return std::string("error: ") + error.what();
  }

 private:
  static constexpr unsigned patience_seconds = 120;

  pid_t id_ = 0;
  int output_ = -1;
};

inline std::string text_of(const Tensor& tensor) {
  std::string text;
  for (const int value : tensor.to_vector<int>())
    text += (text.empty() ? "" : " ") + std::to_string(value);
  return text;
}

inline std::string contents_of(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline std::vector<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace tg::test
