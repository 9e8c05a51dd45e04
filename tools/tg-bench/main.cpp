// tg-bench: checks and times the reference workloads on the default device.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "timing.hpp"
#include "workload.hpp"

namespace bench {
namespace {

struct Options {
  std::vector<std::string> names;
  bool json = false;
  bool check_only = false;
};

/// A workload that fails is reported and left out, and the others still run.
bool run_all(const std::vector<Workload>& workloads, const Options& options) {
  bool all_right = true;
  std::string json;
  std::vector<std::string> done;
  for (const std::string& name : options.names) {
    if (std::ranges::count(done, name) > 0) continue;
    done.push_back(name);
    const Workload& workload = *std::ranges::find(workloads, name, &Workload::name);
    try {
      const Run run = workload.prepare();
      if (options.check_only) {
        fmt::print("{:<15} right\n", name);
      } else if (const double time = median_milliseconds(run); options.json) {
        json += fmt::format("{}\"{}\": {:.4f}", json.empty() ? "" : ", ", name, time);
      } else {
        const bool computes = workload.operations > 0;
        fmt::print("{:<15}{:10.4f} ms{:9.1f} {}\n", name, time,
                   (computes ? workload.operations : workload.bytes) / time / 1e6,
                   computes ? "GFLOP/s" : "GB/s");
      }
      std::fflush(stdout);
    } catch (const std::exception& error) {
      fmt::print(stderr, "tg-bench: {}: {}\n", name, error.what());
      all_right = false;
    }
  }
  if (options.json) fmt::print("{{{}}}\n", json);
  return all_right;
}

int run(int argc, char** argv) {
  std::vector<Workload> workloads = operation_workloads();
  workloads.push_back(training_workload());
  Options options;
  std::vector<std::string> known;
  for (const Workload& workload : workloads) {
    known.push_back(workload.name);
    if (!workload.only_by_name) options.names.push_back(workload.name);
  }

  CLI::App app("Checks each workload's answer, then prints its median time. DEV picks the device.");
  app.add_option("WORKLOAD", options.names, "By default, all but gemm_broadcast and create_10000")
      ->check(CLI::IsMember(known));
  auto* json = app.add_flag("--json", options.json, "Print {workload: milliseconds}");
  app.add_flag("--check", options.check_only, "Check the answers, and time nothing")
      ->excludes(json);
  CLI11_PARSE(app, argc, argv);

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
