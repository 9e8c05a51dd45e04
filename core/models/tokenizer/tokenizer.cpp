#include "tg/models/tokenizer.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "hub/fail.hpp"
#include "jinja/template.hpp"
#include "tg/creation.hpp"
#include "tokenizer/added_tokens.hpp"
#include "tokenizer/older_files.hpp"
#include "tokenizer/splitting.hpp"
#include "tokenizer/vocabulary.hpp"

namespace tg::models {
namespace {

/// Two noncharacters, which Unicode keeps for such use. Within what would be a special token, they
/// keep that from being found.
constexpr const char* defuser = "\uFDD0\uFDD1";
/// Of the tokens before a text, and of those after it.
constexpr std::size_t longest_frame = 1024;

std::string read_chat_template(const Repository& repository, const std::string& folder,
                               const Config& settings) {
  if (const auto file = repository.find(folder + "chat_template.jinja")) return read_text(*file);
  if (!settings.has("chat_template") || settings.json().at("chat_template").is_string())
    return settings.text("chat_template");
  for (const Config& named : settings.list("chat_template")) {
    if (named.text("name") == "default") return named.text("template");
  }
  return "";
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Config& description, Config settings, std::string chat_template)
      : settings(std::move(settings)),
        chat_template(std::move(chat_template)),
        normalize(normalizer_of(description["normalizer"])),
        split(pre_tokenizer_of(description["pre_tokenizer"])),
        vocabulary(description["model"]),
        joins_pieces(description["decoder"].text("type") == "WordPiece"),
        cleans_up(description["decoder"].get("cleanup", true)),
        piece_prefix(description["decoder"].text("prefix", "##")) {
    if (!joins_pieces && description["decoder"].text("type") != "ByteLevel")
      description.has("decoder") ? description["decoder"].refuse("type")
                                 : description.refuse("decoder");
    for (const Config& token : description.list("added_tokens")) add_token(token);
    read_frame(description["post_processor"]);
  }

  void add_token(const Config& token) {
    if (token.get("single_word", false)) token.refuse("single_word");
    const std::string content = token.text("content");
    const auto id = token.get<std::int64_t>("id");
    const bool is_normalized = token.get("normalized", false);
    vocabulary.add(content, id);
    if (token.get("special", false) && !content.empty()) {
      // Defusing such a token would make more of it.
      if (code_points(content).find_first_of(code_points(defuser)) != std::u32string::npos)
        token.refuse("content");
      special_tokens[id] = content;
    }
    (is_normalized ? normalized_tokens : raw_tokens)
        .add({is_normalized ? normalize(content) : content, id, token.get("lstrip", false),
              token.get("rstrip", false)});
  }

  void read_frame(const Config& processor) {
    const std::string type = processor.text("type", "Sequence");
    if (type == "Sequence") {
      for (const Config& step : processor.list("processors")) read_frame(step);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      for (const char* key : {"cls", "sep"}) {
        const nlohmann::json pair = processor.json().value(key, nlohmann::json());
        if (!pair.is_array() || pair.size() != 2 || !pair[1].is_number_integer())
          processor.refuse(key);
        (*key == 'c' ? opening : closing).push_back(pair[1]);
      }
    } else if (type == "TemplateProcessing") {
      TokenIds* side = &opening;
      for (const Config& item : processor.list("single")) {
        if (item.has("Sequence")) side = &closing;
        const auto ids =
            processor["special_tokens"][item["SpecialToken"].text("id")].get("ids", TokenIds());
        side->insert(side->end(), ids.begin(), ids.end());
        if (side->size() > longest_frame) processor.refuse("single");
      }
    } else if (type != "ByteLevel") {
      processor.refuse("type");
    }
  }

  TokenIds encode(std::string_view text, bool is_defused) const {
    code_points(text);
    TokenIds ids;
    raw_tokens.split(text, ids, [&](std::string_view raw) {
      normalized_tokens.split(normalize(std::string(raw)), ids, [&](std::string_view part) {
        for (const std::string& word :
             split({is_defused ? replace_all(part, defuser, "") : std::string(part)}))
          vocabulary.encode(word, ids);
      });
    });
    return ids;
  }

  std::string defused(std::string text) const {
    // The text may have the defuser itself, and must then keep it.
    text = replace_all(text, defuser, fmt::format("\uFDD0{}\uFDD1", defuser));
    for (const auto& [id, token] : special_tokens) {
      text = replace_all(text, token,
                         std::string(token).insert(to_utf8(code_points(token)[0]).size(), defuser));
    }
    return text;
  }

  std::string render(const std::vector<Message>& messages, bool defuses) const {
    if (chat_template.empty()) fail("the model has no chat template; give it plain text");
    nlohmann::json variables{{"messages", nlohmann::json::array()},
                             {"add_generation_prompt", true},
                             {"tools", nullptr},
                             {"documents", nullptr}};
    for (const auto& [role, content] : messages) {
      code_points(role + content);
      variables["messages"].push_back({{"role", defuses ? defused(role) : role},
                                       {"content", defuses ? defused(content) : content}});
    }
    for (const char* role : {"bos_token", "eos_token", "pad_token", "unk_token"}) {
      if (settings.has(role)) variables[role] = token_in_role(settings, role);
    }
    return jinja::render(chat_template, variables);
  }

