// What a fuzz target is. A finding is a crash, a sanitizer's report, a hang, too much memory, an
// exception that is no Error, or an Error that reports a fault of tg's own.
#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace tg::fuzz {

using Texts = std::vector<std::string>;
using Random = std::minstd_rand;

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  /// Called once, before any run.
  Texts (*seeds)();
  /// Words of the format, with spaces between them.
  std::string_view words;
  std::size_t longest_input = 4096;
  /// If set, it makes every other change, and knows the format.
  std::string (*mutate)(std::string_view input, Random& random) = nullptr;
};

/// Those of this program.
std::vector<const Target*>& targets();

struct Listed : Target {
  Listed(const Target& target) : Target(target) { targets().push_back(this); }
};

/// Goes on after an Error that refuses the input.
void attempt(const std::function<void()>& work);
void expect(bool holds, const char* expectation);

/// A folder that is empty at the start of each run.
std::string scratch();
/// Writes a file there, and returns its path.
std::string put(const std::string& name, std::string_view bytes);
std::string contents(const std::string& path);

/// Removes the text up to the next separator, and that separator.
std::string_view take_part(std::string_view& input, std::string_view separator);

template <typename List>
auto& any_of(List& list, Random& random) {
  return list[random() % std::size(list)];
}

}  // namespace tg::fuzz
