#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tg/models/hub.hpp"
#include "tg/tensor.hpp"

namespace tg::models {

using TokenIds = std::vector<std::int64_t>;

struct EncodeOptions {
  /// Adds what the model expects around a text, such as [CLS] and [SEP].
  bool add_special_tokens = true;
  /// If above 0, the text's last tokens are cut off to leave so many in all.
  std::int64_t max_length = 0;
  /// A batch is padded to its longest text, rounded up to a multiple of this.
  std::int64_t pad_to_multiple_of = 1;
  bool pad_left = false;
  /// Of a batch. Unset means the default device.
  std::optional<Device> device;
};

/// Each is int64 [texts, length]. The mask is 0 at padding, and 1 elsewhere.
struct Batch {
  Tensor input_ids, attention_mask;
};

struct Message {
  /// Such as "system", "user" or "assistant".
  std::string role;
  std::string content;
};

/// Byte-level BPE, CLIP's BPE or WordPiece. Copies share their tables, and threads may use one.
/// Text that is not UTF-8 is an Error.
class TG_MODELS_API Tokenizer {
 public:
  /// Reads tokenizer.json, or else vocab.txt, or vocab.json with merges.txt. A component that is
  /// not supported is refused by name.
  static Tokenizer from_pretrained(const std::string& name, const LoadOptions& options = {});
  /// `folder` is empty, or such as "tokenizer/".
  explicit Tokenizer(const Repository& repository, const std::string& folder = "");

  TokenIds encode(std::string_view text, const EncodeOptions& options = {}) const;
  Batch encode_batch(const std::vector<std::string>& texts,
                     const EncodeOptions& options = {}) const;
  /// Bytes that make no character come out as U+FFFD.
  std::string decode(const TokenIds& ids, bool skip_special_tokens = true) const;

  bool has_chat_template() const;
  /// The conversation in the model's format, up to where the assistant's answer starts.
  std::string apply_chat_template(const std::vector<Message>& messages) const;
  /// Its tokens. What looks like a special token in a message stays ordinary text.
  TokenIds encode_chat(const std::vector<Message>& messages) const;

  std::int64_t vocab_size() const;
  std::optional<std::int64_t> token_to_id(std::string_view token) const;
  /// Of a role in tokenizer_config.json, such as "eos_token".
  std::optional<std::int64_t> special_token_id(const std::string& role) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace tg::models
