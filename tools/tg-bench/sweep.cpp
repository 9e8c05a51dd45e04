// Forty products, convolutions and reductions, in shapes from real networks.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>

#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using Size = std::int64_t;
using Operands = std::vector<tg::Tensor>;

struct HostArray {
  Shape shape;
  std::vector<float> values;

  double operator[](const Shape& at) const {
    Size flat = 0;
    for (std::size_t dim = 0; dim < at.size(); ++dim) flat = flat * shape[dim] + at[dim];
    return values[flat];
  }
};
using HostArrays = std::vector<HostArray>;

Shape coordinates_of(Size flat, const Shape& shape) {
  Shape at(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; flat /= shape[dim]) at[dim] = flat % shape[dim];
  return at;
}

double sum_over(const Shape& shape, const std::function<double(const Shape&)>& term) {
  double sum = 0;
  for (Size flat = 0; flat < count_of(shape); ++flat) sum += term(coordinates_of(flat, shape));
  return sum;
}

struct Case {
  std::string name;
  std::vector<Shape> inputs;
  std::string recipe;
  std::function<Operands(const Operands&)> compute;
  /// One element of one of the outputs.
  std::function<double(const HostArrays&, std::size_t, const Shape&)> expect;
  double operations = 0;
  /// For the bytes that it moves, where those limit it.
  Size written = 0;
};

/// `layout` has a letter for each factor: 't' if it is stored transposed, and else 'n'.
Case product(Size batch, Size m, Size k, Size n, std::string_view layout) {
  const bool turns_a = layout[0] == 't';
  const bool turns_b = layout[1] == 't';
  const auto stored = [](Size b, Size row, Size column, bool turns) {
    return turns ? Shape{b, column, row} : Shape{b, row, column};
  };
  return {
      fmt::format("{}mm_{}x{}x{}_{}", batch > 1 ? fmt::format("b{}_", batch) : "", m, k, n, layout),
      {stored(batch, m, k, turns_a), stored(batch, k, n, turns_b)},
      fmt::format(R"("op": "matmul", "layout": "{}")", layout),
      [=](const Operands& x) {
        return Operands{
            (turns_a ? x[0].transpose(1, 2) : x[0]).matmul(turns_b ? x[1].transpose(1, 2) : x[1])};
      },
      [=](const HostArrays& x, std::size_t /*output*/, const Shape& at) {
        return sum_over({k}, [&](const Shape& i) {
          return x[0][stored(at[0], at[1], i[0], turns_a)] *
                 x[1][stored(at[0], i[0], at[2], turns_b)];
        });
      },
      m > 1 ? 2.0 * static_cast<double>(batch * m * k * n) : 0,
      batch * m * n};
}

/// Square filters on square images, padded by half a filter.
struct Layer {
  Size batch, channels, side, filters, window, stride = 1, groups = 1;

  Size padding() const { return window / 2; }
  Size steps() const { return (side + 2 * padding() - window) / stride + 1; }
  Shape images() const { return {batch, channels, side, side}; }
  Shape weights() const { return {filters, channels / groups, window, window}; }
  Shape results() const { return {batch, filters, steps(), steps()}; }

  /// The element of the images that a tap (channel, row, column) meets for one result.
  double pixel(const HostArray& x, const Shape& result, const Shape& tap) const {
    const Size row = result[2] * stride + tap[1] - padding();
    const Size column = result[3] * stride + tap[2] - padding();
    if (std::min(row, column) < 0 || std::max(row, column) >= side) return 0;
    const Size first = result[1] / (filters / groups) * (channels / groups);
    return x[{result[0], first + tap[0], row, column}];
  }

  double result(const HostArrays& x, const Shape& at) const {
    return sum_over({channels / groups, window, window}, [&](const Shape& tap) {
      return pixel(x[0], at, tap) * x[1][{at[1], tap[0], tap[1], tap[2]}];
    });
  }

  double weight_gradient(const HostArrays& x, const Shape& at) const {
    return sum_over({batch, steps(), steps()}, [&](const Shape& i) {
      const Shape result{i[0], at[0], i[1], i[2]};
      return pixel(x[0], result, {at[1], at[2], at[3]}) * x[2][result];
    });
  }

