// Tensor operations and their gradients, against values that PyTorch wrote.
#include <algorithm>
#include <cmath>

#include "pytorch/table.hpp"
#include "through_core.hpp"

namespace tg::conformance {
namespace {

using pytorch::Example;
using pytorch::Record;

/// A few for each primitive.
constexpr std::array<std::string_view, 11> quick_examples{
    "gelu",    "compare", "cat",        "gather", "scatter_add", "argmax",
    "softmax", "matmul",  "max_pool2d", "cumsum", "topk"};

std::string text_of(const Values& values) {
  std::string text;
  for (const double value : values) text += fmt::format(" {:.8}", value);
  return text;
}

/// Relative to the larger of 1 and the expected value.
double tolerance_of(DType dtype) {
  if (dtype == kBFloat16) return 0x1p-7;
  if (dtype == kFloat16) return 0x1p-10;
  return is_floating_point(dtype) || is_complex(dtype) ? 1e-5 : 0;
}

void expect_record(const Tensor& tensor, const Record& expected, const std::string& what,
                   const Example& example) {
  expect(tensor.dtype() == expected.dtype && tensor.sizes() == expected.sizes,
         "{} has another dtype or shape", what);
  const Values actual = pytorch::elements_of(tensor);
  const double tolerance = tolerance_of(expected.dtype);
  const auto matches = [&](double a, double e) {
    if (!std::isfinite(e)) return a == e || (std::isnan(a) && std::isnan(e));
    return std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e));
  };
  const std::size_t at =
      std::ranges::mismatch(actual, expected.elements, matches).in1 - actual.begin();
  if (at == actual.size()) return;
  std::string inputs;
  for (const Record& input : example.inputs)
    inputs += fmt::format("\ninput, {}:{}", to_string(input.dtype), text_of(input.elements));
  throw Mismatch(fmt::format("element {} of {} is {}, not {} within {}{}\nexpected:{}\nactual:  {}",
                             at, what, actual[at], expected.elements[at], tolerance, inputs,
                             text_of(expected.elements), text_of(actual)));
}

void check_example(const Example& example) {
  pytorch::Tensors inputs;
  for (const Record& record : example.inputs) {
    const Tensor input = record.tensor().clone().realize();
    inputs.push_back(
        input.requires_grad_(!example.gradients.empty() && pytorch::is_differentiable(input)));
  }
  const pytorch::Tensors outputs = example.function()(inputs);
  expect(outputs.size() == example.outputs.size(), "there are {} outputs", outputs.size());
  realize(outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    expect_record(outputs[i], example.outputs[i], fmt::format("output {}", i), example);
    for (std::int64_t dim = 0; dim < outputs[i].dim() && outputs[i].numel() > 0; ++dim) {
      expect(
          outputs[i].size(dim) == 1 || outputs[i].stride(dim) == example.outputs[i].strides.at(dim),
          "stride {} of output {} is not PyTorch's", dim, i);
    }
  }
  if (example.gradients.empty()) return;
  const pytorch::Tensors grads =
      pytorch::gradients(outputs[0], inputs, pytorch::weights_like(outputs[0]));
  realize(grads);
  for (std::size_t i = 0; i < grads.size(); ++i) {
    expect_record(grads[i], example.gradients.at(i), fmt::format("gradient {}", i), example);
  }
}

bool needs_float64(const Example& example) {
  const auto is_double = [](const Record& r) {
    return r.dtype == kFloat64 || r.dtype == kComplex128;
  };
  return std::ranges::any_of(example.inputs, is_double) ||
         std::ranges::any_of(example.outputs, is_double);
}

void check_random_bits() {
  const auto draw = [](Device device) {
    return rand({1000}, Generator(7), device).to_vector<float>();
  };
  expect(draw(default_device()) == draw("REF"), "rand with one seed differs from REF's");
}

void check_index_out_of_range() {
  const Tensor table = tensor({1.0, 2.0, 3.0});
  const auto pick = [&](std::int64_t at) {
    return table.gather(0, tensor(std::vector{at})).item<float>();
  };
  expect(pick(2) == 3, "gather gives {}, not 3", pick(2));
  try {
    pick(1'000'000);
  } catch (const Error&) {
    return expect(pick(1) == 2, "the device is not usable after an index out of range");
  }
  expect(false, "an index out of range raised no error");
}

/// Large enough for a Target's matrix fragments, and with ragged edges. No sum is rounded.
void check_half_product() {
  constexpr std::int64_t m = 120, n = 136, k = 72;
  const Values left = tabulate(m * k, [](std::int64_t i) { return i * i % 101 % 5 - 2; });
  const Values right = tabulate(k * n, [](std::int64_t i) { return i * i % 103 % 4 - 1; });
  const Tensor a = tensor(left, kFloat16).view({m, k}).realize();
  const Tensor b = tensor(right, kFloat16).view({k, n}).realize();
  const Values product = a.matmul(b).realize().to_vector<double>();
  for (std::int64_t i = 0; i < m * n; ++i) {
    double sum = 0;
    for (std::int64_t j = 0; j < k; ++j) sum += left[i / n * k + j] * right[j * n + i % n];
    expect(product.at(i) == sum, "element {} is {}, not {}", i, product[i], sum);
  }
}

}  // namespace

std::string sources_of(const std::function<void()>& work) {
  constexpr int source_level = 4;
  std::string sources;
  shutdown();
  set_log_callback([&](int level, std::string_view message) {
    if (level == source_level) sources.append(message).append("\n");
  });
  set_debug(source_level);
  try {
    work();
  } catch (const std::exception&) {
    sources.insert(0, "its kernels, up to the failure:\n");
  }
  set_debug(0);
  set_log_callback({});
  return abridged(sources);
}

void add_through_core(Suite& suite, std::string name, const std::function<void()>& work) {
  suite.add(std::move(name), [&suite, work] {
    const auto on_device = [&] {
      set_default_device(suite.dev);
      work();
    };
    try {
      on_device();
    } catch (const std::exception& fault) {
      leave_note(fmt::format("while repeating it, after: {}", fault.what()));
      throw std::runtime_error(fmt::format("{}\n{}", fault.what(), sources_of(on_device)));
    }
  });
}

void add_tensor_cases(Suite& suite) {
  for (const Example& example : pytorch::examples()) {
    if (suite.quick && std::ranges::count(quick_examples, example.name) == 0) continue;
    std::string name = "tensors/" + example.name;
    std::ranges::replace(name, ':', '/');
    if (needs_float64(example) && !suite.has(kFloat64)) {
      suite.skip(name, "the Target lacks f64");
    } else {
      add_through_core(suite, name, [&] { check_example(example); });
    }
  }
  add_through_core(suite, "tensors/half-product", check_half_product);
  add_through_core(suite, "tensors/random-bits", check_random_bits);
  add_through_core(suite, "tensors/index-out-of-range", check_index_out_of_range);
}

}  // namespace tg::conformance
