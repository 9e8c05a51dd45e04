#include <cstdlib>

#include "sketch.hpp"
#include "tg/ops.hpp"

namespace tg::onnx {
namespace {

struct ExportCase {
  std::string name;
  std::vector<Sizes> shapes;
  std::function<Tensor(const Tensors&)> function;
  /// Operators that the model has to have.
  Names operators;
  /// The first size of the first input is exported as a symbol.
  bool has_batch = true;
};

std::vector<ExportCase> export_cases() {
  using X = const Tensors&;
  using indexing::Slice;
  return {
      {"conv",
       {{2, 4, 9, 8}, {6, 4, 3, 3}, {6}},
       [](X x) { return conv2d(x[0], x[1], x[2], 2, 1).relu(); },
       {"Conv", "Relu"}},
      {"grouped_conv",
       {{2, 4, 9}, {6, 2, 3}},
       [](X x) { return conv1d(x[0], x[1], {}, 1, 2, 2, 2); },
       {"Conv"}},
      {"pointwise_conv",
       {{2, 4, 5, 5}, {1, 4, 1, 1}},
       [](X x) { return conv2d(x[0], x[1], {}, 2); },
       {"Conv"}},
      {"transposed_conv",
       {{2, 4, 3, 4}, {4, 3, 4, 3}},
       [](X x) { return conv_transpose2d(x[0], x[1], {}, 2, 1, 1, 2); },
       {"Conv"}},
      {"linear",
       {{2, 3, 5}, {4, 5}, {4}},
       [](X x) { return gelu(linear(x[0], x[1], x[2])); },
       {"MatMul"}},
      {"einsum",
       {{2, 3, 4, 5}, {5, 3, 6}},
       [](X x) { return einsum("abcd,dbe->eca", x); },
       {"MatMul"}},
      {"attention",
       {{2, 5, 8}},
       [](X x) {
         const Tensor heads = x[0].unflatten(2, {2, 4}).transpose(1, 2);
         return layer_norm(scaled_dot_product_attention(heads, heads, heads, {}, 0, true)
                               .transpose(1, 2)
                               .flatten(2),
                           8);
       },
       {"MatMul"}},
      {"pools",
       {{2, 3, 9, 9}},
       [](X x) { return avg_pool2d(max_pool2d(x[0], 3, 2, 1), 2, 1, 1, false, false); },
       {"MaxPool", "AveragePool"}},
      {"ceil_pool", {{2, 1, 7, 7}}, [](X x) { return max_pool2d(x[0], 2, 2, 0, 1, true); }},
      {"views",
       {{2, 6, 6}},
       [](X x) {
         return x[0].flip(1).slice(2, 1, 5, 2).unfold(1, 3, 1).sum(3) +
                x[0].diagonal(2, 1, 2).unsqueeze(2);
       }},
      {"batch_inside", {{2, 3}}, [](X x) { return x[0].t().flatten() * x[0].mean(); }},
      {"joins",
       {{2, 3}},
       [](X x) {
         return cat(
             {pad(x[0], {2, 1}, "reflect"), x[0], x[0], -x[0], constant_pad_nd(x[0], {1, -1}, 7)},
             1);
       }},
      {"writes",
       {{4, 5}},
       [](X x) { return x[0].clone().index_put_({Slice(1, 3), Slice(0, 5, 2)}, 9); },
       {},
       false},
      {"indices",
       {{2, 5}, {5, 3}},
       [](X x) {
         const Tensor best = x[0].argmax(1, true);
         return x[0].scatter_add(1, best, x[0].gather(1, best)).sum(1, true) +
                embedding(x[1], best).squeeze(1);
       }},
      {"sorts", {{2, 7}}, [](X x) { return std::get<0>(x[0].topk(3)).cumsum(1); }},
      {"functions",
       {{2, 7}},
       [](X x) {
         return x[0].atan2(x[0].flip(1)) + (x[0] * 3).trunc() + x[0].abs().log2() + x[0].fmod(0.3);
       }},
      {"integers",
       {{2, 7}},
       [](X x) {
         const Tensor n = (x[0] * 50).to(kInt32);
         return where((n & 1) == 0, n >> 2, (n << 3).floor_divide(7)) + n % 5;
       }},
      {"bits",
       {{2, 1}},
       [](X x) {
         const Tensor edges = tensor(
             {0.F, -0.F, 1e-42F, 0x1p-126F, 1.F, -0x1.fffffep127F, HUGE_VALF, 0x1.fffffep-1F});
         const Tensor bits = bitcast(edges * x[0].abs().ceil().clamp(1, 1), kInt32);
         return bitcast(bitcast(bits ^ INT32_MIN, kFloat32), kInt32);
       }},
      {"upsample",
       {{2, 2, 3, 4}},
       [](X x) {
         return nn::functional::interpolate(
             x[0], nn::functional::InterpolateFuncOptions().size(Sizes{5, 6}).mode("bilinear"));
       }},
  };
}

Tensors inputs_of(const ExportCase& c, std::int64_t batch) {
  const Generator generator(batch);
  Tensors inputs;
  for (Sizes shape : c.shapes) {
    if (inputs.empty() && c.has_batch) shape[0] = batch;
    inputs.push_back(randn(shape, generator));
  }
  return inputs;
}

void write_export(const ExportCase& c, const std::string& path) {
  Tensors inputs = inputs_of(c, 2);
  std::vector<SymInt> sizes = inputs[0].sym_sizes();
  if (c.has_batch) sizes[0] = SymInt::variable("batch", 2, 2, 16);
  inputs[0] = zeros(sizes);
  export_function([&](const Tensors& x) { return Tensors{c.function(x)}; }, inputs, path);
}

fs::path folder_from(const char* variable) {
  const char* folder = std::getenv(variable);
  REQUIRE(folder != nullptr);
  return folder;
}

}  // namespace

TEST_CASE("an export computes what its function does, for another batch too") {
  const Folder folder;
  for (const ExportCase& c : export_cases()) {
    DYNAMIC_SECTION(c.name) {
      write_export(c, folder / "m.onnx");
      const Model model(folder / "m.onnx");
      for (const std::string& type : c.operators) CHECK(model.operator_counts().contains(type));
      const Tensors inputs = inputs_of(c, 3);
      const Tensor expected = c.function(inputs), y = model(inputs)[0];
      CHECK(y.sizes() == expected.sizes());
      check_values(y, test::values(expected), y.is_floating_point() ? 1e-5 : 0);
    }
  }
}

TEST_CASE("a module is exported with its weights") {
  const Folder folder;
  const nn::Sequential net(nn::Conv2d(1, 8, 3), nn::BatchNorm2d(8), nn::Dropout(), nn::Flatten(),
                           nn::Linear(32, 10));
  const Tensor x = randn({2, 1, 4, 4});
  CHECK_THROWS_WITH(export_module(net, x, folder / "m.onnx"), ContainsSubstring("in training"));
  CHECK(folder.count() == 0);
  net->eval();
  export_module(*net, x, folder / "m.onnx",
                {.input_names = {"image"}, .output_names = {"Conv_1"}, .external_data = true});
  CHECK(fs::file_size(folder / "m.onnx.data") == 32 * 10 * 4);
  check_values(Model(folder / "m.onnx").run({{"image", x}}).at("Conv_1"), test::values(net(x)),
               1e-5);
}

TEST_CASE("what a graph cannot hold is refused") {
  const Folder folder;
  const auto attempt = [&](const std::function<Tensor(const Tensor&)>& function,
                           const ExportOptions& options = {}) {
    export_module(function, ones({SymInt::variable("n", 3, 2, 8)}), folder / "m.onnx", options);
  };
  CHECK_THROWS_WITH(attempt([](const Tensor& x) { return x * x.sum().item(); }),
                    ContainsSubstring("host read"));
  CHECK_THROWS_WITH(attempt([](const Tensor& x) { return rand_like(x); }),
                    ContainsSubstring("random"));
  CHECK_THROWS_WITH(attempt([](const Tensor& x) { return x / x.size(0); }),
                    ContainsSubstring("n == 3"));
  CHECK_THROWS_WITH(attempt(&Tensor::relu, {.output_names = {"input"}}),
                    ContainsSubstring("used twice"));
  CHECK_THROWS_WITH(attempt(&Tensor::relu, {.input_names = {"a", "b"}}),
                    ContainsSubstring("2 input names"));
}

// against_runtime.py runs this, and then the models.
TEST_CASE("exports are written for another runtime", "[.write]") {
  const fs::path folder = folder_from("EXPORTS");
  const auto save = [&](const std::string& name, const Tensors& inputs, const Tensor& output) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      save_npy(inputs[i], folder / (name + "." + std::to_string(i) + ".npy"));
    save_npy(output, folder / (name + ".npy"));
  };
  for (const ExportCase& c : export_cases()) {
    write_export(c, folder / (c.name + ".onnx"));
    save(c.name, inputs_of(c, 5), c.function(inputs_of(c, 5)));
  }
  const nn::Sequential net(nn::Conv2d(1, 32, 5), nn::ReLU(), nn::Conv2d(32, 32, 5), nn::ReLU(),
                           nn::BatchNorm2d(32), nn::MaxPool2d(2), nn::Conv2d(32, 64, 3), nn::ReLU(),
                           nn::Conv2d(64, 64, 3), nn::ReLU(), nn::BatchNorm2d(64), nn::MaxPool2d(2),
                           nn::Flatten(), nn::Linear(576, 10));
  net->load_state_dict(load_safetensors(folder / "mnist.safetensors"));
  net->eval();
  export_module(net, zeros({SymInt::variable("batch", 1, 1, 1024), 1, 28, 28}),
                folder / "mnist.onnx");
  const Tensor images = data::load_mnist("/usr/share/datasets/fashion-mnist")
                            .test_images.slice(0, 0, 200)
                            .to(kFloat32);
  save("mnist", {images}, net(images));
}

}  // namespace tg::onnx
