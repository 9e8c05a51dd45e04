// tg-run: runs, describes, times and checks ONNX models on the default device.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "../tg-bench/timing.hpp"
#include "check.hpp"
#include "files.hpp"

namespace run {
namespace {

struct Options {
  std::string model, output;
  std::vector<std::string> inputs, checks;
  bool info = false;
  bool bench = false;
};

void describe(const tg::onnx::Model& model) {
  const auto line = [](const char* kind, const std::string& name, const std::string& text) {
    fmt::print("{:<9}{} {}\n", kind, printable(name), printable(text));
  };
  for (const auto& input : model.inputs()) line("input", input.name, input.type_text());
  for (const auto& output : model.outputs()) line("output", output.name, output.type_text());
  for (const auto& [domain, version] : model.opsets()) {
    line("opset", domain.empty() ? "ai.onnx" : domain, std::to_string(version));
  }
  for (const auto& [name, count] : model.operator_counts()) {
    line("operator", name, std::to_string(count));
  }
  for (const auto& [key, value] : model.metadata()) line("metadata", key, value);
}

void run_model(const Options& options) {
  const tg::onnx::Model model(options.model);
  if (options.info) describe(model);
  if (options.info && options.inputs.empty() && options.output.empty() && !options.bench) return;

  NamedTensors inputs = read_inputs(options.inputs, model.inputs());
  if (options.bench && options.output.empty()) fill_missing(inputs, model.inputs());
  const NamedTensors outputs = model.run(inputs);
  tg::synchronize();
  std::map<std::string, std::string> files;
  if (!options.output.empty()) files = write_outputs(outputs, options.output);
  for (const tg::onnx::ValueInfo& output : model.outputs()) {
    fmt::print("{} {}{}{}\n", printable(output.name), type_of(outputs.at(output.name)),
               files.empty() ? "" : " in ", files.empty() ? "" : printable(files.at(output.name)));
  }
  if (!options.bench) return;
  const double time = bench::median_milliseconds([&] {
    model.run(inputs);
    tg::synchronize();
  });
  fmt::print("median {:.4f} ms\n", time);
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Runs an ONNX model. DEV picks the device.");
  auto* model = app.add_option("MODEL", options.model, "An .onnx file");
  app.add_option("--input", options.inputs, "An input, as a .npy, .pb, PNG or JPEG file")
      ->type_name("NAME=FILE")
      ->needs(model);
  app.add_option("--output", options.output, "Write NAME.npy here for each output")
      ->type_name("DIR")
      ->needs(model);
  app.add_flag("--info", options.info, "Describe the model")->needs(model);
  app.add_flag("--bench", options.bench, "Time it, with zeros for inputs that are not given")
      ->needs(model);
  app.add_option("--check", options.checks, "Run folders in the layout of ONNX's backend tests")
      ->type_name("DIR")
      ->excludes(model);
  CLI11_PARSE(app, argc, argv);

  if (!options.checks.empty()) return check_folders(options.checks) ? 0 : 1;
  if (options.model.empty()) throw tg::Error("name a MODEL before the options; see --help");
  run_model(options);
  return 0;
}

}  // namespace
}  // namespace run

int main(int argc, char** argv) {
  try {
    return run::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tg-run: %s\n", run::printable(error.what()).c_str());
    return 1;
  }
}
