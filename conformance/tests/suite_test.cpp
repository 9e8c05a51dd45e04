// tg-conformance as a vendor runs it: that it finds each fault, and what it then says.
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <sstream>

#include "catch.hpp"
#include "temp_folder.hpp"

namespace tg::conformance {
namespace {

struct Report {
  int status = 0;
  std::string text;

  /// The rest of the first line that has `mark`.
  std::string after(const std::string& mark) const {
    const std::size_t at = text.find(mark);
    if (at == std::string::npos) return "";
    return text.substr(at + mark.size(), text.find('\n', at) - at - mark.size());
  }
};

Report run_shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): a failure's command is meant for a shell
  FILE* pipe = popen(("ulimit -c 0; " + command + " 2>&1").c_str(), "r");
  Report report;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe))
    report.text += static_cast<char>(c);
  const int status = pclose(pipe);
  report.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return report;
}

std::string in_quotes(const std::string& word) { return "'" + word + "'"; }
Report run_suite(const std::string& arguments) {
  return run_shell(in_quotes(TG_CONFORMANCE) + " " + arguments);
}
Report run_faulty(const std::string& fault, const std::string& arguments) {
  return run_suite(in_quotes(TG_FAULTY_PLUGIN ":" + fault) + " " + arguments);
}

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

}  // namespace

TEST_CASE("each fault is caught by a quick run, first in the case that names its cause") {
  for (const auto& [fault, first] : std::initializer_list<std::pair<std::string, std::string>>{
           {"DIRTY_TARGET", "abi/target"},
           {"OPENS_ANY_INDEX", "abi/missing-device"},
           {"IMPURE_COMPILER", "abi/compile"},
           {"UPLOADS_IGNORE_OFFSETS", "memory/upload/offsets"},
           {"COPIES_WHOLE_WORDS", "memory/copy/odd-sizes"},
           {"SIZES_HAVE_32_BITS", "memory/out-of-memory"},
           {"WAITS_END_EARLY", "ordering/tickets"},
           {"COPIES_GO_FIRST", "ordering/within-a-batch"},
           {"POLLS_LIE", "ordering/poll"},
           {"GRAPHS_KEEP_SCALARS", "ordering/graph"},
           {"DISPATCHES_IGNORE_OFFSETS", "kernels/load-and-store"},
           {"WRITES_PAST_THE_END", "kernels/load-and-store"},
           {"IGNORES_STORE_MASKS", "kernels/masks/f32"},
           {"SWAPS_SHUFFLE_OPERANDS", "kernels/lanes/f32"},
           {"LOST_NAN", "opcodes/f16/max"},
           {"WRONG_ROUNDING", "opcodes/f16/rint"},
           {"SLOPPY_EXP", "opcodes/f32/exp"},
           {"FALSE_FMA", "abilities/fma/f32"},
           {"DROPS_BARRIERS:groups", "abilities/shared/barriers-f32"},
           {"SHARED_IS_PRIVATE:groups", "abilities/shared/barriers-f32"},
           {"NARROW_SUBGROUPS:groups", "abilities/subgroups/f32"},
           {"FRAGMENTS_IGNORE_STRIDES:groups", "abilities/fragments/0"},
           {"CLAIMS_IGNORE_BOUNDS:claim", "structured/folds/f32"},
           {"BREAKS_DEEP_LOOPS:scalar", "tensors/"}}) {
    const Report report = run_faulty(fault, "--quick --fail-fast");
    CAPTURE(fault, report.text);
    CHECK(report.status == 1);
    CHECK(report.after("FAILED ").starts_with(first));
  }
}

TEST_CASE("a failure shows the kernel, the values and a command that repeats it") {
  const Report report = run_faulty("WRONG_ROUNDING", "'opcodes/f32/*' '~*pow*'");
  INFO(report.text);
  CHECK(report.after("inputs:").find("1.5") != std::string::npos);
  CHECK_THAT(report.text, ContainsSubstring("expected: ") && ContainsSubstring("actual: ") &&
                              ContainsSubstring("= rint f32"));
  CHECK(report.text.ends_with(" passed, 1 failed, 0 skipped\n"));
  CHECK(run_shell(report.after("repeat: ")).after("FAILED ") == report.after("FAILED "));
}

TEST_CASE("a crash or a hang fails its case, and the run goes on") {
  const Report crash = run_faulty("CRASHES_ON_SQRT", "--quick 'opcodes/f64/*'");
  INFO(crash.text);
  CHECK_THAT(crash.after("FAILED opcodes/f64/sqrt: "), ContainsSubstring("crashed (Abort"));
  // The other is the kernel that has every opcode.
  CHECK(crash.text.ends_with(" passed, 2 failed, 0 skipped\n"));
  const Report hang =
      run_faulty("HANGS_WHEN_FULL", "--timeout 3 memory/out-of-memory kernels/load-and-store");
  CHECK_THAT(hang.text, ContainsSubstring("did not finish in 3 s") &&
                            ContainsSubstring("\n1 passed, 1 failed, 0 skipped\n"));
}

