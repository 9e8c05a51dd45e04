// tg-run: runs, describes, times, checks and compiles ONNX models, and runs saved programs.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <tg/program.hpp>
#include <tg/version.hpp>

#include "../tg-bench/timing.hpp"
#include "check.hpp"
#include "files.hpp"

namespace run {
namespace {

struct Options {
  std::string model, output, compiled;
  std::vector<std::string> inputs, checks;
  bool info = false;
  bool bench = false;
};

using Infos = std::vector<tg::onnx::ValueInfo>;

Infos infos_of(const Infos& infos) { return infos; }

Infos infos_of(const std::vector<tg::Program::Port>& ports) {
  Infos infos;
  for (const auto& [name, dtype, sizes] : ports) {
    std::vector<tg::onnx::Dimension> shape;
    for (const std::int64_t size : sizes) shape.push_back({size});
    infos.push_back({name, dtype, shape});
  }
  return infos;
}

void line(const char* kind, const std::string& name, const std::string& text) {
  fmt::print("{:<9}{} {}\n", kind, printable(name), printable(text));
}

void describe_ports(const auto& model) {
  for (const auto& input : infos_of(model.inputs())) line("input", input.name, input.type_text());
  for (const auto& output : infos_of(model.outputs()))
    line("output", output.name, output.type_text());
}

void describe(const tg::Program& program) {
  describe_ports(program);
  line("compiled", "for", program.compiled_for());
}

void describe(const tg::onnx::Model& model) {
  describe_ports(model);
  for (const auto& [domain, version] : model.opsets()) {
    line("opset", domain.empty() ? "ai.onnx" : domain, std::to_string(version));
  }
  for (const auto& [name, count] : model.operator_counts()) {
    line("operator", name, std::to_string(count));
  }
  for (const auto& [key, value] : model.metadata()) line("metadata", key, value);
}

void run_model(const auto& model, const Options& options) {
  if (options.info) describe(model);
  if (options.info && options.inputs.empty() && options.output.empty() && !options.bench) return;

  NamedTensors inputs = read_inputs(options.inputs, infos_of(model.inputs()));
  if (options.bench && options.output.empty()) fill_missing(inputs, infos_of(model.inputs()));
  const NamedTensors outputs = model.run(inputs);
  tg::synchronize();
  std::map<std::string, std::string> files;
  if (!options.output.empty()) files = write_outputs(outputs, options.output);
  for (const auto& output : model.outputs()) {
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

void compile_model(const Options& options) {
  tg::ProgramOptions program;
  // A device with an ARCH need not be there, so the weights are folded on the host.
  const char* dev = std::getenv("TG_DEV");
  if (dev == nullptr || *dev == '\0') dev = std::getenv("DEV");
  if (dev != nullptr && std::string_view(dev).find(':') != std::string_view::npos) {
    program.dev = dev;
    tg::set_default_device("CPU");
  }
  const tg::onnx::Model model(options.model);
  NamedTensors named = read_inputs(options.inputs, model.inputs());
  fill_missing(named, model.inputs());
  std::vector<tg::Tensor> inputs;
  for (const tg::onnx::ValueInfo& input : model.inputs()) {
    if (!named.contains(input.name))
      throw tg::Error(
          fmt::format("the model leaves the type of '{}' open; give it with --input", input.name));
    program.input_names.push_back(input.name);
    line("input", input.name, type_of(inputs.emplace_back(named.at(input.name))));
  }
  for (const tg::onnx::ValueInfo& output : model.outputs())
    program.output_names.push_back(output.name);
  tg::save_program(model, inputs, options.compiled, program);
}

int run(int argc, char** argv) {
  Options options;
  CLI::App app("Runs an ONNX model or a saved program. DEV picks the device.");
  auto* model = app.add_option("MODEL", options.model, "An .onnx file, or what --compile wrote");
  app.add_option("--input", options.inputs, "An input, as a .npy, .pb, PNG or JPEG file")
      ->type_name("NAME=FILE")
      ->needs(model);
  app.add_option("--output", options.output, "Write NAME.npy here for each output")
      ->type_name("DIR")
      ->needs(model);
  app.add_flag("--info", options.info, "Describe the model")->needs(model);
  app.add_flag("--bench", options.bench, "Time it, with zeros for inputs that are not given")
      ->needs(model);
  app.add_option("--compile", options.compiled,
                 "Save it as a program for DEV, with the sizes of the inputs")
      ->type_name("FILE")
      ->needs(model)
      ->excludes("--output", "--info", "--bench");
  app.add_option("--check", options.checks, "Run folders in the layout of ONNX's backend tests")
      ->type_name("DIR")
      ->excludes(model);
  app.set_version_flag("--version", std::string("tg-run ") + tg::version());
  try {
    app.parse(argc, argv);
    if (options.model.empty() && options.checks.empty()) throw CLI::RequiredError("MODEL");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  if (!options.checks.empty()) return check_folders(options.checks) ? 0 : 1;
  if (tg::is_program(options.model)) {
    if (!options.compiled.empty()) throw tg::Error(options.model + " is compiled already");
    run_model(tg::Program(options.model), options);
  } else if (options.compiled.empty()) {
    run_model(tg::onnx::Model(options.model), options);
  } else {
    compile_model(options);
  }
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