  double image_gradient(const HostArrays& x, const Shape& at) const {
    return sum_over({filters / groups, window, window}, [&](const Shape& tap) {
      const Size filter = at[1] / (channels / groups) * (filters / groups) + tap[0];
      const Size row = at[2] + padding() - tap[1];
      const Size column = at[3] + padding() - tap[2];
      if (std::min(row, column) < 0 || row % stride != 0 || column % stride != 0 ||
          std::max(row, column) / stride >= steps())
        return 0.0;
      return x[2][{at[0], filter, row / stride, column / stride}] *
             x[1][{filter, at[1] % (channels / groups), tap[1], tap[2]}];
    });
  }
};

Case forward(const Layer& l) {
  const Size terms = count_of(l.results()) * count_of(l.weights()) / l.filters;
  return {
      fmt::format("{}{}x{}{}_{}x{}x{}_{}", l.groups > 1 ? "depthwise" : "conv", l.window, l.window,
                  l.stride > 1 ? "s2" : "", l.batch, l.channels, l.side, l.filters),
      {l.images(), l.weights()},
      fmt::format(R"("op": "conv", "stride": {}, "groups": {})", l.stride, l.groups),
      [=](const Operands& x) {
        return Operands{tg::conv2d(x[0], x[1], {}, l.stride, l.padding(), 1, l.groups)};
      },
      [=](const HostArrays& x, std::size_t /*output*/, const Shape& at) { return l.result(x, at); },
      l.groups > 1 ? 0 : 2 * static_cast<double>(terms),
      count_of(l.results())};
}

/// The gradients of the weights and, but for a first layer, of the images.
Case backward(const Layer& l) {
  const bool is_first = l.channels <= 3;
  Case work = forward(l);
  work.name += "_grad";
  work.inputs.push_back(l.results());
  work.recipe += is_first ? R"(, "gradients": [1])" : R"(, "gradients": [1, 0])";
  work.compute = [=, convolve = work.compute](const Operands& x) {
    const Operands leaves{x[0].detach().requires_grad_(!is_first), x[1].detach().requires_grad_()};
    return tg::grad(convolve(leaves),
                    is_first ? Operands{leaves[1]} : Operands{leaves[1], leaves[0]}, {x[2]});
  };
  work.expect = [=](const HostArrays& x, std::size_t output, const Shape& at) {
    return output == 0 ? l.weight_gradient(x, at) : l.image_gradient(x, at);
  };
  work.operations *= is_first ? 1 : 2;
  work.written = count_of(l.images());
  return work;
}

double host_fold(const std::string& op, const std::vector<double>& row) {
  const auto count = static_cast<double>(row.size());
  const double sum = std::accumulate(row.begin(), row.end(), 0.0);
  if (op == "amax") return std::ranges::max(row);
  if (op == "argmax") return static_cast<double>(std::ranges::max_element(row) - row.begin());
  if (op != "var") return op == "sum" ? sum : sum / count;
  return (std::inner_product(row.begin(), row.end(), row.begin(), 0.0) - sum * sum / count) /
         (count - 1);
}

Case reduction(const std::string& op, const Shape& shape, const Shape& dims) {
  std::string name = op;
  for (const Size dim : dims) name += std::to_string(dim);
  for (const Size& size : shape)
    name += fmt::format("{}{}", &size == shape.data() ? '_' : 'x', size);
  Shape folded;
  for (const Size dim : dims) folded.push_back(shape[dim]);
  return {name,
          {shape},
          fmt::format(R"("op": "{}", "dims": {})", op, json_of({dims})),
          [=](const Operands& x) {
            if (op == "argmax") return Operands{x[0].argmax(dims[0])};
            if (op == "amax") return Operands{x[0].amax(dims)};
            if (op == "var") return Operands{x[0].var(dims)};
            return Operands{op == "sum" ? x[0].sum(dims) : x[0].mean(dims)};
          },
          [=](const HostArrays& x, std::size_t /*output*/, const Shape& at) {
            std::vector<double> row;
            for (Size flat = 0; flat < count_of(folded); ++flat) {
              Shape whole = at;
              const Shape inner = coordinates_of(flat, folded);
              for (std::size_t i = 0; i < dims.size(); ++i)
                whole.insert(whole.begin() + dims[i], inner[i]);
              row.push_back(x[0][whole]);
            }
            return host_fold(op, row);
          },
          0,
          count_of(shape) / count_of(folded)};
}

