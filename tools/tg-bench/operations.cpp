// The workloads of one operation or one fused chain.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>

#include "tg/tg.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using Tensors = std::vector<tg::Tensor>;
using Arrays = std::vector<std::vector<float>>;
using Row = std::vector<double>;

struct Operation {
  std::string name;
  std::vector<Shape> inputs;
  Shape output;
  std::function<tg::Tensor(const Tensors&)> compute;
  /// Fills one row of the output, which starts as zeros.
  std::function<void(const Arrays&, std::int64_t, Row&)> expect;
  double operations = 0;
  std::string suite = "reference";
};

void normalize_exponentials(Row& row) {
  const double largest = std::ranges::max(row);
  double sum = 0;
  for (double& x : row) sum += x = std::exp(x - largest);
  for (double& x : row) x /= sum;
}

void add_scaled(Row& row, double factor, const float* values) {
  for (double& x : row) x += factor * *values++;
}

Operation matmul(std::string name, std::int64_t m, std::int64_t k, std::int64_t n) {
  return {std::move(name),
          {{m, k}, {k, n}},
          {m, n},
          [](const Tensors& x) { return x[0].matmul(x[1]); },
          [=](const Arrays& x, std::int64_t row, Row& out) {
            for (std::int64_t i = 0; i < k; ++i) add_scaled(out, x[0][row * k + i], &x[1][i * n]);
          },
          m > 1 ? 2.0 * static_cast<double>(m * k * n) : 0};
}

Operation broadcast_matmul() {
  constexpr std::int64_t n = 1024;
  Operation operation = matmul("gemm_broadcast", n, n, n);
  operation.compute = [](const Tensors& x) {
    return (x[0].reshape({n, 1, n}) * x[1].t().reshape({1, n, n})).sum(2);
  };
  operation.suite = "extra";
  return operation;
}

Operation convolution() {
  constexpr std::int64_t channels = 64;
  constexpr std::int64_t side = 56;
  const auto expect = [](const Arrays& x, std::int64_t row, Row& out) {
    const float* image = &x[0][row / side / channels * channels * side * side];
    const float* filter = &x[1][row / side % channels * channels * 9];
    for (std::int64_t tap = 0; tap < channels * 9; ++tap) {
      const std::int64_t y = row % side + tap / 3 % 3 - 1;
      if (y < 0 || y >= side) continue;
      for (std::int64_t column = 0; column < side; ++column) {
        const std::int64_t at = column + tap % 3 - 1;
        if (at >= 0 && at < side)
          out[column] += double{filter[tap]} * image[(tap / 9 * side + y) * side + at];
      }
    }
  };
  const Shape images{8, channels, side, side};
  return {"conv3x3",
          {images, {channels, channels, 3, 3}},
          images,
          [](const Tensors& x) { return tg::conv2d(x[0], x[1], {}, /*stride=*/1, /*padding=*/1); },
          expect,
          2.0 * 9 * channels * static_cast<double>(count_of(images))};
}

Operation attention() {
  constexpr std::int64_t length = 1024;
  constexpr std::int64_t width = 64;
  const auto expect = [](const Arrays& x, std::int64_t row, Row& out) {
    const std::int64_t first = row - row % length;
    const float* query = &x[0][row * width];
    Row weights(row - first + 1);
    for (std::int64_t key = first; key <= row; ++key) {
      weights[key - first] =
          std::inner_product(query, query + width, &x[1][key * width], 0.0) / std::sqrt(width);
    }
    normalize_exponentials(weights);
    for (std::int64_t key = first; key <= row; ++key)
      add_scaled(out, weights[key - first], &x[2][key * width]);
  };
  const Shape shape{1, 12, length, width};
  // Only the half below the diagonal counts.
  return {"attention",
          {shape, shape, shape},
          shape,
          [](const Tensors& x) {
            return tg::scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, /*is_causal=*/true);
          },
          expect,
          2.0 * length * static_cast<double>(count_of(shape))};
}

constexpr std::int64_t rows = 4096;
constexpr std::int64_t columns = 1024;

Operation softmax() {
  return {"softmax",
          {{rows, columns}},
          {rows, columns},
          [](const Tensors& x) { return x[0].softmax(-1); },
          [](const Arrays& x, std::int64_t row, Row& out) {
            add_scaled(out, 1, &x[0][row * columns]);
            normalize_exponentials(out);
          }};
}

