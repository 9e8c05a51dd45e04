// tg-run, and ONNX's own tests through it.

#include <cstdlib>
#include <sstream>

#include "sketch.hpp"
#include "tg/sdk/toolchain.hpp"

namespace tg::onnx {
namespace {

/// The lines that it prints.
Names tg_run(int status, Names arguments) {
  // run_program keeps only the start of a long output.
  const Folder folder;
  arguments.insert(arguments.begin(),
                   {"sh", "-c", R"(exec "$@" >"$0" 2>&1)", folder / "log", TG_RUN});
  const sdk::ProgramResult result = sdk::run_program(arguments, 3000);
  std::istringstream text(folder.read("log"));
  Names lines;
  std::string failures;
  for (std::string line; std::getline(text, line); lines.push_back(line)) {
    if (line.starts_with("FAIL") || line.starts_with("tg-run")) failures += line + "\n";
  }
  INFO(failures);
  CHECK(result.failure == (status == 0 ? "" : "exited with status " + std::to_string(status)));
  REQUIRE(!lines.empty());
  return lines;
}

std::string tensor_message(const Tensor& values) {
  proto::TensorProto message;
  return fill(message, values).SerializeAsString();
}

fs::path test_data() {
  const char* folder = std::getenv("ONNX_TEST_DATA");
  REQUIRE(folder != nullptr);
  return folder;
}

}  // namespace

TEST_CASE("tg-run reads arrays and images, and writes each output") {
  const Folder folder;
  const Sketch s;
  s.input("image", {"batch", "1", "1", "2"});
  s.input("a=b", {"2"});
  s.node("Add", {"image", "a=b"}, {"../sum"});
  s.outputs({"../sum"});
  const std::string model = folder.write("m.onnx", s.bytes());
  vision::write_png(tensor({{{0, 255}}}, kUInt8), folder / "x.png");
  save_npy(full({1, 1, 1, 2}, 5.0), folder / "x.npy");
  const std::string second =
      "a=b=" + folder.write("y.pb", tensor_message(tensor({1.F, 2.F}))).string();

  tg_run(0, {model, "--input", "image=" + folder / "x.png", second, "--output", folder / "out"});
  check_values(load_npy(folder / "out/.._sum.npy"), {1, 3});
  tg_run(0, {model, "--input", "image=" + folder / "x.npy", "--input", second, "--output",
             folder / "out"});
  check_values(load_npy(folder / "out/.._sum.npy"), {6, 7});

  tg_run(0, {model, "--compile", folder / "m.tg"});
  tg_run(0, {folder / "m.tg", "--input", "image=" + folder / "x.png", second, "--output",
             folder / "out"});
  check_values(load_npy(folder / "out/.._sum.npy"), {1, 3});

  CHECK(tg_run(0, {model, "--info"})[0] == "input    image float32[batch, 1, 1, 2]");
  const std::string last = tg_run(0, {model, "--bench"}).back();
  CHECK((last.starts_with("median ") && last.ends_with(" ms")));
  CHECK_THAT(tg_run(1, {model, "--input", second})[0],
             ContainsSubstring("'image', float32[batch, 1, 1, 2], is missing"));
  CHECK_THAT(tg_run(1, {model, "--input", "other=x.npy"})[0],
             ContainsSubstring("has 'image', 'a=b'"));
  CHECK_THAT(tg_run(1, {folder / "x.png"})[0], ContainsSubstring("as an ONNX model"));
}

TEST_CASE("tg-run tells a wrong command line from a wrong model") {
  CHECK(tg_run(0, {"--version"})[0].starts_with("tg-run "));
  CHECK_THAT(tg_run(2, {})[0], ContainsSubstring("MODEL"));
  const Folder folder;
  const Sketch s;
  s.input("x", {"1"});
  s.node("Abs", {"x"}, {"y"});
  s.outputs({"y"});
  s.graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->clear_shape();
  CHECK_THAT(tg_run(1, {folder.write("m.onnx", s.bytes()), "--compile", folder / "m.tg"})[0],
             ContainsSubstring("give it with --input"));
}

TEST_CASE("tg-run --check gives each folder its verdict") {
  const Folder folder;
  for (const std::string type : {"Abs", "Mystery", "Neg", "RandomNormalLike"}) {
    const Sketch s;
    s.input("x", {"1"});
    s.node(type, {"x"}, {"y"});
    s.outputs({"y"});
    folder.write(type + "/model.onnx", s.bytes());
    for (const char* file : {"input_0.pb", "output_0.pb"}) {
      folder.write(type + "/test_data_set_0/" + file, tensor_message(tensor({2.F})));
    }
  }
  CHECK(tg_run(1, {"--check", folder.path()}) ==
        Names{"PASS Abs", "UNSUPPORTED Mystery: tg lacks what this needs: Mystery",
              "FAIL Neg: 'y' has -2 at element 0, but should have 2",
              "UNSUPPORTED RandomNormalLike: it depends on random draws",
              "1 passed, 1 failed, 2 skipped"});
  CHECK(tg_run(0, {"--check", folder / "Abs/"})[0] == "PASS Abs");
  CHECK(tg_run(1, {"--check", folder / "absent"}).back() == "0 passed, 1 failed, 0 skipped");
}

TEST_CASE("ONNX's node tests pass", "[.nodes]") {
  const Names lines = tg_run(0, {"--check", test_data() / "node"});
  CHECK(std::stoi(lines.back()) >= 1420);
  CHECK(std::ranges::count_if(
            lines, [](const std::string& line) { return line.ends_with("random draws"); }) == 10);
}

TEST_CASE("ONNX's tests of whole models and old opsets pass", "[.slow]") {
  const fs::path data = test_data();
  const Names lines = tg_run(
      0, {"--check", data / "simple", data / "pytorch-converted", data / "pytorch-operator"});
  CHECK(std::stoi(lines.back()) >= 132);
}

TEST_CASE("ONNX's node tests pass with symbolic sizes too", "[.slow]") {
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(test_data() / "node")) {
    CAPTURE(entry.path().filename());
    Tensors plain, symbolic, expected;
    std::optional<Model> model;
    try {
      model.emplace(entry.path() / "model.onnx");
      for (std::size_t i = 0; i < model->inputs().size(); ++i) {
        plain.push_back(
            load_tensor(entry.path() / "test_data_set_0" / ("input_" + std::to_string(i) + ".pb")));
      }
      manual_seed(0);
      expected = (*model)(plain);
    } catch (const Unsupported&) {
      continue;
    }
    if (default_generator().get_offset() != 0) continue;
    std::map<std::int64_t, SymInt> symbols;
    for (const Tensor& input : plain) {
      std::vector<SymInt> sizes = input.sym_sizes();
      for (SymInt& size : sizes) {
        const std::int64_t n = size.hint();
        if (n > 2)
          size = symbols.try_emplace(n, SymInt::variable("n", n, n - 1, n + 2)).first->second;
      }
      symbolic.push_back(with_sizes(input, sizes));
    }
    Tensors outputs;
    CHECK_NOTHROW(outputs = (*model)(symbolic));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      CHECK(outputs[i].sizes() == expected[i].sizes());
      const auto numbers = [](const Tensor& x) {
        return test::values(x.is_complex() ? view_as_real(x) : x);
      };
      test::check_close(numbers(outputs[i]), numbers(expected[i]), 1e-3);
    }
    ++count;
  }
  CHECK(count >= 1420);
}

}  // namespace tg::onnx
