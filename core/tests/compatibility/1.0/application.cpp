// An application of release 1.0. It is never edited. It leans on all that a binary bakes in: inline
// code, the layout of classes, virtual functions, and exceptions.
#include <cmath>
#include <cstdio>
#include <sstream>
#include <tg/dsl.hpp>
#include <tg/tg.hpp>

namespace {

namespace nn = tg::nn;
using Floats = std::vector<float>;

int failures = 0;

void expect(bool holds, const char* what) {
  if (!holds) std::printf("wrong: %s\n", what), ++failures;
}

void tensors() {
  using tg::indexing::Slice;
  const tg::Tensor x = tg::arange(6.0).reshape({2, 3});
  x[1] += 10;
  expect(x.index({Slice(), 2}).to_vector<float>() == Floats{2, 15}, "a write through a view");
  expect(x.matmul(x.t()).to_vector<float>() == Floats{5, 44, 44, 590}, "a product");
  const auto [values, places] = x.to("REF").max(1);
  expect(values.sum().item<int>() == 17 && places.dtype() == tg::kInt64, "a second device");
  std::ostringstream text;
  text << tg::tensor({1, 2});
  expect(text.str() == "tensor([1, 2])", "printing");
  Floats memory{1, 2};
  tg::from_blob(memory.data(), {2}).mul_(3);
  expect(memory == Floats{3, 6}, "foreign memory");
  expect(x.to_sparse().nnz() == 5, "a sparse tensor");
  expect(tg::statistics().kernels_launched > 0, "statistics");
}

void errors() {
  std::string message;
  try {
    tg::ones({2, 3}).matmul(tg::ones({2, 3}));
  } catch (const tg::Error& error) {
    message = error.what();
  }
  expect(message.find("matmul") != std::string::npos, "an Error is caught");
}

struct Cube : tg::autograd::Function<Cube> {
  static tg::Tensor forward(tg::autograd::AutogradContext* context, const tg::Tensor& x) {
    context->save_for_backward({x});
    return x * x * x;
  }
  static tg::autograd::variable_list backward(tg::autograd::AutogradContext* context,
                                              const tg::autograd::variable_list& grads) {
    return {grads[0] * 3 * context->get_saved_variables()[0].square()};
  }
};

void extensions() {
  const tg::Tensor x = tg::tensor({2.0}, tg::requires_grad());
  expect(tg::grad({Cube::apply(x)}, {x})[0].item<float>() == 12, "a gradient of one's own");

  const auto scaled = tg::jit([](const tg::Tensor& t, int factor) { return t * factor; });
  scaled(tg::ones({2}), 3);
  expect(scaled(tg::full({2}, 2.0), 3).to_vector<float>() == Floats{6, 6} && scaled.replays() == 1,
         "a replay");

  const tg::dsl::Expr a = tg::dsl::placeholder({2});
  const auto twice = tg::dsl::build(tg::dsl::auto_schedule(a + a), {a});
  expect(twice(tg::ones({2})).to_vector<float>() == Floats{2, 2}, "a built operator");

  tg::register_operator({.name = "shift", .definition = [](const tg::OperatorCall& call) {
                           return std::vector{call.inputs[0] + call.attribute("by", 0.0)};
                         }});
  expect(tg::call_operator("shift", {tg::ones({1})}, {{"by", 4.0}})[0].item<float>() == 5,
         "a named operator");
}

/// Points of y = 3x + 1.
struct Line : tg::data::Dataset {
  std::int64_t size() const override { return 8; }
  tg::data::Example get(std::int64_t index) const override {
    const double x = static_cast<double>(index) / 4 - 1;
    return {tg::tensor({x}), tg::tensor({3 * x + 1})};
  }
};

struct FitImpl : nn::Module {
  nn::Linear line = register_module("line", nn::Linear(1, 1));
  bool was_told = false;

  tg::Tensor forward(const tg::Tensor& x) const { return line(x); }
  void train(bool on) override {
    was_told = true;
    Module::train(on);
  }
};
TG_MODULE(Fit);

class PlainDescent : public tg::optim::Optimizer {
 public:
  explicit PlainDescent(std::vector<tg::Tensor> parameters)
      : Optimizer(std::move(parameters), 0.5, {}) {}

 private:
  void update(const Cohort& cohort) override {
    for (const auto& member : cohort.members) member.parameter.sub_(member.grad * cohort.lr);
  }
};

void subclasses() {
  const Fit fit;
  const nn::Sequential net(fit);
  PlainDescent optimizer(net->parameters());
  tg::optim::StepLR schedule(optimizer, 20, 0.5);
  tg::data::DataLoader loader(Line(), tg::data::DataLoaderOptions(8).shuffle(true).workers(1));
  for (int epoch = 0; epoch < 30; ++epoch) {
    for (const auto& [x, y] : loader) {
      optimizer.zero_grad();
      nn::functional::mse_loss(net(x), y).backward();
      optimizer.step();
    }
    schedule.step();
  }
  net->eval();
  expect(fit->was_told && !fit->is_training(), "a module's virtual function");
  expect(optimizer.get_lr() == 0.25, "a schedule");
  expect(std::abs(net->state_dict().at("0.line.weight").item<double>() - 3) < 1e-3, "the slope");
}

void layers() {
  const nn::Sequential net(nn::Conv2d(nn::Conv2dOptions(1, 4, 3).padding(1)), nn::BatchNorm2d(4),
                           nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(), nn::LayerNorm(16),
                           nn::Linear(16, 2));
  tg::optim::Adam optimizer(net->parameters(), tg::optim::AdamOptions(0.05).weight_decay(1e-4));
  const tg::Tensor images = tg::randn({4, 1, 4, 4});
  const tg::Tensor labels = tg::tensor({0, 1, 1, 0});
  for (int step = 0; step < 20; ++step) {
    optimizer.zero_grad();
    nn::functional::cross_entropy(net(images), labels).backward();
    optimizer.step();
  }
  const tg::NoGradGuard no_grad;
  expect(net(images).argmax(1).equal(labels), "a convnet learns four images");
}

}  // namespace

int main() {
  for (const auto part : {tensors, errors, extensions, subclasses, layers}) part();
  return failures == 0 ? 0 : 1;
}
