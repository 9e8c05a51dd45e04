// Models as structs, initialisers, loaders, and training that stops and goes on.

#include <atomic>
#include <cmath>
#include <numeric>

#include "temp_folder.hpp"
#include "tensor/tests/support.hpp"

namespace tg::test {
namespace {

struct Affine {
  Tensor weight = zeros({2}, requires_grad());
  Tensor count = zeros({}, kInt64);
  TG_FIELDS(weight, count);
};

struct PlainModel {
  std::vector<Affine> parts{2};
  nn::Linear head{2, 1};
  Tensor tied = parts[0].weight, absent;
  TG_FIELDS(parts, head, tied, absent);
};

Sizes keys_like(const std::vector<data::Example>& batches) {
  Sizes keys;
  for (const data::Example& batch : batches) {
    for (const std::int64_t key : batch.target.to_vector<std::int64_t>()) keys.push_back(key);
  }
  return keys;
}

std::vector<data::Example> epoch_of(data::DataLoader& loader) {
  std::vector<data::Example> batches;
  for (const data::Example& batch : loader) batches.push_back(batch);
  return batches;
}

TEST_CASE("A plain struct trains, saves and loads") {
  const OnDevice device("REF");
  const PlainModel model, other;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : nn::get_state_dict(model)) names.push_back(name);
  CHECK(names == std::vector<std::string>{"head.bias", "head.weight", "parts.0.count",
                                          "parts.0.weight", "parts.1.count", "parts.1.weight",
                                          "tied"});
  optim::SGD optimizer(nn::get_parameters(model), 0.5);
  CHECK(optimizer.parameters().size() == 4);
  (model.tied * 2 + model.parts[1].weight).sum().backward();
  optimizer.step();

