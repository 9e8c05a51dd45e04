// tg-conformance: finds the cases for a device, has them run, and reports.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <utility>

#include "options.hpp"
#include "os/path.hpp"
#include "subject.hpp"
#include "suite.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::conformance {
namespace {

using enum Outcome::Kind;

/// The DEV string of the device under test. The first call in a process loads the plugin.
const std::string& attached(const Options& options) {
  static const std::string dev =
      options.compile_only ? attach_compile_only(attach(options.subject), options.dump_folder)
                           : attach(options.subject);
  return dev;
}

/// The Target, whether the plugin has `claim`, and the DEV string.
std::string probe(const Options& options) {
  const loader::DevString dev = loader::parse_dev(attached(options));
  const std::vector<loader::DeviceInfo> devices = plugin_named(dev.name).enumerate(dev, 0);
  expect(dev.index < devices.size(), "{} has no device {}", dev.name, dev.index);
  std::string bytes;
  sdk::append_bytes(bytes, devices[dev.index].target);
  sdk::append_bytes(bytes, plugin_named(dev.name).compiler.claim != nullptr);
  return bytes + attached(options);
}

/// `rest` is what `probe` gave. The cases refer to the suite, so it must not move.
void add_cases(Suite& suite, const Options& options, std::string_view rest) {
  suite = {.quick = options.quick,
           .first_seed = options.first_seed,
           .seeds = options.seeds,
           .batch = options.batch};
  suite.target = sdk::take<tg_target>(rest);
  suite.can_claim = sdk::take<bool>(rest);
  suite.dev = rest;
  if (!options.compile_only) {
    for (const auto add : {add_abi_cases, add_memory_cases, add_ordering_cases}) add(suite);
  }
  for (const auto add : {add_kernel_cases, add_opcode_cases, add_function_cases, add_ability_cases,
                         add_group_cases, add_structured_cases, add_tensor_cases, add_random_cases,
                         add_replay_cases, add_training_cases}) {
    add(suite);
  }
}

/// A worker's work. An empty request is for `probe`. Any other is a case's number, and then what
/// `probe` gave.
[[noreturn]] void serve_cases(const Options& options) {
  Suite suite;
  serve([&](std::string_view request) {
    if (request.empty()) return probe(options);
    const auto number = sdk::take<std::uint64_t>(request);
    if (suite.cases.empty()) add_cases(suite, options, request);
    attached(options);
    suite.cases.at(number).run();
    return std::string();
  });
}

/// A * in the pattern stands for any text.
bool matches(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return name == pattern;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (name.remove_prefix(star);;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t at = name.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + star);
  }
}

std::string for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("/._-:,=+", c) != nullptr;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  if (os::is_windows) return '"' + word + '"';
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
  return text + "'";
}

std::string command_that_repeats(const Case& failed, const Options& options, const char* program) {
  std::string command = for_shell(program) + " " + for_shell(options.subject);
  if (options.quick) command += " --quick";
  if (options.compile_only) command += " --compile-only";
  if (options.batch != Options().batch) command += fmt::format(" --batch {}", options.batch);
  if (failed.tier() == "random") {
    command += " --seeds 1 --first-seed " + failed.name.substr(failed.name.find('/') + 1);
  }
  return command + (failed.after.empty() ? "" : " " + failed.after) + " " + failed.name;
}

struct Tally {
  std::array<int, 3> counts{};

  int& operator[](Outcome::Kind kind) { return counts[static_cast<int>(kind)]; }
  bool empty() const { return counts == decltype(counts){}; }
  std::string text() {
    return fmt::format("{} passed, {} failed, {} skipped", (*this)[Passed], (*this)[Failed],
                       (*this)[Skipped]);
  }
};

/// Runs cases, each tier in a process of its own, and prints what happens.
class Run {
 public:
  Run(const Suite& suite, const Options& options, const char* program, Worker& worker,
      std::string probed)
      : suite_(suite),
        options_(options),
        program_(program),
        worker_(worker),
        probed_(std::move(probed)) {}

  Outcome run(std::size_t number) {
    const Case& current = suite_.cases[number];
    if (current.tier() != tier_) end_tier();
    tier_ = current.tier();
    std::string request;
    sdk::append_bytes(request, std::uint64_t{number});
    Outcome outcome = worker_.run(request + probed_);
    while (outcome.text.ends_with('\n')) outcome.text.pop_back();
    const bool may_fail = std::ranges::any_of(options_.expected_failures, [&](const auto& pattern) {
      return matches(pattern, current.name);
    });
    if (outcome.kind == Failed && may_fail) {
      outcome = {Skipped, "failed as expected: " + outcome.text.substr(0, outcome.text.find('\n'))};
    }
    if (outcome.kind == Failed) {
      outcome.text += "\nrepeat: " + command_that_repeats(current, options_, program_);
      fmt::print("FAILED {}: {}\n\n", current.name, outcome.text);
      if (first_failure_.empty()) first_failure_ = current.name;
    } else if (outcome.kind == Skipped) {
      fmt::print("skipped {}: {}\n", current.name, outcome.text);
    } else if (may_fail || options_.verbose) {
      fmt::print("passed {}{}\n", current.name, may_fail ? ", though it is listed as failing" : "");
    }
    std::fflush(stdout);
    ++of_tier_[outcome.kind];
    ++total_[outcome.kind];
    return outcome;
  }

  /// Returns the exit status.
  int finish() {
    end_tier();
    expect(!total_.empty(), "the filters select no case (see --list)");
    if (!first_failure_.empty()) fmt::print("look first at {}\n", first_failure_);
    fmt::print("{}\n", total_.text());
    return first_failure_.empty() ? 0 : 1;
  }

 private:
  void end_tier() {
    worker_.retire();
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> taken = now - std::exchange(tier_start_, now);
    if (!of_tier_.empty())
      fmt::print("{:<11}{} in {:.1f} s\n", tier_, of_tier_.text(), taken.count());
    of_tier_ = {};
  }

  const Suite& suite_;
  const Options& options_;
  const char* program_;
  Worker& worker_;
  std::string probed_;
  std::string_view tier_;
  std::chrono::steady_clock::time_point tier_start_;
  Tally of_tier_;
  Tally total_;
  std::string first_failure_;
};

int run_suite(const Options& options, const std::vector<std::string>& command) {
  const std::string& report = options.session.junit_file;
  expect(report.empty() || std::ofstream(os::to_path(report), std::ios::app).good(),
         "cannot write {}", report);
  Worker worker(command, options.timeout);
  const Outcome found = worker.run("");
  worker.retire();
  if (found.kind != Passed) {
    fmt::print(stderr, "tg-conformance: {}: {}\n", options.subject, found.text);
    return 1;
  }
  Suite suite;
  add_cases(suite, options, found.text);
  std::vector<std::string> names;
  for (const Case& each : suite.cases) names.push_back(each.name);
  if (options.list) {
    run_session(names, {options.session.filters}, [&](std::size_t number) {
      fmt::print("{}\n", names[number]);
      return Outcome{Skipped};
    });
    return 0;
  }
  Run run(suite, options, command[0].c_str(), worker, found.text);
  run_session(names, options.session, [&](std::size_t number) { return run.run(number); });
  return run.finish();
}

}  // namespace
}  // namespace tg::conformance

int main(int argc, char** argv) try {
  using namespace tg::conformance;
  if (argc > 1 && argv[1] == worker_flag) serve_cases(read_options(argc - 1, argv + 1).value());
  const auto options = read_options(argc, argv);
  return options ? run_suite(*options, {argv, argv + argc}) : 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "tg-conformance: {}\n", error.what());
  return 2;
}
