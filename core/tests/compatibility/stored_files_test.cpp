// What each release stored still opens, whole. The last case writes a new release's files.
#include <filesystem>
#include <fstream>
#include <tg/onnx.hpp>
#include <tg/tg.hpp>

#include "catch.hpp"

namespace tg {
namespace {

using Floats = std::vector<float>;
using Integers = std::vector<std::int64_t>;

std::vector<std::string> folders() {
  std::vector<std::string> all{TG_RELEASES};
  for (std::string& release : all) release = TG_FROZEN "/" + release + "/files/";
  return all;
}

constexpr std::array stored_dtypes{kUInt8,   kInt8,    kUInt16,   kInt16,   kUInt32,
                                   kInt32,   kUInt64,  kInt64,    kFloat16, kBFloat16,
                                   kFloat32, kFloat64, kComplex64};

Tensor table() { return tensor({{1, 2, 3}, {4, 5, 100}}); }

void check_table(const Tensor& loaded, DType dtype) {
  CHECK(loaded.dtype() == dtype);
  CHECK(loaded.sizes() == Integers{2, 3});
  CHECK((is_complex(dtype) ? real(loaded) : loaded).to_vector<float>() ==
        Floats{1, 2, 3, 4, 5, 100});
}

/// For x = (1, -1) and the table, the product is (-3, -3, -97), and the result is twice its
/// negative.
std::vector<Tensor> layer(const std::vector<Tensor>& inputs, const Tensor& weight) {
  const Tensor product = inputs[0].matmul(weight).narrow(1, 0, 3);
  return {product.relu() + product * -2};
}

void check_layer(const auto& model) {
  const Floats input{1, -1};
  const Tensor x = from_bytes(std::as_bytes(std::span(input)), {1, 2});
  CHECK(model.run({{"x", x}}).at("y").template to_vector<float>() == Floats{6, 6, 194});
}

/// All that has a state to save.
struct Training {
  nn::Sequential net{nn::Linear(nn::LinearOptions(2, 3).bias(false)), nn::BatchNorm1d(3),
                     nn::Dropout(0.25), nn::Linear(3, 1)};
  optim::AdamW adam{net->parameters(), 0.01};
  optim::SGD sgd{net->parameters(), optim::SGDOptions(0.01).momentum(0.9)};
  optim::StepLR schedule{adam, 2, 0.5};
  amp::GradScaler scaler{amp::GradScalerOptions().growth_interval(2)};
  data::DataLoader loader{data::TensorDataset(arange(64.0).reshape({32, 2}).sin()),
                          data::DataLoaderOptions(4).shuffle(true)};

  void take_steps(int count) {
    for (const data::Example& batch : loader) {
      adam.zero_grad();
      scaler.scale((net(batch.data) - batch.data.sum(1, true)).square().mean()).backward();
      scaler.step(adam);
      scaler.update();
      sgd.step();
      schedule.step();
      if (--count == 0) return;
    }
  }

  void each_part(const auto& visit) {
    visit("net", *net);
    visit("adam", adam);
    visit("sgd", sgd);
    visit("schedule", schedule);
    visit("scaler", scaler);
    visit("loader", loader);
  }

  nn::StateDict state() {
    nn::StateDict all{{"random", default_generator().get_state()}};
    each_part([&](auto name, auto& part) { all.merge(nn::with_prefix(name, part.state_dict())); });
    return all;
  }

