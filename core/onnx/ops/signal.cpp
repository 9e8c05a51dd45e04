// Fourier transforms, as products with tables that are made on the host, and their windows.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/operator.hpp"
#include "types.hpp"

namespace tg::onnx {
namespace {

constexpr std::int64_t longest_transform = 8192;
constexpr double turn = 2 * std::numbers::pi;

std::int64_t checked_length(std::int64_t length, std::int64_t most = longest_transform) {
  if (length < 1 || length > most) refuse("a length is {}, but must be from 1 to {}", length, most);
  return length;
}

/// Transforms x of [..., samples, 1 or 2] to [..., results, 2], with a period of `length`.
Tensor fourier(const Tensor& given, std::int64_t length, std::int64_t results, double sign) {
  const Tensor x = widened(given.slice(-2, 0, length));
  std::vector<double> roots;
  for (std::int64_t i = 0; i < length; ++i) {
    // The angle is reduced first, so that a quarter turn gives an exact zero.
    const auto sine = [&](std::int64_t quarters) {
      const std::int64_t half = 2 * length, phase = (4 * i + quarters * length) % (2 * half);
      const double size =
          std::sin(turn * static_cast<double>(phase % half) / static_cast<double>(2 * half));
      return phase < half ? size : -size;
    };
    roots.insert(roots.end(), {sine(1), sign * sine(0)});
  }
  const TensorOptions whole = x.options().dtype(kInt64);
  const Tensor powers = arange(x.sym_size(-2), whole).outer(arange(results, whole)) % length;
  const Tensor table = tensor(roots, x.options()).view({length, 2})[powers];
  const Tensor re = table.select(2, 0), im = table.select(2, 1), a = x.select(-1, 0);
  if (x.size(-1) == 1) return stack({a.matmul(re), a.matmul(im)}, -1);
  const Tensor b = x.select(-1, 1);
  return stack({a.matmul(re) - b.matmul(im), a.matmul(im) + b.matmul(re)}, -1);
}

Tensor dft_rule(const Call& c) {
  const Tensor given = c.with_rank(0, 2);
  const std::int64_t axis = c.has(2) ? wrap_axis(c.whole_number(2), given.dim())
                                     : c.axis(c.node.opset < 20 ? 1 : -2, given.dim());
  const Tensor x = given.movedim(axis, -2);
  const bool is_inverse = c.flag("inverse"), is_half = c.flag("onesided");
  const std::int64_t natural = is_inverse ? 2 * (x.size(-2) - 1) : x.size(-2);
  const std::int64_t length = checked_length(c.has(1) ? c.whole_number(1) : natural);
  Tensor y;
  if (!is_inverse) {
    y = fourier(x, length, is_half ? length / 2 + 1 : length, -1);
  } else {
    // Each frequency stands for its mirror image too, unless it is its own.
    const Tensor half = x.slice(-2, 0, length / 2 + 1);
    const Tensor is_paired =
        arange(half.size(-2), c.options(kInt64)).unsqueeze(1) * 2 % length != 0;
    y = fourier(where(is_paired, half * 2, half), length, length, 1).narrow(-1, 0, 1) / length;
  }
  return y.movedim(-2, axis).to(given.dtype());
}

Tensor stft_rule(const Call& c) {
  const Tensor signal = c[0].dim() == 2 ? c[0].unsqueeze(2) : c.with_rank(0, 3, 3);
  const std::int64_t length = checked_length(c.has(3)   ? c.whole_number(3)
                                             : c.has(2) ? c[2].size(0)
                                                        : signal.size(1));
  Tensor frames = signal.unfold(1, length, c.whole_number(1));
  if (c.has(2)) frames = frames * c[2];
  const std::int64_t results = c.flag("onesided", true) ? length / 2 + 1 : length;
  return fourier(frames.mT(), length, results, -1).to(signal.dtype());
}

TensorOptions output_options(const Call& c) {
  return c.options(dtype_numbered(c.integer("output_datatype", 1)));
}

Tensor cosine_window(const Call& c, double a0, double a1, double a2) {
  const std::int64_t size = checked_length(c.whole_number(0), 1 << 24);
  c.machine.expect_work(static_cast<double>(size));
  const auto period = static_cast<double>(c.flag("periodic", true) ? size : size - 1);
  std::vector<double> window;
  for (std::int64_t i = 0; i < size; ++i) {
    const double angle = turn * static_cast<double>(i) / period;
    window.push_back(a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle));
  }
  return tensor(window, output_options(c));
}

Tensor hamming_window(const Call& c) {
  const double usual = c.node.opset < 29 ? 25.0 / 46 : 0.54;
  return cosine_window(c, c.real("alpha", usual), c.real("beta", 1 - usual), 0);
}

Tensor mel_weight_matrix(const Call& c) {
  const std::int64_t bands = checked_length(c.whole_number(0));
  const std::int64_t length = checked_length(c.whole_number(1));
  c.machine.expect_work(static_cast<double>(bands * length) / 2);
  const auto mel = [&](std::size_t input) {
    return std::log1p(c.number(input).to<double>() / 700);
  };
  const double low = mel(3), step = (mel(4) - low) / static_cast<double>(bands + 2);
  const double bins_per_hertz = static_cast<double>(length + 1) / c.number(2).to<double>();
  std::vector<double> edges, weights;
  for (std::int64_t i = 0; i < bands + 2; ++i) {
    edges.push_back(
        std::floor(700 * std::expm1(low + step * static_cast<double>(i)) * bins_per_hertz));
  }
  for (std::int64_t row = 0; row <= length / 2; ++row) {
    for (std::int64_t band = 0; band < bands; ++band) {
      const auto bin = static_cast<double>(row);
      const double peak = edges[band + 1], foot = edges[bin < peak ? band : band + 2];
      weights.push_back(bin == peak ? 1
                                    : std::max(0.0, 1 - std::abs((bin - peak) / (foot - peak))));
    }
  }
  return tensor(weights, output_options(c)).view({-1, bands});
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
      {"DFT", dft_rule},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft_rule},
  };
}

}  // namespace tg::onnx