  const TempFolder folder;
  save_safetensors(nn::get_state_dict(model), folder.path() / "model");
  nn::StateDict state = load_safetensors(folder.path() / "model");
  nn::load_state_dict(other, state);
  check_values(other.parts[0].weight, {-1, -1});
  check_values(other.parts[1].weight, {-0.5, -0.5});
  CHECK(other.head->weight.equal(model.head->weight));
  state.erase("tied");
  state["head.bias"] = state["spare"] = zeros({3});
  CHECK_THROWS_WITH(nn::load_state_dict(other, state),
                    ContainsSubstring(R"("tied" is missing)") &&
                        ContainsSubstring(R"("head.bias" is [3])") &&
                        ContainsSubstring(R"("spare" is not in)"));
}

TEST_CASE("Options take their one list in braces, as PyTorch's do") {
  CHECK(nn::LayerNorm(nn::LayerNormOptions({8}).eps(1e-6))->weight.numel() == 8);
  CHECK(nn::RMSNorm(nn::RMSNormOptions({2, 4}))->weight.numel() == 8);
  CHECK(nn::MaxPool2d(nn::MaxPoolOptions({3, 2}))(ones({1, 1, 6, 6})).numel() == 6);
}

TEST_CASE("Initialisers have the deviations of their papers") {
  const OnDevice device("CPU");
  manual_seed(0);
  // 36,000 draws, with 180 inputs and 1,800 outputs for each unit.
  const nn::Sequential net(nn::Conv2d(20, 200, 3), nn::Dropout2d(0.25));
  Tensor weight;
  net->apply([&](nn::Module& module) {
    if (const auto* conv = module.as<nn::Conv2d>()) weight = conv->weight;
  });
  const auto check_deviation = [](const Tensor& drawn, double expected) {
    check_values(drawn.std() / expected, {1}, 0.02);
  };
  check_deviation(weight, 1 / std::sqrt(3 * 180.0));
  check_deviation(nn::init::kaiming_normal_(weight), std::sqrt(2 / 180.0));
  check_deviation(nn::init::kaiming_uniform_(weight, 0, "fan_out", "relu"), std::sqrt(2 / 1800.0));
  check_deviation(nn::init::xavier_normal_(weight, 3), 3 * std::sqrt(2 / 1980.0));
  check_deviation(nn::init::xavier_uniform_(weight), std::sqrt(2 / 1980.0));
  check_values(weight.abs().max(), {std::sqrt(6 / 1980.0)}, 1e-4);
  CHECK(weight.is_leaf());

  const Tensor is_zero = net(ones({20, 20, 4, 4})) == 0;
  CHECK(is_zero.any({2, 3}).equal(is_zero.all({2, 3})));
  check_values(is_zero.to(kFloat32).mean(), {0.25}, 0.03);
}

TEST_CASE("A loader shuffles each epoch, and gives the same batches with any number of workers") {
  const OnDevice device("CPU");
  const data::TensorDataset counted(arange(10, kFloat32), arange(10));
  const auto noisy = data::map(counted, [](const Tensor& x) { return x + rand({}); });
  const auto options = data::DataLoaderOptions(4).shuffle(true).seed(7);
  data::DataLoader alone(noisy, options),
      helped(noisy, data::DataLoaderOptions(options).workers(3));
  std::vector<Sizes> orders;
  for (int epoch = 0; epoch < 2; ++epoch) {
    const auto batches = epoch_of(alone), twins = epoch_of(helped);
    REQUIRE((batches.size() == 3 && twins.size() == 3 && batches[2].data.size(0) == 2));
    for (std::size_t i = 0; i < batches.size(); ++i) {
      CHECK(batches[i].data.equal(twins[i].data));
      CHECK(batches[i].data.floor().equal(batches[i].target));
    }
    CHECK(std::ranges::is_permutation(orders.emplace_back(keys_like(batches)),
                                      arange(10).to_vector<std::int64_t>()));
  }
  CHECK(orders[0] != orders[1]);

  const auto doubled =
      data::map_batches(data::subset(counted, {9, 0, 3}), [](const Tensor& x) { return x * 2; });
  data::DataLoader whole(doubled, data::DataLoaderOptions(2).drop_last(true));
  REQUIRE(epoch_of(whole).size() == 1);
  check_values(whole.begin()->data, {18, 0});
}

TEST_CASE("A loader's workers run ahead, pass on errors, and stop when the loop is left") {
  const OnDevice device("CPU");
  struct Faulty : data::Dataset {
    std::shared_ptr<std::atomic<int>> made = std::make_shared<std::atomic<int>>();
    std::int64_t size() const override { return 1000; }
    data::Example get(std::int64_t index) const override {
      ++*made;
      made->notify_all();
      if (index == 2) throw std::runtime_error("no such picture");
      return {tensor(index)};
    }
  };
  const Faulty dataset;
  data::DataLoader loader(dataset, data::DataLoaderOptions().workers(2).prefetch_factor(3));
  {
    auto batch = loader.begin();
    for (int seen = *dataset.made; seen < 7; seen = *dataset.made) dataset.made->wait(seen);
    check_values((++batch)->data, {1});
    CHECK_THROWS_WITH(++batch, "no such picture");
    check_values((++batch)->data, {3});
  }
  CHECK(*dataset.made <= 10);
  CHECK_THROWS_WITH(data::DataLoader(dataset, 0), ContainsSubstring("batch_size is 0"));
  CHECK_THROWS_WITH(data::TensorDataset(zeros({2}), zeros({3})), ContainsSubstring("[2] and [3]"));
}

/// All that has state in a run.
struct Training {
  nn::Sequential net{nn::Conv2d(3, 16, 3),  nn::BatchNorm2d(16), nn::ReLU(),
                     nn::Conv2d(16, 16, 3), nn::MaxPool2d(2),    nn::Dropout(0.2),
                     nn::Flatten(),         nn::Linear(64, 4)};
  optim::AdamW optimizer{net->parameters(), 0.01};
  optim::CosineAnnealingLR scheduler{optimizer, 9};
  data::DataLoader loader{
      data::map_batches(
          data::TensorDataset(randn({32, 3, 8, 8}, Generator(1)), randint(4, {32}, Generator(2))),
          [](const Tensor& x) { return x + randn_like(x) * 0.1; }),
      data::DataLoaderOptions(8).shuffle(true).workers(1)};

  void run(int steps) {
    while (true) {
      for (const auto& [images, labels] : loader) {
        optimizer.zero_grad();
        nn::functional::cross_entropy(net(images), labels).backward();
        nn::utils::clip_grad_norm_(net->parameters(), 1);
        optimizer.step();
        scheduler.step();
        if (--steps == 0) return;
      }
    }
  }

