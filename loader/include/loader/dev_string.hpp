#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tg/plugin.h"

namespace tg::loader {

/// `NAME[:INDEX][:RENDERER[:ARCH]]`, in the letter cases that tg_request asks for.
struct DevString {
  std::string name;
  std::uint32_t index = 0;
  std::string renderer;
  std::string arch;

  /// The shortest spelling.
  std::string str() const;
  /// Points into this object.
  tg_request request(std::uint32_t threads) const;
  bool operator==(const DevString&) const = default;
};

/// Throws a LoadError that says which part is wrong.
DevString parse_dev(std::string_view text);

/// Whether the text is a letter followed by letters, digits and underscores.
bool is_name(std::string_view text);

// For ASCII alone, whatever the locale.
std::string to_upper(std::string_view text);
std::string to_lower(std::string_view text);

}  // namespace tg::loader
