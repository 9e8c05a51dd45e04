#pragma once

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/creation.hpp"

namespace tg {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Sizes = std::vector<std::int64_t>;

struct Folder : test::TempFolder {
  std::string operator/(const std::string& name) const { return path() / name; }
  std::string read(const std::string& name) const {
    std::ifstream file(path() / name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  std::ptrdiff_t count() const { return std::distance(fs::directory_iterator(path()), {}); }
};

}  // namespace tg
