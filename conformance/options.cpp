#include "options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <sstream>

#include "os/path.hpp"
#include "subject.hpp"
#include "suite.hpp"
#include "tg/version.hpp"

namespace tg::conformance {
namespace {

bool is_pattern(std::string_view text) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("*/_-").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_allowed);
}

/// A tier's name stands for all of its cases.
std::string expanded(const std::string& pattern) {
  return std::ranges::count(tiers, pattern) > 0 ? pattern + "/*" : pattern;
}

std::string checked_filter(const std::string& filter) {
  const bool excludes = filter.starts_with('~');
  const std::string pattern = filter.substr(excludes ? 1 : 0);
  expect(is_pattern(pattern) && pattern.find('*', 1) >= pattern.size() - 1,
         "the filter '{}' is not a tier, or a case's name with * at its ends", filter);
  return (excludes ? "~" : "") + expanded(pattern);
}

std::vector<std::string> read_patterns(const std::string& path) {
  constexpr std::uintmax_t most_bytes = 1 << 20;
  const std::filesystem::path place = os::to_path(path);
  expect(std::filesystem::is_regular_file(place) && std::filesystem::file_size(place) <= most_bytes,
         "{} is not a file of at most 1 MiB", path);
  std::ifstream file(place, std::ios::binary);
  expect(file.good(), "cannot read {}", path);
  std::vector<std::string> patterns;
  const std::string text(std::istreambuf_iterator<char>(file), {});
  const char line_end = text.find('\n') == std::string::npos ? '\r' : '\n';
  std::istringstream lines(text);
  std::string line;
  for (int number = 1; std::getline(lines, line, line_end); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    std::istringstream words(line.substr(0, line.find('#')));
    std::string pattern;
    if (!(words >> pattern)) continue;
    expect(is_pattern(pattern) && !(words >> line),
           "line {} of {} is not one name or pattern, with any comment after #", number, path);
    patterns.push_back(expanded(pattern));
  }
  return patterns;
}

}  // namespace

std::optional<Options> read_options(int argc, char** argv) {
  Options options;
  std::string expected_file;
  CLI::App app("Checks that a plugin computes what tg's ABI says.", "tg-conformance");
  std::string tier_list;
  for (const std::string_view tier : tiers) tier_list.append(" ").append(tier);
  app.footer("The tiers, in order:" + tier_list +
             "\nExits with 0 if no case fails; 1 if one does, or there is no such device; 2 on a "
             "wrong argument.");
  app.set_version_flag("--version", std::string("tg-conformance ") + version());
  app.add_option("DEV-or-PATH", options.subject,
                 "NAME[:INDEX][:RENDERER[:ARCH]]; NAME may be a plugin's file")
      ->required();
  app.add_option("FILTER", options.session.filters,
                 "A tier, or a name with * at its ends; ~FILTER excludes");
  app.add_flag("--quick", options.quick, "Cover every opcode and ability with few kernels");
  app.add_flag("--list", options.list, "Print the cases' names, and run none");
  app.add_flag("--verbose", options.verbose, "Print the cases that pass, too");
  app.add_flag("--fail-fast", options.session.fail_fast, "Stop at the first failure");
  app.add_option("--junit", options.session.junit_file, "Write a JUnit report")->type_name("FILE");
  app.add_option("--expected-failures", expected_file, "Cases that may fail, one a line")
      ->type_name("FILE");
  app.add_option("--timeout", options.timeout, "For each case")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.1, 1e6))
      ->capture_default_str();
  app.add_option("--seeds", options.seeds, "How many random programs [50, or 3 with --quick]")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--first-seed", options.first_seed, "Of the random programs");
  app.add_option("--batch", options.batch, "Of the training tier's first step")
      ->check(CLI::Range(2, 4096))
      ->capture_default_str();
  CLI::Option* compile_only = app.add_flag("--compile-only", options.compile_only,
                                           "Compile for the ARCH, with no hardware");
  app.add_option("--dump", options.dump_folder, "Write each kernel's source and binary")
      ->type_name("DIR")
      ->needs(compile_only);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(fmt::format("{} (see --help)", error.what()));
  }
  if (plugin_file_in(options.subject).empty()) loader::parse_dev(options.subject);
  if (options.seeds == 0) options.seeds = options.quick ? 3 : 50;
  for (std::string& filter : options.session.filters) filter = checked_filter(filter);
  if (!expected_file.empty()) options.expected_failures = read_patterns(expected_file);
  return options;
}

}  // namespace tg::conformance
