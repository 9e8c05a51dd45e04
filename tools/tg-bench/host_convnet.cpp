#include "host_convnet.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

namespace bench {
namespace {

using Index = std::int64_t;

/// Square images, in the order batch, channel, row, column.
struct Activation {
  Index channels, side;
  Reals value, gradient;
};

/// Each layer computes at once, and leaves its part of the backward pass on a tape.
class Network {
 public:
  Network(const std::vector<Reals>& parameters, const Reals& images, Index batch)
      : parameters_(parameters), batch_(batch) {
    for (const Reals& parameter : parameters) gradients_.emplace_back(parameter.size());
    add(1, 28).value = images;
  }

  void convolve(Index channels, Index size) {
    Activation& in = activations_.back();
    Activation& out = add(channels, in.side - size + 1);
    const std::size_t weight = take_parameters();
    // Visits each weight with each row of outputs, and the row of inputs that it joins them to.
    const auto each_row = [=, this, &in, &out](const auto& visit) {
      const Index taps = in.channels * size * size;
      for (Index row = 0; row < batch_ * channels * out.side; ++row) {
        const Index plane = row / out.side;
        for (Index tap = 0; tap < taps; ++tap) {
          const Index source = plane / channels * in.channels + tap / size / size;
          visit(plane % channels * taps + tap, row * out.side,
                (source * in.side + row % out.side + tap / size % size) * in.side + tap % size);
        }
      }
    };
    each_element(out, [&](Index i, Index c) { out.value[i] = parameters_[weight + 1][c]; });
    each_row([&](Index w, Index to, Index from) {
      for (Index x = 0; x < out.side; ++x)
        out.value[to + x] += parameters_[weight][w] * in.value[from + x];
    });
    tape_.emplace_back([=, this, &in, &out] {
      each_element(out, [&](Index i, Index c) { gradients_[weight + 1][c] += out.gradient[i]; });
      each_row([&](Index w, Index to, Index from) {
        for (Index x = 0; x < out.side; ++x) {
          gradients_[weight][w] += out.gradient[to + x] * in.value[from + x];
          in.gradient[from + x] += out.gradient[to + x] * parameters_[weight][w];
        }
      });
    });
  }

  void relu() {
    const Activation& in = activations_.back();
    pick(in.side, [&](Index i) { return in.value[i] > 0 ? i : -1; });
  }

  void max_pool() {
    const Activation& in = activations_.back();
    const Index side = in.side / 2;
    pick(side, [&](Index i) {
      const Index corner = i / side * 2 * in.side + i % side * 2;
      return std::ranges::max({corner, corner + 1, corner + in.side, corner + in.side + 1}, {},
                              [&](Index at) { return in.value[at]; });
    });
  }

  void batch_norm() {
    Activation& in = activations_.back();
    Activation& out = add(in.channels, in.side);
    const std::size_t weight = take_parameters();
    const auto count = static_cast<double>(batch_ * in.side * in.side);
    Reals mean(in.channels);
    Reals variance(in.channels, 1e-5);
    each_element(in, [&](Index i, Index c) { mean[c] += in.value[i] / count; });
    each_element(
        in, [&](Index i, Index c) { variance[c] += std::pow(in.value[i] - mean[c], 2) / count; });
    const auto normal = [=, &in](Index i, Index c) {
      return (in.value[i] - mean[c]) / std::sqrt(variance[c]);
    };
    each_element(in, [&](Index i, Index c) {
      out.value[i] = normal(i, c) * parameters_[weight][c] + parameters_[weight + 1][c];
    });
    tape_.emplace_back([=, this, &in, &out] {
      each_element(in, [&](Index i, Index c) {
        gradients_[weight][c] += out.gradient[i] * normal(i, c);
        gradients_[weight + 1][c] += out.gradient[i];
      });
      each_element(in, [&](Index i, Index c) {
        const double shared =
            (gradients_[weight + 1][c] + normal(i, c) * gradients_[weight][c]) / count;
        in.gradient[i] =
            (out.gradient[i] - shared) * parameters_[weight][c] / std::sqrt(variance[c]);
      });
    });
  }

  HostStep cross_entropy(const std::vector<Index>& labels) {
    Activation& logits = activations_.back();
    const auto batch = static_cast<double>(batch_);
    Reals totals(batch_);
    double loss = 0;
    each_element(logits,
                 [&](Index i, Index) { totals[i / logits.channels] += std::exp(logits.value[i]); });
    each_element(logits, [&](Index i, Index c) {
      const double probability = std::exp(logits.value[i]) / totals[i / logits.channels];
      const bool is_label = c == labels[i / logits.channels];
      if (is_label) loss -= std::log(probability) / batch;
      logits.gradient[i] = (is_label ? probability - 1 : probability) / batch;
    });
    for (; !tape_.empty(); tape_.pop_back()) tape_.back()();
    return {loss, gradients_};
  }

 private:
  Activation& add(Index channels, Index side) {
    const Reals zeros(batch_ * channels * side * side);
    return activations_.emplace_back(Activation{channels, side, zeros, zeros});
  }

  /// The position of a weight, which its bias follows.
  std::size_t take_parameters() { return (parameters_taken_ += 2) - 2; }

  static void each_element(const Activation& a, const std::function<void(Index, Index)>& visit) {
    for (Index i = 0; i < std::ssize(a.value); ++i) visit(i, i / a.side / a.side % a.channels);
  }

  /// A layer whose every output is one of its inputs, or zero where the source is -1.
  void pick(Index side, const std::function<Index(Index)>& source) {
    Activation& in = activations_.back();
    Activation& out = add(in.channels, side);
    std::vector<Index> sources(out.value.size());
    each_element(out, [&](Index i, Index) {
      sources[i] = source(i);
      if (sources[i] >= 0) out.value[i] = in.value[sources[i]];
    });
    tape_.emplace_back([sources, &in, &out] {
      each_element(out, [&](Index i, Index) {
        if (sources[i] >= 0) in.gradient[sources[i]] += out.gradient[i];
      });
    });
  }

  const std::vector<Reals>& parameters_;
  Index batch_;
  std::vector<Reals> gradients_;
  std::size_t parameters_taken_ = 0;
  std::deque<Activation> activations_;
  std::vector<std::function<void()>> tape_;
};

}  // namespace

HostStep host_step(const std::vector<Reals>& parameters, const Reals& images,
                   const std::vector<std::int64_t>& labels) {
  Network net(parameters, images, std::ssize(labels));
  for (const auto& [channels, size] : {std::pair{32, 5}, {64, 3}}) {
    net.convolve(channels, size);
    net.relu();
    net.convolve(channels, size);
    net.relu();
    net.batch_norm();
    net.max_pool();
  }
  net.convolve(10, 3);  // The linear layer: a filter as large as its input.
  return net.cross_entropy(labels);
}

}  // namespace bench