Operation layer_norm() {
  return {"layernorm",
          {{rows, columns}, {columns}, {columns}},
          {rows, columns},
          [](const Tensors& x) { return tg::layer_norm(x[0], {columns}, x[1], x[2]); },
          [](const Arrays& x, std::int64_t row, Row& out) {
            add_scaled(out, 1, &x[0][row * columns]);
            const double mean = std::accumulate(out.begin(), out.end(), 0.0) / columns;
            for (double& value : out) value -= mean;
            const double variance =
                std::inner_product(out.begin(), out.end(), out.begin(), 0.0) / columns;
            for (int i = 0; i < columns; ++i)
              out[i] = out[i] / std::sqrt(variance + 1e-5) * x[1][i] + x[2][i];
          }};
}

Operation gelu_chain() {
  const Shape shape{rows, columns};
  return {"gelu_chain",
          {shape, shape, shape},
          shape,
          [](const Tensors& x) { return tg::gelu(x[0] * x[1] + x[2], "tanh"); },
          [](const Arrays& x, std::int64_t row, Row& out) {
            std::int64_t at = row * columns;
            for (double& value : out) {
              const double v = double{x[0][at]} * x[1][at] + x[2][at];
              value = v / 2 *
                      (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
              ++at;
            }
          }};
}

Operation sum() {
  return {"sum",
          {{rows, rows}},
          {},
          [](const Tensors& x) { return x[0].sum(); },
          [](const Arrays& x, std::int64_t /*row*/, Row& out) {
            out[0] = std::accumulate(x[0].begin(), x[0].end(), 0.0);
          }};
}

Operation transpose() {
  constexpr std::int64_t side = 2048;
  return {"transpose",
          {{side, side}},
          {side, side},
          [](const Tensors& x) { return x[0].t().contiguous(); },
          [](const Arrays& x, std::int64_t row, Row& out) {
            for (std::int64_t i = 0; i < side; ++i) out[i] = x[0][i * side + row];
          }};
}

Operation tiny_add() {
  return {"tiny_add",
          {{16}, {16}},
          {16},
          [](const Tensors& x) { return x[0] + x[1]; },
          [](const Arrays& x, std::int64_t /*row*/, Row& out) {
            for (const std::vector<float>& addend : x) add_scaled(out, 1, addend.data());
          }};
}

/// Of a product, which is slow on the host, it checks the last row and every 11th before it.
void check(const Operation& operation, const Arrays& inputs, const tg::Tensor& result) {
  constexpr double tolerance = 1e-4;  // of the row's largest magnitude
  if (result.sizes() != operation.output)
    throw std::runtime_error("the result has the wrong shape");
  const std::vector<float> actual = result.to_vector<float>();
  const std::int64_t width = operation.output.empty() ? 1 : operation.output.back();
  const std::int64_t step = operation.operations > 0 ? 11 : 1;
  for (std::int64_t row = result.numel() / width - 1; row >= 0; row -= step) {
    Row expected(width);
    operation.expect(inputs, row, expected);
    const double scale = std::max(std::ranges::max(expected), -std::ranges::min(expected));
    for (std::int64_t i = 0; i < width; ++i) {
      const float value = actual[row * width + i];
      if (std::abs(value - expected[i]) <= tolerance * scale) continue;
      throw std::runtime_error(
          fmt::format("element {} of row {} is {}, not {:.7}", i, row, value, expected[i]));
    }
  }
}

Run prepare(const Operation& operation) {
  Arrays arrays;
  Tensors inputs;
  for (const Shape& shape : operation.inputs) {
    arrays.push_back(normal_values(shape, static_cast<unsigned>(arrays.size())));
    inputs.push_back(to_device(arrays.back(), shape));
  }
  auto run = [inputs, compute = operation.compute] {
    tg::Tensor result = compute(inputs);
    result.realize();
    tg::synchronize();
    return result;
  };
  check(operation, arrays, run());
  return run;
}

}  // namespace

std::vector<Workload> operation_workloads() {
  std::vector<Workload> workloads;
  for (const Operation& operation :
       {matmul("gemm_1024", 1024, 1024, 1024), matmul("gemm_odd", 1000, 777, 1023),
        matmul("gemv_4096", 1, 4096, 4096), convolution(), attention(), softmax(), layer_norm(),
        gelu_chain(), sum(), transpose(), tiny_add(), broadcast_matmul()}) {
    std::int64_t elements = count_of(operation.output);
    for (const Shape& shape : operation.inputs) elements += count_of(shape);
    workloads.push_back({operation.name, [operation] { return prepare(operation); },
                         operation.operations, static_cast<double>(elements) * sizeof(float),
                         operation.suite, R"("shapes": )" + json_of(operation.inputs)});
  }
  return workloads;
}

}  // namespace bench