TEST_CASE("a random program is shrunk before it is shown") {
  const Report report = run_faulty("LOST_NAN:scalar", "--list --seeds 2 --first-seed 7 random");
  CHECK(report.text == "random/7\nrandom/8\n");
  const Report failed = run_faulty("BREAKS_DEEP_LOOPS:scalar", "--fail-fast random");
  INFO(failed.text);
  const std::size_t begin = failed.text.find("the program, shrunk from ");
  REQUIRE(begin != std::string::npos);
  const std::string listing = failed.text.substr(begin, failed.text.find("its kernels:") - begin);
  CHECK(std::ranges::count(listing, '\n') - 1 < std::stoi(failed.after("shrunk from ")));
  CHECK(run_shell(failed.after("repeat: ")).status == 1);
}

TEST_CASE("in a larger batch, only near ties may be decided the other way") {
  const Report sound = run_faulty("NONE:scalar", "--batch 16 training/small-net");
  INFO(sound.text);
  CHECK(sound.status == 0);
  CHECK(std::stod(sound.after("plain one by ")) < 1e-3);
  CHECK_THAT(run_faulty("SLOPPY_RELU:scalar", "--batch 16 training/small-net").after("FAILED "),
             ContainsSubstring("from a tie"));
}

TEST_CASE("expected failures count as skipped, and JUnit has the others") {
  const test::TempFolder folder;
  const std::string expected =
      "--expected-failures " +
      in_quotes(
          folder.write("known", "\xEF\xBB\xBF# ours\r\n\r\n opcodes/*/max  # a bug\r\nabi/entry"));
  const std::filesystem::path junit = folder.path() / "report.xml";
  const Report known =
      run_faulty("LOST_NAN", expected + " opcodes/f32/max opcodes/f32/min abi/entry");
  CHECK(known.status == 0);
  CHECK_THAT(known.text, ContainsSubstring("though it is listed") &&
                             ContainsSubstring("\n2 passed, 0 failed, 1 skipped\n"));
  CHECK(run_faulty("LOST_NAN", "--junit " + in_quotes(junit) + " opcodes/f32/max opcodes/f32/min")
            .status == 1);
  CHECK_THAT(contents_of(junit),
             ContainsSubstring("failures=\"1\"") && ContainsSubstring("name=\"opcodes/f32/min\""));
  CHECK_THAT(run_suite("REF --expected-failures " +
                       in_quotes(folder.write("bad", "\nabi/entry is broken")))
                 .text,
             ContainsSubstring("line 2 of"));
}

TEST_CASE("an ability with no case is a skip that says so") {
  CHECK_THAT(run_faulty("FROM_THE_FUTURE", "'abilities/flag*'").text,
             ContainsSubstring("skipped abilities/flag-20: the Target declares it"));
}

TEST_CASE("a device that is not there is a failure that names the cause") {
  for (const auto& [arguments, cause] : {std::pair{"NOSUCH", "no plugin is named NOSUCH"},
                                         {"./nosuch.so", "nosuch.so"},
                                         {"REF:3", "no device 3"}}) {
    const Report report = run_suite(arguments);
    CHECK(report.status == 1);
    CHECK_THAT(report.text, ContainsSubstring(cause));
  }
}

TEST_CASE("a wrong command line is an error that names the cause") {
  for (const auto& [arguments, cause] : {std::pair{"9lives", "NAME is a letter"},
                                         {"REF nosuch", "select no case"},
                                         {"REF 'a*b'", "filter 'a*b'"},
                                         {"REF --dump x", "--compile-only"},
                                         {"REF --junit /nosuch/x", "cannot write"}}) {
    const Report report = run_suite(arguments);
    CHECK(report.status == 2);
    CHECK_THAT(report.text, ContainsSubstring(cause));
  }
}

TEST_CASE("the help and the version need no device") {
  for (const auto& [flag, text] :
       {std::pair{"--help", "Exits with"}, {"--version", "tg-conformance 1."}}) {
    const Report report = run_suite(flag);
    CHECK(report.status == 0);
    CHECK_THAT(report.text, ContainsSubstring(text));
  }
}

TEST_CASE("kernels compile for a chip that is not here, and are dumped") {
  const test::TempFolder folder;
  const Report report = run_suite("CPU::aarch64,generic --compile-only --dump " +
                                  in_quotes(folder.path()) + " 'kernels/*' '*-in-one'");
  INFO(report.text);
  CHECK(report.status == 0);
  std::set<std::string> suffixes;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    const std::filesystem::path& file = entry.path();
    suffixes.insert(file.extension());
    // A call would need a library that CPU's loader does not supply.
    if (file.extension() == ".s") CHECK(contents_of(file).find("\tbl\t_") == std::string::npos);
  }
  CHECK(suffixes == std::set<std::string>{".bin", ".ll", ".s"});
}

}  // namespace tg::conformance
