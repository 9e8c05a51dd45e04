#include "session.hpp"

#if TG_CATCH_MAJOR >= 3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#else
#define CATCH_CONFIG_RUNNER
#define CATCH_CONFIG_DISABLE_MATCHERS
#include <catch2/catch.hpp>
#endif

#include <stdexcept>

#include "os/path.hpp"

namespace tg::conformance {
namespace {

std::function<Outcome(const std::string&)> run_by_name;

void run_current_case() {
  const Outcome outcome = run_by_name(Catch::getResultCapture().getCurrentTestName());
  if (outcome.kind == Outcome::Kind::Failed) FAIL(outcome.text);
  if (outcome.kind == Outcome::Kind::Passed) SUCCEED();
  // Catch2 2 has no skips. Its JUnit report leaves out a case that asserts nothing.
#ifdef SKIP
  if (outcome.kind == Outcome::Kind::Skipped) SKIP(outcome.text);
#endif
}

/// In Catch2's syntax, where a comma means "or" and a space "and".
std::string test_spec(const std::vector<std::string>& filters) {
  std::string exclusions;
  for (const std::string& filter : filters) {
    if (filter.starts_with('~')) exclusions += " ~\"" + filter.substr(1) + "\"";
  }
  std::string spec;
  for (const std::string& filter : filters) {
    if (!filter.starts_with('~'))
      spec += (spec.empty() ? "\"" : ",\"") + filter + "\"" + exclusions;
  }
  return spec.empty() ? "\"*\"" + exclusions : spec;
}

}  // namespace

void run_session(const std::vector<std::string>& names, const SessionOptions& options,
                 const std::function<Outcome(std::size_t)>& run) {
  for (const std::string& name : names) {
    REGISTER_TEST_CASE(run_current_case, name, "");
  }
  run_by_name = [&](const std::string& name) {
    std::size_t position = 0;
    while (names.at(position) != name) ++position;
    return run(position);
  };
  const std::string spec = test_spec(options.filters);
  const char* report = options.junit_file.empty() ? os::null_device : options.junit_file.c_str();
  std::vector<const char*> words{"tg-conformance", spec.c_str(), "--order", "decl",
                                 "--reporter",     "junit",      "--out",   report};
  if (options.fail_fast) words.push_back("--abort");
  Catch::Session session;
  if (session.applyCommandLine(static_cast<int>(words.size()), words.data()) != 0) {
    throw std::runtime_error("Catch2 cannot read the filters " + spec);
  }
  session.run();
}

}  // namespace tg::conformance
