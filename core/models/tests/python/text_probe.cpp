// text_probe COMMAND MODEL FOLDER [WEIGHTS]: prints what tg::models makes of the texts on stdin,
// and saves their logits as FOLDER/NUMBER.npy. Each text ends with the byte FF, which UTF-8 lacks.
#include <iostream>
#include <tg/models.hpp>
#include <tg/npy.hpp>
#include <tg/runtime.hpp>

namespace {

using namespace tg::models;
using Texts = std::vector<std::string>;

void print(const TokenIds& numbers) {
  for (const std::int64_t number : numbers) std::cout << number << ' ';
  std::cout << '\xFF';
}

void encode(const Tokenizer& tokenizer, const Texts& texts) {
  for (const std::string& text : texts) {
    print(tokenizer.encode(text));
    std::cout << tokenizer.decode(tokenizer.encode(text)) << '\xFF';
  }
}

/// Roles and contents take turns.
void render(const Tokenizer& tokenizer, const Texts& texts) {
  std::vector<Message> messages;
  for (std::size_t i = 0; i + 1 < texts.size(); i += 2)
    messages.push_back({texts[i], texts[i + 1]});
  print(tokenizer.encode_chat(messages));
}

void generate(const CausalLM& model, const Texts& texts, const std::string& folder) {
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const TokenIds prompt = model.tokenizer().encode(texts[i]);
    tg::save_npy(model.logits(prompt), folder + "/" + std::to_string(i) + ".npy");
    print(model.generate(prompt, {.max_new_tokens = 32}).tokens);
  }
}

/// After each of 200 tokens.
void count_kernels(const CausalLM& model, const std::string& prompt) {
  TokenIds counts;
  const auto count = [&](std::string_view /*text*/) {
    counts.push_back(tg::statistics().kernels_compiled + tg::statistics().disk_cache_hits);
    return true;
  };
  model.generate(prompt, {.max_new_tokens = 200, .on_text = count});
  print(counts);
}

}  // namespace

int main(int argc, char** argv) try {
  const Texts arguments(argv + 1, argv + argc);
  const std::string &command = arguments.at(0), &name = arguments.at(1), &folder = arguments.at(2);
  LoadOptions options;
  for (const tg::DType dtype : {tg::kFloat32, tg::kBFloat16, tg::kFloat16, tg::kInt8}) {
    if (arguments.back() == to_string(dtype)) options.weights = dtype;
  }
  Texts texts;
  for (std::string text; std::getline(std::cin, text, '\xFF');) texts.push_back(text);

  if (command == "encode") encode(Tokenizer::from_pretrained(name), texts);
  if (command == "render") render(Tokenizer::from_pretrained(name), texts);
  if (command == "generate") generate(CausalLM::from_pretrained(name, options), texts, folder);
  if (command == "count") count_kernels(CausalLM::from_pretrained(name, options), texts.at(0));
  if (command == "classify") {
    const auto model = TextClassifier::from_pretrained(name, options);
    tg::save_npy(model.logits(model.tokenizer().encode_batch(texts)), folder + "/0.npy");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