  nn::StateDict state() const {
    nn::StateDict all{{"random", default_generator().get_state()}};
    all.merge(nn::with_prefix("net", net->state_dict()));
    all.merge(nn::with_prefix("optimizer", optimizer.state_dict()));
    all.merge(nn::with_prefix("scheduler", scheduler.state_dict()));
    all.merge(nn::with_prefix("loader", loader.state_dict()));
    return all;
  }

  void load(const nn::StateDict& all) {
    net->load_state_dict(nn::under_prefix("net", all));
    optimizer.load_state_dict(nn::under_prefix("optimizer", all));
    scheduler.load_state_dict(nn::under_prefix("scheduler", all));
    loader.load_state_dict(nn::under_prefix("loader", all));
    default_generator().set_state(all.at("random"));
  }
};

TEST_CASE("Training that is saved, stopped and resumed matches the unbroken run bit for bit") {
  const OnDevice device("CPU");
  const int stop = GENERATE(3, 4);
  const TempFolder folder;
  manual_seed(5);
  Training unbroken;
  unbroken.run(9);
  const nn::StateDict expected = unbroken.state();
  {
    manual_seed(5);
    Training first;
    first.run(stop);
    save_safetensors(first.state(), folder.path() / "run");
  }
  manual_seed(6);
  Training second;
  second.load(load_safetensors(folder.path() / "run"));
  second.run(9 - stop);
  const nn::StateDict actual = second.state();
  for (const auto& [name, tensor] : expected) {
    CAPTURE(name);
    CHECK((actual.at(name).to_bytes() == tensor.to_bytes()));
  }
  optim::SGD other(second.net->parameters(), optim::SGDOptions(0.1).momentum(0.9));
  CHECK_THROWS_WITH(other.load_state_dict(second.optimizer.state_dict()),
                    ContainsSubstring(R"("state.0.momentum_buffer" is missing)"));
}

/// The test accuracy, in percent, of docs/examples/mnist.cpp.
double convnet_accuracy(bool autocast) {
  manual_seed(0);
  const data::Mnist data = data::load_mnist("/usr/share/datasets/fashion-mnist");
  const nn::Sequential net(nn::Conv2d(1, 32, 5), nn::ReLU(), nn::Conv2d(32, 32, 5), nn::ReLU(),
                           nn::BatchNorm2d(32), nn::MaxPool2d(2), nn::Conv2d(32, 64, 3), nn::ReLU(),
                           nn::Conv2d(64, 64, 3), nn::ReLU(), nn::BatchNorm2d(64), nn::MaxPool2d(2),
                           nn::Flatten(), nn::Linear(576, 10));
  optim::Adam optimizer(net->parameters());
  const AutocastGuard guard(kBFloat16, autocast);
  for (int step = 0; step < 70; ++step) {
    const Tensor picks = randint(data.train_images.size(0), {512});
    const Tensor logits = net(data.train_images[picks].to(kFloat32));
    REQUIRE(logits.dtype() == (autocast ? kBFloat16 : kFloat32));
    optimizer.zero_grad();
    nn::functional::cross_entropy(logits, data.train_labels[picks]).backward();
    optimizer.step();
  }
  net->eval();
  const NoGradGuard no_grad;
  double right = 0;
  for (const auto& [images, labels] :
       data::DataLoader(data::TensorDataset(data.test_images, data.test_labels), 500)) {
    right += (net(images.to(kFloat32)).argmax(1) == labels).sum().item<double>();
  }
  return 100 * right / static_cast<double>(data.test_labels.size(0));
}

TEST_CASE("The convnet under bfloat16 autocast scores within a point of float32", "[.slow]") {
  const OnDevice device("CPU");
  const double plain = convnet_accuracy(false), mixed = convnet_accuracy(true);
  WARN("float32 scores " << plain << "%, and bfloat16 " << mixed << "%");
  CHECK(plain >= 82);
  CHECK(std::abs(mixed - plain) <= 1);
}

}  // namespace
}  // namespace tg::test
