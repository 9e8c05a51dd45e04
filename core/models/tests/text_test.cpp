// Generating and classifying.

#include <cstdio>
#include <thread>

#include "support.hpp"
#include "tg/runtime.hpp"

namespace tg::models {
namespace {

using End = Generation::End;

/// Whether each token is the likeliest after the whole text before it, where no cache is reused.
bool is_greedy(const CausalLM& model, TokenIds text, const TokenIds& tokens) {
  const std::int64_t start = std::ssize(text) - 1;
  text.insert(text.end(), tokens.begin(), tokens.end());
  return model.logits(text)
             .narrow(0, start, std::ssize(tokens))
             .argmax(1)
             .to_vector<std::int64_t>() == tokens;
}

std::int64_t kernels_and_plans() {
  const Statistics counts = statistics();
  return counts.kernels_compiled + counts.disk_cache_hits + counts.plans_made;
}

}  // namespace

TEST_CASE_METHOD(TinyLlama, "generation streams whole characters, and says why it ended") {
  const CausalLM model = load();
  Texts pieces;
  GenerateOptions options{.max_new_tokens = 6, .on_text = [&](std::string_view text) {
                            pieces.emplace_back(text);
                            return true;
                          }};
  const Generation cut = model.generate("d", options);
  CHECK(cut.tokens == TokenIds{8, 9, 10, 5, 8, 9});
  CHECK(pieces == Texts{"", "", "中", "d", "", "", "\uFFFD"});
  CHECK((cut.text == "中d\uFFFD" && cut.end == End::MaxNewTokens));

  const Generation answer = model.chat({{"user", "d"}});
  CHECK((answer.text == "abc" && answer.end == End::StopToken));
  const Generation last = model.generate(TokenIds(2045, 5));
  CHECK((last.text == "中" && last.end == End::ContextFull));
  CHECK(model.generate("a", {.max_new_tokens = 0}).tokens.empty());

  write("generation_config.json", R"({"eos_token_id": [9, 4]})");
  CHECK(load().generate("a").text == "b");
}

TEST_CASE_METHOD(TinyLlama, "generation can be cancelled, and the model goes on working") {
  const CausalLM model = load();
  const Generation refused = model.generate("a", {.on_text = [](auto /*text*/) { return false; }});
  CHECK((refused.text == "b" && refused.end == End::Cancelled));

  std::atomic<bool> cancel = false;
  const GenerateOptions options{.on_text =
                                    [&](std::string_view text) {
                                      if (text == "d") std::thread([&] { cancel = true; }).join();
                                      return true;
                                    },
                                .cancel = &cancel};
  const Generation stopped = model.generate("d", options);
  CHECK((stopped.text == "中d" && stopped.end == End::Cancelled));
  const std::int64_t launched = statistics().kernels_launched;
  CHECK(model.generate(TokenIds(500, 2), options).end == End::Cancelled);
  CHECK(statistics().kernels_launched == launched);

  CHECK_THROWS_WITH(model.generate("d", {.on_text = [](auto) -> bool { throw Error("mine"); }}),
                    "mine");
  std::string other;
  std::thread thread([&] { other = model.generate("\n").text; });
  CHECK(model.generate("a").text == "bc");
  thread.join();
  CHECK(other == "abc");
}

TEST_CASE_METHOD(TinyLlama, "tokens are drawn with the chances that the options leave") {
  const CausalLM model = load();
  const auto check_shares = [&](GenerateOptions options, std::array<double, 4> weights) {
    options.max_new_tokens = 1000;
    options.seed = 1;
    const TokenIds tokens = model.generate("e", options).tokens;
    for (int i = 0; i < 4; ++i) {
      const double chance = weights[i] / (weights[0] + weights[1] + weights[2] + weights[3]);
      const double deviation = std::sqrt(1000 * chance * (1 - chance));
      CHECK(std::abs(std::ranges::count(tokens, 12 + i) - 1000 * chance) <= 4 * deviation);
    }
  };
  check_shares({.temperature = 0}, {1, 0, 0, 0});
  check_shares({.temperature = 1}, chances);
  check_shares({.temperature = 0.5}, {0.25, 0.09, 0.0225, 0.0025});
  check_shares({.temperature = 1, .top_k = 3}, {0.5, 0.3, 0.15, 0});
  check_shares({.temperature = 1, .top_p = 0.6}, {0.5, 0.3, 0, 0});
  // Of the two that top_k leaves, the first has 0.625.
  check_shares({.temperature = 1, .top_k = 2, .top_p = 0.6}, {1, 0, 0, 0});

  const auto drawn = [&](std::optional<std::uint64_t> seed) {
    return model.generate("e", {.temperature = 1, .seed = seed}).tokens;
  };
  CHECK((drawn(1) == drawn(1) && drawn(1) != drawn(2) && drawn({}) != drawn({})));
}

TEST_CASE("the key-value cache changes no token, and compiles nothing after the second") {
  const TinyLlama tiny(true);
  const CausalLM model = tiny.load();
  TokenIds prompt = randint(16, {150}).to_vector<std::int64_t>();
  std::vector<std::int64_t> made;
  const TokenIds tokens = model
                              .generate(prompt, {.max_new_tokens = 200,
                                                 .on_text =
                                                     [&](auto /*text*/) {
                                                       made.push_back(kernels_and_plans());
                                                       return true;
                                                     }})
                              .tokens;
  REQUIRE(tokens.size() == 200);
  CHECK(made[1] == made.back());
  CHECK(is_greedy(model, prompt, tokens));

  prompt[140] = 15 - prompt[140];
  const std::int64_t before = kernels_and_plans();
  const TokenIds others = model.generate(prompt, {.max_new_tokens = 200}).tokens;
  CHECK(kernels_and_plans() == before);
  CHECK(is_greedy(model, prompt, others));
}

TEST_CASE_METHOD(TinyLlama, "a prompt takes no copy of the key-value cache") {
  const CausalLM model = load();
  model.generate("d", {.max_new_tokens = 1});
  trim();
  model.generate("cba", {.max_new_tokens = 1});
  // Keys and values, for 2 layers and 1024 tokens, of 8 floats each.
  CHECK(statistics().peak_bytes - statistics().bytes_in_use < 2 * 2 * 1024 * 8 * 4);
}

TEST_CASE_METHOD(TinyLlama, "weights are held in a narrower dtype") {
  const DType dtype = GENERATE(kBFloat16, kFloat16, kInt8);
  const std::vector<float> logits = load({.weights = dtype}).logits({15}).to_vector<float>();
  for (int i = 0; i < 4; ++i) {
    const double exact = std::log(chances[i]);
    // int8 has 127 steps up to a row's largest weight, which is 100.
    const int bits = dtype == kBFloat16 ? 7 : 10;
    const double step = dtype == kInt8 ? 100.0 / 127 : std::ldexp(1, std::ilogb(exact) - bits);
    CHECK(logits[12 + i] == Approx(std::round(exact / step) * step).epsilon(1e-4));
  }
}

TEST_CASE_METHOD(TinyLlama, "what a model cannot take is refused with the cause") {
  const CausalLM model = load();
  CHECK_REFUSED(model.generate(""), "the prompt is empty");
  CHECK_REFUSED(model.generate(TokenIds(2049)), "2049 tokens, and the model takes at most 2048");
  CHECK_REFUSED(model.logits({16}), "no token 16");
  CHECK_REFUSED(model.generate("a", {.temperature = -1}), "temperature");
  CHECK_REFUSED(model.generate("a", {.top_p = 0}), "top_p");
  CHECK_REFUSED(load({.weights = kInt32}), "not int32");
  CHECK_REFUSED(TextClassifier::from_pretrained(path()), R"("model_type": "llama")");

  const std::string clean = read("config.json");
  for (const auto& [old, with, cause] : std::vector<std::array<std::string, 3>>{
           {"llama", "mamba", "mamba"},
           {"{", R"({"rope_scaling": {"rope_type": "yarn"},)", "yarn"},
           {"{", R"({"hidden_act": "mish",)", "mish"},
           {R"(heads": 4)", R"(heads": 0)", R"("num_attention_heads": 0)"},
           {R"(layers": 2)", R"(layers": "2")", "num_hidden_layers"},
           {R"(layers": 2)", R"(layers": 3)", "no tensor named 'model.layers.2."},
           {"hidden_size", "size", "lacks 'hidden_size'"}}) {
    write("config.json", clean);
    edit("config.json", old, with);
    CHECK_REFUSED(load(), cause);
  }
}

TEST_CASE_METHOD(TinyBert, "a text's label does not depend on its batch") {
  const auto classify = TextClassifier::from_pretrained(path());
  CHECK(classify.id2label() == Texts{"NO", "YES"});
  CHECK(classify({}).empty());
  Texts texts(17, "a b");
  texts[1] = "";
  texts[2] = std::string(100, ',');
  const std::vector<Prediction> all = classify(texts);
  REQUIRE(all.size() == 17);
  CHECK(all[0].score != Approx(all[1].score));
  for (const int i : {0, 1, 2, 16}) {
    const Batch alone = classify.tokenizer().encode_batch({texts[i]}, {.max_length = 32});
    const std::vector<float> logits = classify.logits(alone).to_vector<float>();
    CHECK(all[i].label == (logits[1] > logits[0] ? "YES" : "NO"));
    CHECK(all[i].score == Approx(1 / (1 + std::exp(-std::abs(logits[1] - logits[0])))));
  }
}

// The expected values are from transformers, in float32.
TEST_CASE("SmolLM2 answers as in transformers", "[.real]") {
  const std::string name = "HuggingFaceTB/SmolLM2-135M-Instruct";
  try {
    Repository(name).get("config.json");
  } catch (const Error& error) {
    std::printf("skipped, since the hub cannot be reached: %s\n", error.what());
    std::exit(77);
  }
  const Generation answer = CausalLM::from_pretrained(name).chat({{"user", "Why is the sky blue?"}},
                                                                 {.max_new_tokens = 32});
  CHECK(
      answer.text ==
      "The sky is blue because of a process called Rayleigh scattering. This is the scattering of "
      "light by tiny particles in the atmosphere, specifically nitrogen and oxygen molecules.");
}

}  // namespace tg::models
