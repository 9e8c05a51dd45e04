// As much of Jinja as chat templates use, with the settings of transformers: trim_blocks and
// lstrip_blocks. The rest, such as macros, is refused by name.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tg::models::jinja {

/// `variables` has the list "messages".
std::string render(const std::string& source, const nlohmann::json& variables);

}  // namespace tg::models::jinja
