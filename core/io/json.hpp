#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace tg::io {

/// Refuses text that is no JSON object, nests deeply or repeats a key. A flaw begins with
/// `subject`.
nlohmann::json parse_json_object(std::string_view text, std::string_view subject);

bool is_object_of_strings(const nlohmann::json& value);

}  // namespace tg::io
