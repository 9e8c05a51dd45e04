#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "catch.hpp"
#include "tg/sdk/toolchain.hpp"
#include "tg/tg.hpp"

namespace tg::test {

using Floats = std::vector<float>;

/// A folder whose name fits no ANSI code page. The standard library looks into it, not tg.
class OddFolder {
 public:
  OddFolder() {
    std::filesystem::create_directory(place(""));
    set_default_device("REF");
    set_use_disk(false);
  }

  std::string path(const std::string& name) const {
    return scratch_.path() + "/Größe 模型/" + name;
  }

  std::filesystem::path place(const std::string& name) const {
    const std::string text = path(name);
    return std::u8string(text.begin(), text.end());
  }

  std::set<std::u8string> names() const {
    std::set<std::u8string> found;
    for (const auto& entry : std::filesystem::directory_iterator(place("")))
      found.insert(entry.path().filename().u8string());
    return found;
  }

 private:
  sdk::ScratchFolder scratch_;
};

}  // namespace tg::test
