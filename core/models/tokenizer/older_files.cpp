#include "tokenizer/older_files.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "hub/fail.hpp"
#include "tokenizer/unicode.hpp"

namespace tg::models {
namespace {

using Json = nlohmann::json;

std::vector<std::string> lines_of(const std::string& path) {
  const std::string text = read_text(path);
  if (repaired_utf8(text) != text) fail("cannot read '{}': it is not UTF-8", path);
  std::istringstream stream(text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  return lines;
}

/// Lists the token as a special one, and returns it with its id.
Json make_special(Json& description, const std::string& token) {
  const Json& vocabulary = description["model"]["vocab"];
  if (!vocabulary.contains(token))
    fail("a tokenizer's vocabulary lacks its special token '{:.80}'", token);
  description["added_tokens"].push_back(
      {{"id", vocabulary.at(token)}, {"content", token}, {"special", true}, {"normalized", false}});
  return Json::array({token, vocabulary.at(token)});
}

Json word_pieces(const std::string& path, const Config& settings) {
  Json description = Json::parse(R"({
    "normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "continuing_subword_prefix": "##"},
    "post_processor": {"type": "BertProcessing"}, "decoder": {"type": "WordPiece"}})");
  Json& normalizer = description["normalizer"];
  normalizer["lowercase"] = settings.get("do_lower_case", true);
  normalizer["handle_chinese_chars"] = settings.get("tokenize_chinese_chars", true);
  if (settings.has("strip_accents"))
    normalizer["strip_accents"] = settings.get<bool>("strip_accents");
  std::int64_t id = 0;
  for (const std::string& token : lines_of(path)) description["model"]["vocab"][token] = id++;
  description["model"]["unk_token"] =
      make_special(description, token_in_role(settings, "unk_token", "[UNK]"))[0];
  description["post_processor"]["cls"] =
      make_special(description, token_in_role(settings, "cls_token", "[CLS]"));
  description["post_processor"]["sep"] =
      make_special(description, token_in_role(settings, "sep_token", "[SEP]"));
  make_special(description, token_in_role(settings, "pad_token", "[PAD]"));
  make_special(description, token_in_role(settings, "mask_token", "[MASK]"));
  return description;
}

Json byte_pairs(const Config& vocabulary, const std::string& merges, const Config& settings) {
  const std::string kind = settings.text("tokenizer_class", "GPT2");
  if (!kind.starts_with("GPT2") && !kind.starts_with("CLIP")) settings.refuse("tokenizer_class");
  Json description = Json::parse(kind.starts_with("GPT2") ? R"({
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"}})"
                                                          : R"({
    "normalizer": {"normalizers": [{"type": "NFC"},
      {"type": "Replace", "pattern": {"Regex": "\\s+"}, "content": " "}, {"type": "Lowercase"}]},
    "pre_tokenizer": {"pretokenizers": [
      {"type": "Split", "behavior": "Removed", "invert": true,
       "pattern": {"Regex": "'s|'t|'re|'ve|'m|'ll|'d|\\p{L}+|\\p{N}|[^\\s\\p{L}\\p{N}]+"}},
      {"type": "ByteLevel", "add_prefix_space": false}]},
    "model": {"end_of_word_suffix": "</w>", "unk_token": "<|endoftext|>"},
    "post_processor": {"type": "RobertaProcessing"}, "decoder": {"type": "ByteLevel"}})");
  std::vector<std::string> pairs = lines_of(merges);
  std::erase_if(
      pairs, [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
  description["model"]["vocab"] = vocabulary.json();
  description["model"]["merges"] = pairs;
  const Json end = make_special(description, token_in_role(settings, "eos_token", "<|endoftext|>"));
  if (kind.starts_with("GPT2")) return description;
  description["post_processor"]["cls"] =
      make_special(description, token_in_role(settings, "bos_token", "<|startoftext|>"));
  description["post_processor"]["sep"] = end;
  return description;
}

/// Adds the tokens that the model got after its vocabulary was made.
Json with_added_tokens(Json description, const Config& settings, const Config& ids) {
  const Config described = settings["added_tokens_decoder"];
  for (const auto& entry : described.json().items()) {
    Json token = described[entry.key()].json();
    token["id"] = Json::parse(entry.key(), nullptr, false);
    if (!token["id"].is_number_integer()) settings.refuse("added_tokens_decoder");
    description["added_tokens"].push_back(token);
  }
  if (!described.json().empty()) return description;
  for (const auto& entry : ids.json().items()) {
    description["added_tokens"].push_back(
        {{"id", entry.value()}, {"content", entry.key()}, {"normalized", true}});
  }
  return description;
}

}  // namespace

std::string token_in_role(const Config& settings, const std::string& role,
                          const std::string& fallback) {
  const bool is_object = settings.has(role) && settings.json().at(role).is_object();
  return is_object ? settings[role].text("content") : settings.text(role, fallback);
}

Config describe_tokenizer(const Repository& repository, const std::string& folder,
                          const Config& settings) {
  if (repository.find(folder + "tokenizer.json")) return {repository, folder + "tokenizer.json"};
  const std::string origin = fmt::format("the tokenizer of '{}'", repository.name());
  const auto pieces = repository.find(folder + "vocab.txt");
  const auto merges = pieces ? std::nullopt : repository.find(folder + "merges.txt");
  if (!pieces && !merges) return {repository, folder + "tokenizer.json"};
  Json description = pieces ? word_pieces(*pieces, settings)
                            : byte_pairs({repository, folder + "vocab.json"}, *merges, settings);
  return {with_added_tokens(std::move(description), settings,
                            Config::if_present(repository, folder + "added_tokens.json")),
          origin};
}

}  // namespace tg::models
