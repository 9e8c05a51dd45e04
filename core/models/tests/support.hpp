// Tiny models, whose answers are known from how they are made.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/tests/support.hpp"
#include "tg/models.hpp"
#include "tg/ops.hpp"
#include "tg/random.hpp"
#include "tg/safetensors.hpp"

namespace tg::models {

using NamedTensors = std::map<std::string, Tensor>;
using Texts = std::vector<std::string>;

#define CHECK_REFUSED(expression, cause) CHECK_THROWS_WITH(expression, ContainsSubstring(cause))

/// Sets environment variables until the end of the scope.
class Variables {
 public:
  Variables() = default;
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() {
    for (const auto& [name, value] : before_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  /// An empty value unsets it.
  void set(const std::string& name, const std::string& value) {
    const char* old = std::getenv(name.c_str());
    before_.try_emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

struct ModelFolder : Folder {
  /// Replaces the first `old` in a file.
  void edit(const std::string& file, const std::string& old, const std::string& with) const {
    std::string text = read(file);
    write(file, text.replace(text.find(old), old.size(), with));
  }
  Tokenizer tokenizer() const { return Tokenizer::from_pretrained(path()); }
};

/// A Llama with 16 tokens, of which 8, 9 and 10 are the bytes of "中". With `is_random` false, only
/// the last token decides the next:
/// - a newline, "a", "b", "c" and the end follow one another;
/// - "d" and "中" take turns for ever;
/// - each of the last four is followed by one of them, with the `chances`.
struct TinyLlama : ModelFolder {
  static constexpr std::array chances{0.5, 0.3, 0.15, 0.05};

  explicit TinyLlama(bool is_random = false) {
    write("config.json", R"({"model_type": "llama", "hidden_size": 16, "num_hidden_layers": 2,
      "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 2048})");
    write("tokenizer.json", R"({
      "added_tokens": [{"id": 0, "content": "<e>", "special": true},
                       {"id": 1, "content": "<s>", "special": true}],
      "normalizer": null, "post_processor": null, "decoder": {"type": "ByteLevel"},
      "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
      "model": {"type": "BPE", "merges": ["a b"], "vocab": {
        "<e>": 0, "<s>": 1, "a": 2, "b": 3, "c": 4, "d": 5, "Ġ": 6, "Ċ": 7, "ä": 8, "¸": 9, "Ń": 10,
        "ab": 11, "<": 12, "|": 13, ">": 14, "e": 15}}})");
    write("tokenizer_config.json", is_random ? "{}" : R"({"eos_token": "<e>"})");
    write("chat_template.jinja",
          "{% for m in messages %}<s>{{ m.content }}<e>{% endfor %}<s>{{ '\\n' }}");

    manual_seed(0);
    const auto matrix = [&](std::int64_t rows) {
      return randn({rows, 16}) * (is_random ? 0.4 : 0);
    };
    const Tensor unit = full({16}, is_random ? 1 : 0.25);
    weights = {{"model.embed_tokens.weight", is_random ? matrix(16) : eye(16, 16)},
               {"model.norm.weight", unit},
               {"lm_head.weight", is_random ? matrix(16) : successors()}};
    for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
      for (const char* name : {"input_layernorm", "post_attention_layernorm"})
        weights[layer + name + ".weight"] = unit;
      for (const char* name : {"self_attn.q", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"})
        weights[layer + name + "_proj.weight"] = matrix(16);
      for (const char* name : {"self_attn.k", "self_attn.v"})
        weights[layer + name + "_proj.weight"] = matrix(8);
    }
    save_safetensors(weights, *this / "model.safetensors");
  }

  CausalLM load(const LoadOptions& options = {}) const {
    return CausalLM::from_pretrained(path(), options);
  }

  NamedTensors weights;

 private:
  /// The logits, as [next, last].
  static Tensor successors() {
    std::vector<float> table(256, -100);
    for (const auto& [last, next] :
         std::map<int, int>{{7, 2}, {2, 3}, {3, 4}, {4, 0}, {5, 8}, {8, 9}, {9, 10}, {10, 5}})
      table[next * 16 + last] = 0;
    for (int next = 12; next < 16; ++next)
      std::fill_n(&table[next * 16 + 12], 4, std::log(chances[next - 12]));
    return tensor(table).view({16, 16});
  }
};

/// A DistilBERT with random weights, which takes 32 tokens.
struct TinyBert : ModelFolder {
  TinyBert() {
    write("config.json", R"({"model_type": "distilbert", "n_layers": 1, "n_heads": 2,
      "id2label": {"0": "NO", "1": "YES"}})");
    write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##b\n,\n[\n]\ncafe\n中\n");
    manual_seed(0);
    const std::string embeddings = "distilbert.embeddings.",
                      layer = "distilbert.transformer.layer.0.";
    NamedTensors weights{{embeddings + "word_embeddings.weight", randn({13, 8})},
                         {embeddings + "position_embeddings.weight", randn({32, 8})},
                         {"pre_classifier.weight", randn({8, 8}) * 0.4},
                         {"classifier.weight", randn({2, 8}) * 0.4}};
    for (const char* name : {"attention.q_lin", "attention.k_lin", "attention.v_lin",
                             "attention.out_lin", "ffn.lin1", "ffn.lin2"})
      weights[layer + name + ".weight"] = randn({8, 8}) * 0.4;
    for (const std::string& name :
         {embeddings + "LayerNorm", layer + "sa_layer_norm", layer + "output_layer_norm"}) {
      weights[name + ".weight"] = ones({8});
      weights[name + ".bias"] = zeros({8});
    }
    save_safetensors(weights, *this / "model.safetensors");
  }
};

}  // namespace tg::models
