// Trains a small convnet on any folder of MNIST-format files, and prints its test accuracy.
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <map>
#include <string>
#include <tg/tg.hpp>

namespace nn = tg::nn;
using Flags = std::map<std::string, std::string>;
using BadUsage = std::invalid_argument;
constexpr const char* usage =
    "usage: tg-mnist [--data DIR] [--steps N] [--batch N] [--seed N] [--test-samples N] "
    "[--save FILE] [--load FILE] [--version]";

std::int64_t number(Flags& flags, const std::string& name, std::int64_t least) {
  const std::string& text = flags[name];
  std::int64_t n = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), n);
  if (error == std::errc() && *end == '\0' && n >= least) return n;
  throw BadUsage(name + " needs a whole number from " + std::to_string(least) + ", not " + text);
}

void run(Flags& flags) {
  const auto steps = number(flags, "--steps", 0), batch = number(flags, "--batch", 1);
  const auto samples = flags["--test-samples"].empty() ? -1 : number(flags, "--test-samples", 1);
  tg::manual_seed(number(flags, "--seed", 0));
  const auto data = tg::data::load_mnist(flags["--data"]);
  nn::Sequential net(nn::Conv2d(1, 32, 5), nn::ReLU(), nn::Conv2d(32, 32, 5), nn::ReLU(),
                     nn::BatchNorm2d(32), nn::MaxPool2d(2), nn::Conv2d(32, 64, 3), nn::ReLU(),
                     nn::Conv2d(64, 64, 3), nn::ReLU(), nn::BatchNorm2d(64), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(576, 10));
  if (!flags["--load"].empty()) net->load_state_dict(tg::load_safetensors(flags["--load"]));

  tg::optim::Adam optimizer(net->parameters());
  for (std::int64_t step = 1; step <= steps; ++step) {
    const auto picks = tg::randint(data.train_images.size(0), {batch});
    const auto logits = net(data.train_images[picks].to(tg::kFloat32));
    const auto loss = nn::functional::cross_entropy(logits, data.train_labels[picks]);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (std::error_code none; !std::filesystem::is_character_file("/dev/stderr", none)) continue;
    std::fprintf(stderr, "\r[%-40s] step %s, loss %.4f%s",
                 std::string(40 * step / steps, '#').c_str(), std::to_string(step).c_str(),
                 loss.item<double>(), step < steps ? " " : "\n");
  }
  if (!flags["--save"].empty()) tg::save_safetensors(net->state_dict(), flags["--save"]);

  const tg::NoGradGuard no_grad;
  net->eval();
  const auto end = samples < 0 ? data.test_labels.size(0) : samples;
  const auto images = data.test_images.slice(0, 0, end), labels = data.test_labels.slice(0, 0, end);
  double right = 0;
  for (std::int64_t i = 0; i < images.size(0); i += 500) {
    const auto guesses = net(images.slice(0, i, i + 500).to(tg::kFloat32)).argmax(1);
    right += (guesses == labels.slice(0, i, i + 500)).sum().item<double>();
  }
  std::printf("test accuracy %.2f%%\n", 100 * right / static_cast<double>(images.size(0)));
}

int main(int argc, char** argv) try {
  // clang-format off
  Flags flags{{"--data", "/usr/share/datasets/fashion-mnist"}, {"--steps", "70"}, {"--seed", "0"},
              {"--batch", "512"}, {"--test-samples", ""}, {"--save", ""}, {"--load", ""}};
  // clang-format on
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i], name = word.substr(0, word.find('='));
    if (name == "--help" || name == "-h") return std::puts(usage) < 0;
    if (name == "--version") return std::printf("tg-mnist %s\n", tg::version()) < 0;
    if (!flags.contains(name)) throw BadUsage("unknown flag " + name + "; " + usage);
    flags[name] = name != word ? word.substr(name.size() + 1) : ++i < argc ? argv[i] : "";
    if (flags[name].empty()) throw BadUsage(name + " needs a value; " + usage);
  }
  run(flags);
} catch (const std::exception& error) {
  std::fprintf(stderr, "tg-mnist: %s\n", error.what());
  return dynamic_cast<const BadUsage*>(&error) != nullptr ? 2 : 1;
}
