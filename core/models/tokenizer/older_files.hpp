#pragma once

#include "checkpoint/config.hpp"

namespace tg::models {

/// The folder's tokenizer.json. A model that has none gets the like of it made from BERT's
/// vocab.txt, or from GPT-2's or CLIP's vocab.json and merges.txt. `settings` is
/// tokenizer_config.json.
Config describe_tokenizer(const Repository& repository, const std::string& folder,
                          const Config& settings);

/// The token with a role such as "pad_token", or `fallback`.
std::string token_in_role(const Config& settings, const std::string& role,
                          const std::string& fallback = "");

}  // namespace tg::models
