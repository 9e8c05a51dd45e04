// libFuzzer's entry points. A program runs as `PROGRAM TARGET FOLDER [FLAG...] [INPUT...]`, and
// keeps its corpus and findings in the folder. With inputs, it runs just those. `PROGRAM --list`
// prints its targets.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "target.hpp"
#include "temp_folder.hpp"
#include "tg/runtime.hpp"
#include "tg/tensor.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace tg::fuzz {
namespace {

namespace fs = std::filesystem;

/// A valid model may ask for any amount of work, so this device refuses all but a little.
constexpr const char* small_device = "REF::grid=1,loops=4096";
constexpr std::int64_t device_bytes = 16 << 20;

const Target* chosen = nullptr;
std::string_view present_input;

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string dictionary_of(std::string_view words) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  while (!words.empty()) {
    text += '"';
    for (const unsigned char c : take_part(words, " "))
      text += {'\\', 'x', digits[c / 16], digits[c % 16]};
    text += "\"\n";
  }
  return text;
}

/// The command line for libFuzzer, in which later flags win.
Texts prepare(const Texts& given) {
  if (given.size() == 2 && given[1] == "--list") {
    for (const Target* target : targets()) std::puts(std::string(target->name).c_str());
    std::exit(0);
  }
  const auto is_named = [&](const Target* target) { return target->name == given[1]; };
  const auto found = given.size() < 3 ? targets().end() : std::ranges::find_if(targets(), is_named);
  if (found == targets().end()) {
    std::fputs("usage: PROGRAM TARGET FOLDER [FLAG...] [INPUT...], or PROGRAM --list\n", stderr);
    std::exit(2);
  }
  chosen = *found;
  const std::string folder = fs::absolute(given[2]).string();
  fs::create_directories(folder + "/corpus");

  set_use_environment(false);
  set_use_disk(false);
  set_threads(1);
  set_default_device(small_device);
  set_memory_limit(default_device(), device_bytes);
  int count = 0;
  for (const std::string& seed : chosen->seeds())
    write_file(folder + "/corpus/seed-" + std::to_string(count++), seed);

  Texts line{given[0],
             "-rss_limit_mb=2048",
             "-malloc_limit_mb=512",
             "-timeout=25",
             "-print_final_stats=1",
             "-max_len=" + std::to_string(chosen->longest_input),
             "-artifact_prefix=" + folder + "/"};
  if (!chosen->words.empty()) {
    write_file(folder + "/words", dictionary_of(chosen->words));
    line.push_back("-dict=" + folder + "/words");
  }
  line.insert(line.end(), given.begin() + 3, given.end());
  if (given.size() == 3 || given.back().starts_with('-')) line.push_back(folder + "/corpus");
  return line;
}

}  // namespace

std::vector<const Target*>& targets() {
  static std::vector<const Target*> all;
  return all;
}

void attempt(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  // An Error may quote the input. Unlike `find`, this shows libFuzzer no word to put there.
  const auto has_fault = [](std::string_view text) {
    return !std::ranges::search(text, std::string_view("internal error in tg")).empty();
  };
  expect(!has_fault(error.what()) || has_fault(present_input), error.what());
}

void expect(bool holds, const char* expectation) {
  if (holds) return;
  std::fprintf(stderr, "not as expected: %s\n", expectation);
  std::abort();
}

std::string scratch() {
  static const test::TempFolder folder;
  return folder.path().string();
}

std::string put(const std::string& name, std::string_view bytes) {
  std::string path = scratch() + "/" + name;
  write_file(path, bytes);
  return path;
}

std::string contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

std::string_view take_part(std::string_view& input, std::string_view separator) {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(part.size() + separator.size(), input.size()));
  return part;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  static Texts line = prepare({*arguments, *arguments + *count});
  static std::vector<char*> pointers;
  for (std::string& word : line) pointers.push_back(word.data());
  *count = static_cast<int>(pointers.size());
  pointers.push_back(nullptr);
  *arguments = pointers.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const fs::path& file : fs::directory_iterator(scratch())) fs::remove_all(file);
  present_input = {reinterpret_cast<const char*>(data), size};
  attempt([] { chosen->run(present_input); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  Random random(seed);
  if (chosen->mutate != nullptr && random() % 2 == 0) {
    const std::string changed = chosen->mutate({reinterpret_cast<const char*>(data), size}, random);
    if (!changed.empty() && changed.size() <= room)
      return changed.copy(reinterpret_cast<char*>(data), room);
  }
  return LLVMFuzzerMutate(data, size, room);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tg::fuzz
