// Whole models, by way of tg::onnx and tg::models.
#include <fmt/core.h>

#include <stdexcept>

#include "tg/models.hpp"
#include "tg/onnx.hpp"
#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr const char* language_model = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr double language_weights = 134.5e6;
constexpr double layer_weights = 106.2e6;
constexpr std::int64_t prompt_tokens = 128;
constexpr std::int64_t new_tokens = 32;

/// Beside the model lie its inputs, and ONNX Runtime's first output for them.
Run prepare_onnx(const std::string& folder, const std::string& name) {
  if (folder.empty()) throw std::runtime_error("it needs --models; `tools/dev bench` passes that");
  const std::string stem = folder + "/" + name;
  const tg::onnx::Model model(stem + ".onnx");
  std::vector<tg::Tensor> inputs;
  for (const auto& input : model.inputs())
    inputs.push_back(tg::load_npy(stem + "." + input.name + ".npy"));
  auto run = [model, inputs] {
    std::vector<tg::Tensor> outputs = model(inputs);
    tg::synchronize();
    return outputs;
  };
  const tg::Tensor expected = tg::load_npy(stem + ".expected.npy");
  const auto error = ((run()[0] - expected).abs().max() / expected.abs().max()).item<double>();
  if (!(error < 1e-3))
    throw std::runtime_error(fmt::format("it differs from ONNX Runtime by {:.3}", error));
  return run;
}

tg::models::CausalLM load_language_model(tg::DType weights) {
  tg::models::LoadOptions options;
  options.weights = weights;
  return tg::models::CausalLM::from_pretrained(language_model, options);
}

std::string counting(int first, int last) {
  std::string text;
  for (int number = first; number <= last; ++number) text += fmt::format(" {},", number);
  return text;
}

/// The model keeps the prompt, so each run is `new_tokens` steps.
Run prepare_decode(tg::DType weights) {
  auto run = [model = load_language_model(weights), prompt = counting(1, 9)] {
    return model.generate(prompt, {.max_new_tokens = new_tokens});
  };
  const tg::models::Generation said = run();
  if (std::ssize(said.tokens) != new_tokens || !said.text.starts_with(counting(10, 16)))
    throw std::runtime_error("it does not go on counting, but says: " + said.text);
  return run;
}

/// Two prompts take turns, so that nothing of the one before can be kept.
Run prepare_prefill() {
  const auto model = load_language_model(tg::kFloat32);
  const tg::models::TokenIds text = model.tokenizer().encode(counting(10, 99));
  auto run = [model, text, first = std::make_shared<int>(0)] {
    const auto start = text.begin() + (*first ^= 1);
    const tg::models::TokenIds prompt(start, start + prompt_tokens);
    if (model.generate(prompt, {.max_new_tokens = 1}).tokens.at(0) != start[prompt_tokens])
      throw std::runtime_error("it does not go on counting");
  };
  run();
  return run;
}

}  // namespace

std::vector<Workload> model_workloads(const std::string& folder) {
  const std::string recipe = fmt::format(R"("model": "{}", "tokens": [{}, {}])", language_model,
                                         prompt_tokens, new_tokens);
  const auto decode = [&](const char* name, tg::DType weights) -> Workload {
    return {
        name,     [weights] { return prepare_decode(weights); },
        0,        language_weights * new_tokens * static_cast<double>(tg::element_size(weights)),
        "models", recipe};
  };
  return {{"resnet50", [&folder] { return prepare_onnx(folder, "resnet50"); }, 8.18e9, 0, "models"},
          {"minilm", [&folder] { return prepare_onnx(folder, "minilm"); }, 2.87e9, 0, "models"},
          {"prefill", prepare_prefill, 2 * layer_weights * prompt_tokens, 0, "models", recipe},
          decode("decode_bf16", tg::kBFloat16),
          decode("decode_int8", tg::kInt8)};
}

}  // namespace bench
