// A program for the SDK to run: `echo WORD...`, `copy FROM TO`, `exit STATUS` or `sleep`.
#include <chrono>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "exit") return std::stoi(words.at(1));
  if (words[0] == "sleep") std::this_thread::sleep_for(std::chrono::hours(1));
  if (words[0] == "copy") std::ofstream(words.at(2)) << std::ifstream(words.at(1)).rdbuf();
  for (std::size_t i = 1; words[0] == "echo" && i < words.size(); ++i)
    std::cout << '<' << words[i] << '>';
}
