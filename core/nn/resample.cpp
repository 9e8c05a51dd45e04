// Interpolation and adaptive pooling. Both go one dimension at a time, by a table of taps that the
// host works out.

#include <algorithm>
#include <cmath>
#include <functional>

#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/creation.hpp"
#include "tg/nn/windows.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

constexpr std::int64_t max_resampled = std::int64_t{1} << 24;

/// The inputs of one output, from `first` on. Those past an end stand for the end.
struct Taps {
  std::int64_t first;
  std::vector<double> weights;
};
using TapsOf = std::function<Taps(std::int64_t output)>;

/// The inputs that each of `count` outputs along `dim` reads, in a new dimension after that one.
struct Tapped {
  Tapped(const Tensor& x, std::int64_t dim, std::int64_t count, const TapsOf& taps_of) {
    std::vector<Taps> all;
    std::int64_t width = 1;
    for (std::int64_t i = 0; i < count; ++i) {
      width = std::max<std::int64_t>(width, std::ssize(all.emplace_back(taps_of(i)).weights));
    }
    std::vector<std::int64_t> places;
    std::vector<double> factors;
    for (const Taps& taps : all) {
      for (std::int64_t t = 0; t < width; ++t) {
        const std::int64_t own = std::min<std::int64_t>(t, std::ssize(taps.weights) - 1);
        places.push_back(std::clamp<std::int64_t>(taps.first + own, 0, x.size(dim) - 1));
        factors.push_back(own == t ? taps.weights[t] : 0);
      }
    }
    inputs = x.index_select(dim, tensor(places, x.device())).unflatten(dim, {count, width});
    graph::Shape shape(inputs.dim(), 1);
    shape[dim] = count;
    shape[dim + 1] = width;
    weights = tensor(factors, x.options()).view(shape);
  }

  Tensor inputs, weights;
};

Tensor weighted_taps(const Tensor& x, std::int64_t dim, std::int64_t count, const TapsOf& taps_of) {
  const Tapped tapped(x, dim, count, taps_of);
  return where(tapped.weights == 0, 0, tapped.inputs * tapped.weights).sum(dim + 1);
}

TapsOf adaptive_windows(std::int64_t size, std::int64_t count) {
  return [=](std::int64_t i) {
    const std::int64_t first = i * size / count, end = ((i + 1) * size + count - 1) / count;
    return Taps{first, std::vector(end - first, 1 / static_cast<double>(end - first))};
  };
}

void check_resampling(const char* op, const Tensor& x, std::int64_t dim, std::int64_t count) {
  if (x.size(dim) == 0 || x.size(dim) > INT32_MAX || count < 1 || count > max_resampled) {
    fail("{}: dimension {} of {} cannot become {} long: both need elements, and the limit is 2^24",
         op, dim, shape_text(x), count);
  }
}

Tensor adaptive_pool(const char* op, int count, const Tensor& self, const IntArrayRef& output_size,
                     bool takes_max) {
  check_floating(op, self.dtype());
  const std::vector<std::int64_t> sizes =
      per_dimension(op, "the output's size", output_size, count, 1);
  const std::int64_t first = self.dim() - count;
  if (first != 1 && first != 2) {
    fail("{}: the input must have {} or {} dimensions, but is {}", op, count + 1, count + 2,
         shape_text(self));
  }
  IntArrayRef kernel;
  for (int i = 0; i < count; ++i) {
    check_resampling(op, self, first + i, sizes[i]);
    if (self.size(first + i) % sizes[i] == 0) kernel.push_back(self.size(first + i) / sizes[i]);
  }
  if (std::ssize(kernel) == count) {
    return takes_max ? nn::pool(self, nn::MaxPoolOptions(kernel), count)
                     : nn::pool(self, nn::AvgPoolOptions(kernel), count);
  }
  Tensor x = self.to(build::widened(self.dtype()));
  // From the inside out, so that of equal maxima the first in row-major order wins.
  for (std::int64_t dim = self.dim(); dim-- > first;) {
    const std::int64_t size = sizes[dim - first];
    const TapsOf windows = adaptive_windows(x.size(dim), size);
    x = takes_max ? std::get<0>(Tapped(x, dim, size, windows).inputs.max(dim + 1))
                  : weighted_taps(x, dim, size, windows);
  }
  return x.to(self.dtype());
}