  /// With the space before it, which English does not want before some marks.
  std::string piece_text(const std::string& token, bool is_first) const {
    if (is_first) return token;
    if (token.starts_with(piece_prefix)) return token.substr(piece_prefix.size());
    const auto begins = [&](const char* start) { return token.starts_with(start); };
    return cleans_up && std::ranges::any_of(
                            std::array{".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"}, begins)
               ? token
               : " " + token;
  }

  Config settings;
  std::string chat_template;
  Normalizer normalize;
  PreTokenizer split;
  Vocabulary vocabulary;
  bool joins_pieces, cleans_up;
  std::string piece_prefix;
  AddedTokens raw_tokens, normalized_tokens;
  std::map<std::int64_t, std::string> special_tokens;
  /// What stands around each text.
  TokenIds opening, closing;
};

Tokenizer Tokenizer::from_pretrained(const std::string& name, const LoadOptions& options) {
  return Tokenizer(Repository(name, options));
}

Tokenizer::Tokenizer(const Repository& repository, const std::string& folder) {
  const Config settings = Config::if_present(repository, folder + "tokenizer_config.json");
  parts_ = std::make_shared<const Parts>(describe_tokenizer(repository, folder, settings), settings,
                                         read_chat_template(repository, folder, settings));
}

TokenIds Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  const std::int64_t frame =
      options.add_special_tokens ? std::ssize(parts_->opening) + std::ssize(parts_->closing) : 0;
  if (options.max_length != 0 && options.max_length < frame)
    fail("encode: a max_length of {} has no room for the {} special tokens", options.max_length,
         frame);
  TokenIds ids = parts_->encode(text, false);
  if (options.max_length > 0) ids.resize(std::min(std::ssize(ids), options.max_length - frame));
  if (frame == 0) return ids;
  ids.insert(ids.begin(), parts_->opening.begin(), parts_->opening.end());
  ids.insert(ids.end(), parts_->closing.begin(), parts_->closing.end());
  return ids;
}

Batch Tokenizer::encode_batch(const std::vector<std::string>& texts,
                              const EncodeOptions& options) const {
  const std::int64_t unit = options.pad_to_multiple_of;
  if (unit < 1 || unit > 1 << 24)
    fail("encode_batch: pad_to_multiple_of is {}, not from 1 to 2^24", unit);
  std::vector<TokenIds> rows;
  std::int64_t length = 0;
  for (const std::string& text : texts)
    length = std::max(length, std::ssize(rows.emplace_back(encode(text, options))));
  length = (length + unit - 1) / unit * unit;
  // The mask hides it, so any token will do for a model that names none.
  const std::int64_t padding =
      special_token_id("pad_token")
          .value_or(token_to_id("[PAD]").value_or(special_token_id("eos_token").value_or(0)));
  TokenIds ids(rows.size() * length, padding), mask(ids.size());
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    const std::int64_t first =
        row * length + (options.pad_left ? length - std::ssize(rows[row]) : 0);
    std::ranges::copy(rows[row], ids.begin() + first);
    std::fill_n(mask.begin() + first, rows[row].size(), 1);
  }
  const auto matrix = [&](const TokenIds& values) {
    return from_bytes(
        std::as_bytes(std::span(values)), {std::ssize(rows), length},
        TensorOptions(options.device ? *options.device : default_device()).dtype(kInt64));
  };
  return {matrix(ids), matrix(mask)};
}

std::string Tokenizer::decode(const TokenIds& ids, bool skip_special_tokens) const {
  std::string text;
  for (const std::int64_t id : ids) {
    if (skip_special_tokens && parts_->special_tokens.contains(id)) continue;
    const std::string& token = parts_->vocabulary.token_of(id);
    text += parts_->joins_pieces ? parts_->piece_text(token, text.empty()) : bytes_of_token(token);
  }
  if (const std::string& suffix = parts_->vocabulary.word_suffix(); !suffix.empty()) {
    if (text.ends_with(suffix)) text.resize(text.size() - suffix.size());
    text = replace_all(text, suffix, " ");
  }
  return repaired_utf8(text);
}

bool Tokenizer::has_chat_template() const { return !parts_->chat_template.empty(); }

std::string Tokenizer::apply_chat_template(const std::vector<Message>& messages) const {
  return parts_->render(messages, false);
}

TokenIds Tokenizer::encode_chat(const std::vector<Message>& messages) const {
  return parts_->encode(parts_->render(messages, true), true);
}

std::int64_t Tokenizer::vocab_size() const { return parts_->vocabulary.size(); }

std::optional<std::int64_t> Tokenizer::token_to_id(std::string_view token) const {
  return parts_->vocabulary.id_of(std::string(token));
}

std::optional<std::int64_t> Tokenizer::special_token_id(const std::string& role) const {
  return parts_->settings.has(role) ? token_to_id(token_in_role(parts_->settings, role))
                                    : std::nullopt;
}

}  // namespace tg::models