  void resume(const std::string& path) {
    const nn::StateDict saved = load_safetensors(path);
    each_part([&](auto name, auto& part) { part.load_state_dict(nn::under_prefix(name, saved)); });
    default_generator().set_state(saved.at("random"));
  }
};

TEST_CASE("safetensors files, whole and sharded") {
  const std::string folder = GENERATE(from_range(folders()));
  for (const std::string& path : {folder + "tables.safetensors", folder + "sharded"}) {
    const nn::StateDict tensors = load_safetensors(path);
    CHECK(tensors.size() == stored_dtypes.size() + 1);
    for (const DType dtype : stored_dtypes)
      check_table(tensors.at(std::string(to_string(dtype))), dtype);
    CHECK(tensors.at("bool").to_vector<bool>() == std::vector{true, false});
    CHECK(load_safetensors_metadata(path).at("note") == "größe");
  }
}

TEST_CASE("an .npy file and a PNG") {
  const std::string folder = GENERATE(from_range(folders()));
  check_table(load_npy(folder + "table.npy"), kInt16);
  check_table(vision::read_image(folder + "table.png").squeeze(0), kUInt8);
}

TEST_CASE("ONNX models, with their weights inside and outside") {
  const std::string folder = GENERATE(from_range(folders()));
  check_layer(onnx::Model(folder + "layer.onnx"));
  CHECK(std::filesystem::exists(folder + "outside.onnx.data"));
  check_layer(onnx::Model(folder + "outside.onnx"));
}

#ifdef __x86_64__
TEST_CASE("a program for CPU", "[load-only]") {
  check_layer(Program(GENERATE(from_range(folders())) + "cpu.tgp"));
}
#endif

TEST_CASE("a program for REF") {
  check_layer(Program(GENERATE(from_range(folders())) + "ref.tgp", Device("REF")));
}

TEST_CASE("a file of schedules") {
  set_schedules(GENERATE(from_range(folders())) + "schedules.txt");
  // The first new kernel has all of it read, and a line that tg cannot read is an error.
  const Tensor square = ones({256, 256}).realize();
  CHECK(square.matmul(square).realize().eq(256).all().item<bool>());
  set_schedules("");
}

TEST_CASE("training goes on from a checkpoint as it did in its release") {
  const std::string folder = GENERATE(from_range(folders()));
  Training training;
  training.resume(folder + "step-3.safetensors");
  training.take_steps(2);

  const nn::StateDict reached = training.state();
  for (const auto& [name, wanted] : load_safetensors(folder + "step-5.safetensors")) {
    INFO(name);
    CHECK((wanted.is_floating_point() ? reached.at(name).allclose(wanted, 1e-4, 1e-6)
                                      : reached.at(name).equal(wanted)));
  }
}

TEST_CASE("write the files into the working directory", "[.write]") {
  nn::StateDict tables{{"bool", tensor({true, false})}};
  for (const DType dtype : stored_dtypes) tables.emplace(to_string(dtype), table().to(dtype));
  save_safetensors(tables, "tables.safetensors", {{"note", "größe"}});
  save_sharded_safetensors(tables, "sharded", 200, {{"note", "größe"}});
  save_npy(table().to(kInt16), "table.npy");
  vision::write_png(table().to(kUInt8).unsqueeze(0), "table.png");

  // A small weight would stay inside the ONNX file.
  const Tensor weight = pad(table().to(kFloat32), {0, 157}).realize();
  const auto function = [&](const auto& inputs) { return layer(inputs, weight.to(inputs[0])); };
  const std::vector inputs{zeros({1, 2})};
  onnx::export_function(function, inputs, "layer.onnx", {{"x"}, {"y"}});
  onnx::export_function(function, inputs, "outside.onnx", {{"x"}, {"y"}, true});
  save_program(function, inputs, "cpu.tgp", {"CPU::x86_64,x86-64", {"x"}, {"y"}});
  save_program(function, inputs, "ref.tgp", {"REF", {"x"}, {"y"}});

  Training training;
  training.take_steps(3);
  save_safetensors(training.state(), "step-3.safetensors");
  training.resume("step-3.safetensors");
  training.take_steps(2);
  save_safetensors(training.state(), "step-5.safetensors");

  set_schedules("schedules.txt");
  set_beam(2);
  const Tensor square = ones({256, 256}).realize();
  CHECK(square.matmul(square).sum().item<double>() == 256.0 * 256 * 256);
  // What a search finds depends on the machine, so these have the ends of each knob's range.
  std::ofstream("schedules.txt", std::ios::app)
      << std::string(32, '0')
      << " low l1=-1 l2=-2 cores=-2 lanes=-1 registers=-1 threads=-4 shared=-2\n"
      << std::string(32, 'f') << " high tile=9 l1=1 l2=1 cores=2\n";
}

}  // namespace
}  // namespace tg
