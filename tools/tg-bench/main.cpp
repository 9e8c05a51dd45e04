// tg-bench: checks and times workloads on the default device.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <set>
#include <tg/version.hpp>

#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

struct Options {
  std::vector<std::string> names{"reference"};
  std::string models;
  double seconds = 1.5;
  bool json = false;
  bool check_only = false;
  bool list = false;
};

std::vector<Workload> all_workloads([[maybe_unused]] const Options& options) {
  std::vector<Workload> all;
  for (const std::vector<Workload>& some : {operation_workloads(),
                                            {training_workload()},
                                            sweep_workloads(),
                                            {transformer_workload()},
#ifdef TG_BENCH_HAS_MODELS
                                            model_workloads(options.models),
#endif
                                            overhead_workloads(),
                                            limit_workloads()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

void print_time(const Workload& workload, double time) {
  const bool computes = workload.operations > 0;
  const double rate = (computes ? workload.operations : workload.bytes) / time / 1e6;
  fmt::print("{:<32}{:10.4f} ms{}\n", workload.name, time,
             rate > 0 ? fmt::format("{:9.1f} {}", rate, computes ? "GFLOP/s" : "GB/s") : "");
}

/// A workload that fails is reported and left out, and the others still run.
bool run_all(const std::vector<Workload>& workloads, const Options& options) {
  bool all_right = true;
  std::string json;
  for (const Workload& workload : workloads) {
    try {
      const Run run = workload.prepare();
      if (options.check_only) {
        fmt::print("{:<32} right\n", workload.name);
      } else if (const double time = median_milliseconds(run, options.seconds); options.json) {
        json += fmt::format("{}\"{}\": {:.5g}", json.empty() ? "" : ", ", workload.name, time);
      } else {
        print_time(workload, time);
      }
      std::fflush(stdout);
    } catch (const std::exception& error) {
      fmt::print(stderr, "tg-bench: {}: {}\n", workload.name, error.what());
      all_right = false;
    }
  }
  if (options.json) fmt::print("{{{}}}\n", json);
  return all_right;
}

int run(int argc, char** argv) {
  Options options;
  std::vector<Workload> workloads = all_workloads(options);
  std::set<std::string> known;
  for (const Workload& workload : workloads) known.insert({workload.name, workload.suite});

  CLI::App app("Checks each workload's answer, then prints its median time. DEV picks the device.");
  app.set_version_flag("--version", std::string("tg-bench ") + tg::version());
  app.add_option("NAME", options.names,
                 "Workloads, or the suites reference (the default), sweep, models, overheads, "
                 "limits and extra")
      ->check(CLI::IsMember(known).description(""));
  app.add_option("--seconds", options.seconds, "How long to time each (1.5)")
      ->check(CLI::Range(0.0, 3600.0));
  app.add_option("--models", options.models,
                 "The folder with the ONNX models of `tools/dev bench`");
  auto* json = app.add_flag("--json", options.json, "Print {workload: milliseconds}");
  app.add_flag("--check", options.check_only, "Check the answers, and time nothing")
      ->excludes(json);
  app.add_flag("--list", options.list, "Describe the workloads, each as a line of JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  std::erase_if(workloads, [&](const Workload& workload) {
    return std::ranges::count(options.names, workload.name) +
               std::ranges::count(options.names, workload.suite) ==
           0;
  });
  if (options.list) {
    for (const Workload& w : workloads) {
      fmt::print(R"({{"name": "{}", "operations": {}, "bytes": {}{}{}}})"
                 "\n",
                 w.name, w.operations, w.bytes, w.recipe.empty() ? "" : ", ", w.recipe);
    }
    return 0;
  }
  const tg::Device device = tg::default_device();
  if (!options.json) fmt::print("device {}\n", device.str());
  return run_all(workloads, options) ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tg-bench: %s\n", error.what());
    return 1;
  }
}