/// Checks the first element, the last, and some between.
void check_samples(const Case& work, const HostArrays& inputs, const Operands& outputs) {
  constexpr int samples = 32;
  constexpr double tolerance = 1e-4;  // of the largest magnitude
  std::mt19937_64 random(0);
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Shape shape = outputs[output].sizes();
    const std::vector<float> actual = outputs[output].to_vector<float>();
    const double scale = outputs[output].is_floating_point()
                             ? std::max(std::ranges::max(actual), -std::ranges::min(actual))
                             : 0;
    for (int sample = 0; sample < samples; ++sample) {
      const auto flat =
          static_cast<Size>(sample < 2 ? sample * (actual.size() - 1) : random() % actual.size());
      const double expected = work.expect(inputs, output, coordinates_of(flat, shape));
      if (std::abs(actual[flat] - expected) <= tolerance * scale && std::isfinite(scale)) continue;
      throw std::runtime_error(fmt::format("element {} of output {} is {}, not {:.7}", flat, output,
                                           actual[flat], expected));
    }
  }
}

Run prepare_case(const Case& work) {
  HostArrays arrays;
  Operands inputs;
  for (const Shape& shape : work.inputs) {
    arrays.push_back({shape, normal_values(shape, static_cast<unsigned>(arrays.size()))});
    inputs.push_back(to_device(arrays.back().values, shape));
  }
  auto run = [inputs, compute = work.compute] {
    Operands outputs = compute(inputs);
    tg::realize(outputs);
    tg::synchronize();
    return outputs;
  };
  check_samples(work, arrays, run());
  return run;
}

}  // namespace

std::vector<Workload> sweep_workloads() {
  // From ResNet-50 and MobileNet.
  const Layer stem{4, 3, 224, 64, 7, 2};
  const Layer squeeze{4, 256, 56, 64, 1};
  const Layer strided{4, 128, 56, 128, 3, 2};
  const Layer deep{8, 256, 14, 256, 3};
  const Layer depthwise{4, 144, 56, 144, 3, 1, 144};
  const Layer odd{4, 80, 35, 96, 3};
  std::vector<Workload> workloads;
  for (const Case& work : {product(1, 64, 64, 64, "nn"),
                           product(1, 128, 384, 384, "nt"),
                           product(1, 512, 576, 10, "nt"),
                           product(1, 1, 768, 3072, "nt"),
                           product(1, 8, 1024, 4096, "nt"),
                           product(1, 32, 4096, 1024, "nn"),
                           product(1, 2048, 16, 1024, "nn"),
                           product(1, 2048, 1024, 16, "nt"),
                           product(12, 128, 64, 128, "nt"),
                           product(12, 128, 128, 64, "nn"),
                           product(192, 49, 32, 49, "nt"),
                           product(1, 128, 768, 3072, "nt"),
                           product(1, 768, 512, 3072, "tn"),
                           product(1, 197, 768, 1000, "nt"),
                           forward(stem),
                           backward(stem),
                           forward({4, 3, 224, 32, 3, 2}),
                           forward(squeeze),
                           backward(squeeze),
                           forward({4, 512, 28, 1024, 1, 2}),
                           forward(strided),
                           backward(strided),
                           forward(deep),
                           backward(deep),
                           forward({1, 512, 7, 512, 3}),
                           forward(depthwise),
                           backward(depthwise),
                           forward({4, 240, 28, 240, 5, 2, 240}),
                           forward(odd),
                           backward(odd),
                           reduction("sum", {64, 256, 512}, {0}),
                           reduction("sum", {64, 256, 512}, {1}),
                           reduction("sum", {64, 256, 512}, {2}),
                           reduction("mean", {32, 64, 56, 56}, {0, 2, 3}),
                           reduction("mean", {32, 2048, 7, 7}, {2, 3}),
                           reduction("amax", {128, 30522}, {1}),
                           reduction("amax", {1000, 1001}, {0}),
                           reduction("argmax", {64, 50257}, {1}),
                           reduction("sum", {307200, 3}, {1}),
                           reduction("var", {4096, 768}, {1})}) {
    Size elements = work.written;
    for (const Shape& shape : work.inputs) elements += count_of(shape);
    workloads.push_back({work.name, [work] { return prepare_case(work); }, work.operations,
                         static_cast<double>(elements) * sizeof(float), "sweep",
                         work.recipe + R"(, "shapes": )" + json_of(work.inputs)});
  }
  return workloads;
}

}  // namespace bench
