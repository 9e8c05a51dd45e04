// A tokenizer's normalizer and pre-tokenizer: from a text to its words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "checkpoint/config.hpp"

namespace tg::models {

using Words = std::vector<std::string>;
using Normalizer = std::function<std::string(std::string)>;
using PreTokenizer = std::function<Words(Words)>;

/// An empty description changes nothing.
Normalizer normalizer_of(const Config& description);
PreTokenizer pre_tokenizer_of(const Config& description);

/// Undoes ByteLevel's alphabet. A token with other characters stands for itself.
std::string bytes_of_token(const std::string& token);

}  // namespace tg::models