double linear_filter(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

/// Keys's cubic, whose slope at a distance of 1 is `a`.
double cubic_filter(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/// How one dimension is interpolated.
struct Interpolation {
  const nn::UpsampleOptions& options;
  std::int64_t size;
  /// Inputs for each output.
  double scale;

  bool is_cubic() const { return options.mode() == "bicubic"; }

  /// In float32, as PyTorch has it.
  std::int64_t nearest(std::int64_t i) const {
    const double at = static_cast<double>(i) + (options.mode() == "nearest" ? 0 : 0.5);
    return std::min(static_cast<std::int64_t>(static_cast<float>(at * static_cast<float>(scale))),
                    size - 1);
  }

  Taps between(std::int64_t i) const {
    const auto position = static_cast<double>(i);
    const double at = options.align_corners() ? position * scale : (position + 0.5) * scale - 0.5;
    const double below = std::floor(at), t = at - below;
    const auto first = static_cast<std::int64_t>(below);
    if (!is_cubic()) return {first, {1 - t, t}};
    const auto weight = [](double distance) { return cubic_filter(distance, -0.75); };
    return {first - 1, {weight(t + 1), weight(t), weight(1 - t), weight(2 - t)}};
  }

  /// When shrinking, the filter widens to cover all the inputs.
  Taps smoothed(std::int64_t i) const {
    const double stretch = std::max(scale, 1.0), reach = (is_cubic() ? 2 : 1) * stretch;
    const double centre = (static_cast<double>(i) + 0.5) * scale;
    Taps taps{
        std::max<std::int64_t>(static_cast<std::int64_t>(std::floor(centre - reach + 0.5)), 0)};
    const std::int64_t end =
        std::min(static_cast<std::int64_t>(std::floor(centre + reach + 0.5)), size);
    double total = 0;
    for (std::int64_t j = taps.first; j < end; ++j) {
      const double distance = (static_cast<double>(j) + 0.5 - centre) / stretch;
      total += taps.weights.emplace_back(is_cubic() ? cubic_filter(distance, -0.5)
                                                    : linear_filter(distance));
    }
    for (double& weight : taps.weights) weight /= total;
    return taps;
  }

  Tensor apply(const Tensor& x, std::int64_t dim, std::int64_t count) const {
    if (options.mode() == "area")
      return weighted_taps(x, dim, count, adaptive_windows(size, count));
    if (!options.mode().starts_with("nearest")) {
      return weighted_taps(x, dim, count, [&](std::int64_t i) {
        return options.antialias() ? smoothed(i) : between(i);
      });
    }
    std::vector<std::int64_t> places(count);
    bool repeats = count % size == 0;
    for (std::int64_t i = 0; i < count; ++i) {
      places[i] = nearest(i);
      repeats = repeats && places[i] == i / (count / size);
    }
    return repeats ? x.repeat_interleave(count / size, dim)
                   : x.index_select(dim, tensor(places, x.device()));
  }
};

void check_interpolation(const Tensor& input, const nn::UpsampleOptions& options) {
  const std::string& mode = options.mode();
  const std::int64_t count = input.dim() - 2;
  const bool is_nearest = mode == "nearest" || mode == "nearest-exact";
  const bool blends = (mode == "linear" && count == 1) ||
                      ((mode == "bilinear" || mode == "bicubic") && count == 2) ||
                      (mode == "trilinear" && count == 3);
  if (count < 1 || count > 3 || !(is_nearest || blends || mode == "area")) {
    fail(R"(interpolate: there is no mode "{}" for an input of shape {})", mode, shape_text(input));
  }
  if (!is_nearest) check_floating("interpolate", input.dtype());
  if (!blends && (options.align_corners() || options.antialias())) {
    fail(R"(interpolate: the mode "{}" takes neither align_corners nor antialias)", mode);
  }
  const auto given = std::ssize(options.size()) + std::ssize(options.scale_factor());
  if (options.size().empty() == options.scale_factor().empty() || (given != 1 && given != count)) {
    fail("interpolate: give either a size or a scale factor, with 1 or {} numbers", count);
  }
}

}  // namespace

Tensor nn::pool(const Tensor& input, const AdaptiveAvgPoolOptions& options, int count) {
  return adaptive_pool("adaptive_avg_pool", count, input, options.output_size(), false);
}

Tensor nn::pool(const Tensor& input, const AdaptiveMaxPoolOptions& options, int count) {
  return adaptive_pool("adaptive_max_pool", count, input, options.output_size(), true);
}

#define TG_ADAPTIVE_POOLS(count)                                                           \
  Tensor adaptive_avg_pool##count##d(const Tensor& self, const IntArrayRef& output_size) { \
    return nn::pool(self, nn::AdaptiveAvgPoolOptions(output_size), count);                 \
  }                                                                                        \
  Tensor adaptive_max_pool##count##d(const Tensor& self, const IntArrayRef& output_size) { \
    return nn::pool(self, nn::AdaptiveMaxPoolOptions(output_size), count);                 \
  }
TG_ADAPTIVE_POOLS(1)
TG_ADAPTIVE_POOLS(2)
TG_ADAPTIVE_POOLS(3)
#undef TG_ADAPTIVE_POOLS

Tensor nn::functional::interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  check_interpolation(input, options);
  Tensor x = input.to(build::widened(input.dtype()));
  for (std::int64_t dim = input.dim(); dim-- > 2;) {
    const auto own = [&](const auto& list) { return list[list.size() == 1 ? 0 : dim - 2]; };
    const auto size = static_cast<double>(x.size(dim));
    const bool by_factor = options.size().empty();
    const double wanted = by_factor ? std::floor(size * own(options.scale_factor()))
                                    : static_cast<double>(own(options.size()));
    const auto count = wanted > 0 ? static_cast<std::int64_t>(std::min(wanted, 0x1p62)) : 0;
    check_resampling("interpolate", x, dim, count);
    double scale = by_factor ? 1 / own(options.scale_factor()) : size / wanted;
    if (options.align_corners()) scale = count > 1 ? (size - 1) / (wanted - 1) : 0;
    x = Interpolation{options, x.size(dim), scale}.apply(x, dim, count);
  }
  return x.to(input.dtype());
}

}  // namespace tg
