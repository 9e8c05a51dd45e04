// Stands in for the toolkit's compiler: ccec OPTION... SOURCE -o OBJECT.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <vector>

#include "../binary.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const std::string option = "--cce-aicore-arch=";
  const auto core = std::ranges::find_if(
      words, [&](const std::string& word) { return word.starts_with(option); });
  if (argc < 4 || words.end()[-2] != "-o" || core == words.end() ||
      std::ranges::count(words, "--cce-aicore-only") == 0) {
    throw std::invalid_argument("ccec needs a kind of core, a source and an output");
  }
  const std::string source = (std::ostringstream() << std::ifstream(words.end()[-3]).rdbuf()).str();
  std::ofstream(words.back(), std::ios::binary)
      << "unlinked\n"
      << model::build_binary(source, core->substr(option.size()));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
