// chat and sentiment.
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <map>
#include <tg/models/text.hpp>

#include "commands.hpp"

namespace model {
namespace {

using namespace tg::models;

struct Chat {
  Source source;
  std::optional<std::string> prompt;
  std::string system, weights;
  bool raw = false;
  GenerateOptions options{.temperature = 0.7, .top_p = 0.9};
};

const std::map<std::string, tg::DType> weight_dtypes{
    {"float32", tg::kFloat32}, {"f32", tg::kFloat32},     {"bfloat16", tg::kBFloat16},
    {"bf16", tg::kBFloat16},   {"float16", tg::kFloat16}, {"f16", tg::kFloat16},
    {"int8", tg::kInt8}};

std::atomic<bool> is_interrupted = false;

/// In a conversation at a terminal, Ctrl-C ends the answer and not the program.
std::string answer(const CausalLM& model, const TokenIds& prompt, GenerateOptions options,
                   bool is_interactive) {
  options.on_text = [](std::string_view text) { return (std::cout << text << std::flush).good(); };
  options.cancel = &is_interrupted;
  is_interrupted = false;
  if (is_interactive) std::signal(SIGINT, [](int /*signal*/) { is_interrupted = true; });
  const Generation generation = model.generate(prompt, options);
  if (is_interactive) std::signal(SIGINT, SIG_DFL);
  if (!(std::cout << '\n' << std::flush)) throw tg::Error("cannot write to stdout");
  if (generation.end == Generation::End::ContextFull)
    fmt::print(stderr, "tg-model: the model's context is full\n");
  return generation.text;
}

void chat(Chat& chat) {
  if (!chat.weights.empty()) chat.source.options.weights = weight_dtypes.at(chat.weights);
  const auto model = CausalLM::from_pretrained(chat.source.name, chat.source.options);
  const Tokenizer& tokenizer = model.tokenizer();
  if (!chat.raw && !tokenizer.has_chat_template()) {
    if (!chat.system.empty()) throw tg::Error("--system needs a model with a chat format");
    fmt::print(
        stderr,
        "tg-model: the model has no chat format, so it goes on from the text as with --raw\n");
    chat.raw = true;
  }
  const bool is_interactive = !chat.prompt && isatty(STDIN_FILENO) != 0;
  std::vector<Message> messages;
  if (!chat.system.empty()) messages.push_back({"system", chat.system});
  const auto first_turn = std::ssize(messages);
  const auto respond = [&](const std::string& text) {
    if (chat.raw) return void(answer(model, tokenizer.encode(text), chat.options, is_interactive));
    messages.push_back({"user", text});
    const std::int64_t room =
        model.context_length() - std::min(chat.options.max_new_tokens, model.context_length() / 2);
    while (std::ssize(messages) > first_turn + 1 &&
           std::ssize(tokenizer.encode_chat(messages)) > room) {
      fmt::print(stderr, "tg-model: the oldest exchange no longer fits, and is forgotten\n");
      messages.erase(messages.begin() + first_turn, messages.begin() + first_turn + 2);
    }
    messages.push_back({"assistant", answer(model, tokenizer.encode_chat(messages), chat.options,
                                            is_interactive)});
  };
  if (chat.prompt) return respond(*chat.prompt);
  for (std::string line;
       std::cerr << (is_interactive ? "> " : "") && std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) respond(line);
  }
}

void add_chat(CLI::App& app) {
  const auto state = std::make_shared<Chat>();
  CLI::App& command = add_command(
      app, "chat", "Answer each line of stdin, with Llama, Qwen3 or GPT-2", state->source);
  command.option_defaults()->always_capture_default();
  command.add_option_function<std::string>(
      "--prompt", [state](const std::string& text) { state->prompt = text; }, "Answer this alone");
  CLI::Option* raw =
      command.add_flag("--raw", state->raw, "Go on from the text, with no chat format");
  command.add_option("--system", state->system, "The conversation's first message")->excludes(raw);
  command.add_option("--weights", state->weights, "Their dtype; by default the file's")
      ->check(CLI::IsMember(weight_dtypes));
  GenerateOptions& options = state->options;
  command.add_option("--temperature", options.temperature, "0 is greedy")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--top-p", options.top_p, "Keep the fewest tokens with this much probability")
      ->check(CLI::Range(0.0, 1.0));
  command.add_option("--top-k", options.top_k, "Keep so many tokens; 0 keeps all")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--max-new-tokens", options.max_new_tokens, "Of each answer")
      ->check(CLI::NonNegativeNumber);
  command.add_option("--seed", options.seed, "Makes the answers repeat");
  command.callback([state] { chat(*state); });
}

void add_sentiment(CLI::App& app) {
  const auto source = std::make_shared<Source>();
  CLI::App& command =
      add_command(app, "sentiment", "Label each text, with BERT or DistilBERT", *source);
  // CLI11 splits a text in square brackets if the option allows extra arguments. So this one is
  // never full instead, and takes those that came.
  const CLI::Option* texts = command.add_option("TEXT", "Put -- before one that begins with -")
                                 ->required()
                                 ->expected(1 << 29, 1 << 29)
                                 ->take_all();
  command.callback([source, texts] {
    for (const auto& [label, score] :
         TextClassifier::from_pretrained(source->name, source->options)(texts->results()))
      fmt::print("{} {:.4f}\n", label, score);
  });
}

}  // namespace

void add_text_commands(CLI::App& app) {
  add_chat(app);
  add_sentiment(app);
}

}  // namespace model
