// Saves what tg-model does not print, as safetensors:
//   media_values speech MODEL AUDIO OUT TOKEN...
//   media_values image MODEL IMAGE OUT
#include <cstdio>
#include <tg/creation.hpp>
#include <tg/image.hpp>
#include <tg/models.hpp>
#include <tg/safetensors.hpp>

int main(int argc, char** argv) try {
  using namespace tg::models;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "speech") {
    TokenIds tokens;
    for (std::size_t i = 4; i < words.size(); ++i) tokens.push_back(std::stoll(words[i]));
    const auto model = SpeechRecognizer::from_pretrained(words.at(1));
    const std::vector<float> samples = read_audio(words.at(2));
    const tg::Tensor text = tg::tensor(model.transcribe(samples).text).to(tg::kUInt8);
    tg::save_safetensors({{"logits", model.logits(samples, tokens)}, {"text", text}}, words.at(3));
  } else {
    const auto model = ImageClassifier::from_pretrained(words.at(1));
    const tg::Tensor input = model.preprocess(tg::vision::read_image(words.at(2))).unsqueeze(0);
    tg::save_safetensors({{"input", input}, {"logits", model.logits(input)}}, words.at(3));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
