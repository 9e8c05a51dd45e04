// One training step of a small language model: forward, backward and Adam.
#include <fmt/core.h>

#include <cmath>
#include <memory>
#include <stdexcept>

#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

struct Transformer {
  static constexpr std::int64_t layers = 4;
  static constexpr std::int64_t width = 256;
  static constexpr std::int64_t heads = 4;
  static constexpr std::int64_t texts = 8;
  static constexpr std::int64_t length = 128;
  static constexpr std::int64_t words = 1024;

  struct Block {
    tg::nn::LayerNorm first_norm{tg::nn::LayerNormOptions({width})};
    tg::nn::LayerNorm second_norm{tg::nn::LayerNormOptions({width})};
    tg::nn::Linear project{width, 3 * width}, mix{width, width};
    tg::nn::Linear up{width, 4 * width}, down{4 * width, width};
  };

  tg::Tensor loss() const {
    tg::Tensor x = embedding(tokens);
    for (const Block& b : blocks) {
      const tg::Tensor qkv = b.project(b.first_norm(x))
                                 .reshape({texts, length, 3, heads, -1})
                                 .permute({2, 0, 3, 1, 4});
      const tg::Tensor mixed =
          tg::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, true);
      x = x + b.mix(mixed.transpose(1, 2).reshape({texts, length, width}));
      x = x + b.down(tg::gelu(b.up(b.second_norm(x))));
    }
    return tg::nn::functional::cross_entropy(head(x).flatten(0, 1), targets);
  }

  std::vector<tg::Tensor> parameters() const {
    std::vector<tg::Tensor> all;
    const auto add = [&](const auto&... modules) {
      for (const auto& own : {modules->parameters()...})
        all.insert(all.end(), own.begin(), own.end());
    };
    add(embedding, head);
    for (const Block& b : blocks) add(b.first_norm, b.project, b.mix, b.second_norm, b.up, b.down);
    return all;
  }

  tg::nn::Embedding embedding{words, width};
  std::vector<Block> blocks = std::vector<Block>(layers);
  tg::nn::Linear head{width, words};
  tg::Tensor tokens = tg::randint(words, {texts, length}).realize();
  tg::Tensor targets = tg::randint(words, {texts * length}).realize();
};

/// A short step against the gradient has to lower the loss by as much as the gradient says.
void check_descent(const Transformer& model) {
  constexpr double fall = 2e-3;
  const tg::Tensor before = model.loss();
  before.backward();
  const tg::NoGradGuard no_grad;
  tg::Tensor squares = tg::zeros({});
  for (const tg::Tensor& parameter : model.parameters())
    squares = squares + parameter.grad().square().sum();
  const double rate = fall / squares.item<double>();
  const auto start = before.item<double>();
  for (const tg::Tensor& parameter : model.parameters()) parameter.sub_(parameter.grad() * rate);
  const double fell = start - model.loss().item<double>();
  if (!(std::abs(fell - fall) < 0.02 * fall))
    throw std::runtime_error(fmt::format("the loss fell by {:.3}, and not by {}", fell, fall));
}

Run prepare_transformer() {
  tg::manual_seed(0);
  const auto model = std::make_shared<Transformer>();
  check_descent(*model);
  return [model, optimizer = std::make_shared<tg::optim::Adam>(model->parameters())] {
    optimizer->zero_grad();
    model->loss().backward();
    optimizer->step();
    tg::synchronize();
  };
}

}  // namespace

Workload transformer_workload() {
  using T = Transformer;
  constexpr double terms_per_token =
      T::layers * T::width * (12.0 * T::width + T::length) + 1.0 * T::width * T::words;
  return {"transformer_step",
          prepare_transformer,
          6 * terms_per_token * T::texts * T::length,
          0,
          "models",
          fmt::format(R"("sizes": [{}, {}, {}, {}, {}, {}])", T::layers, T::width, T::heads,
                      T::texts, T::length, T::words)};
}

}  // namespace bench
