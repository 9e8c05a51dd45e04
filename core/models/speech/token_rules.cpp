#include "speech/token_rules.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "hub/fail.hpp"
#include "speech/log_mel.hpp"

namespace tg::models {
namespace {

constexpr float impossible = -std::numeric_limits<float>::infinity();
/// Multilingual models have a vocabulary of at least this.
constexpr std::int64_t multilingual_vocabulary = 51'865;

void forbid(std::span<float> logits) { std::ranges::fill(logits, impossible); }

}  // namespace

double log_sum_exp(std::span<const float> logits) {
  const float most = *std::ranges::max_element(logits);
  if (most == impossible) return most;
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - most);
  return most + std::log(sum);
}

TokenRules::TokenRules(const Config& settings, const Tokenizer& tokenizer, std::int64_t vocabulary)
    : latest_first_time_(settings.get<std::int64_t>("max_initial_timestamp_index", 50)),
      never_(settings.get("suppress_tokens", TokenIds())),
      never_first_(settings.get("begin_suppress_tokens", TokenIds())) {
  const auto id_of = [&](const char* token) {
    const std::int64_t id = tokenizer.token_to_id(token).value_or(-1);
    if (id < 1 || id + 1 >= vocabulary) fail("the model lacks Whisper's token {}", token);
    return id;
  };
  start = id_of("<|startoftranscript|>");
  end = id_of("<|endoftext|>");
  transcribe_ = id_of("<|transcribe|>");
  translate_ = id_of("<|translate|>");
  untimed_ = id_of("<|notimestamps|>");
  if (latest_first_time_ < 0) settings.refuse("max_initial_timestamp_index");
  for (TokenIds* ids : {&never_, &never_first_})
    std::erase_if(*ids, [&](std::int64_t id) { return id < 0 || id >= vocabulary; });
  if (!settings.get("is_multilingual", vocabulary >= multilingual_vocabulary)) return;
  for (std::int64_t id = start + 1; id < translate_; ++id) {
    const std::string token = tokenizer.decode({id}, false);
    if (token.size() > 4) languages_.emplace_back(token.substr(2, token.size() - 4), id);
  }
}

void TokenRules::check(const TranscribeOptions& options) const {
  if (languages_.empty() &&
      (options.translate || (options.language != "en" && !options.language.empty())))
    fail("the model knows only English");
  if (!options.language.empty()) prompt(options.language, options.translate, false);
}

std::string TokenRules::likeliest_language(const std::vector<float>& logits) const {
  const auto score = [&](const auto& language) { return logits[language.second]; };
  return languages_.empty() ? "en" : std::ranges::max_element(languages_, {}, score)->first;
}

double TokenRules::chance_of_no_speech(const std::vector<float>& logits) const {
  // Its name differs between the models, but not its place.
  return std::exp(logits[untimed_ - 1] - log_sum_exp(logits));
}

TokenIds TokenRules::prompt(const std::string& language, bool translates, bool is_timed) const {
  TokenIds ids;
  for (const auto& [code, id] : languages_) {
    if (code == language) ids = {id, translates ? translate_ : transcribe_};
  }
  if (ids.empty() && !languages_.empty())
    fail("the model has no language '{:.40}'; give a code such as en, de or zh", language);
  if (!is_timed) ids.push_back(untimed_);
  return ids;
}

void TokenRules::restrict(std::span<float> logits, const TokenIds& text, bool is_timed) const {
  for (const std::int64_t id : never_) logits[id] = impossible;
  if (text.empty()) {
    for (const std::int64_t id : never_first_) logits[id] = impossible;
  }
  logits[untimed_] = impossible;
  if (is_timed) return restrict_times(logits, text);
  forbid(logits.subspan(untimed_));
}

/// A phrase is a time, words and a later time.
void TokenRules::restrict_times(std::span<float> logits, const TokenIds& text) const {
  const std::span<float> words = logits.first(untimed_), times = logits.subspan(untimed_ + 1);
  if (text.empty()) {
    forbid(words);
    return forbid(times.subspan(std::min(latest_first_time_, std::ssize(times) - 1) + 1));
  }
  const auto is_a_time = [&](std::int64_t token) { return is_time(token); };
  const auto count = std::ranges::count_if(text, is_a_time);
  if (count == 0) return;
  const bool is_within_phrase = count % 2 == 1;
  const std::int64_t latest = *std::find_if(text.rbegin(), text.rend(), is_a_time) - untimed_ - 1;
  forbid(times.first(is_within_phrase ? latest + 1 : latest));
  if (is_time(text.back())) forbid(is_within_phrase ? times : logits.first(end));
  // Many times share the chance that the phrase ends here.
  if (log_sum_exp(times) > *std::ranges::max_element(words)) forbid(words);
}

std::int64_t TokenRules::offset_of(std::int64_t time) const {
  return (time - untimed_ - 1) * 2 * hop_samples;
}

}  // namespace tg::models
