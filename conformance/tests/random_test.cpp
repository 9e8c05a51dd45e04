// Every way of running a random program must agree with the plainest one.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "catch.hpp"
#include "random/check.hpp"
#include "tg/runtime.hpp"
#include "tg/tg.hpp"

namespace tg::conformance {
namespace {

const std::array machines{Setup{"REF"},
                          Setup{"REF::scalar,index32,cores=5"},
                          Setup{"REF::v16,registers=16,cores=3,basic,nofma"},
                          Setup{"REF::v32,registers=16,cores=64,l1=2048,l2=8192"},
                          Setup{"REF::bindings=6,cores=2,index32"},
                          Setup{"REF::cores=2", false}};
#ifdef __x86_64__
constexpr const char* narrow_cpu = "CPU::-avx512f";
#else
constexpr const char* narrow_cpu = "CPU";
#endif

/// The first fault and the program, or nothing.
std::string find_fault(unsigned seed) {
  std::string listing;
  Setup current = plainest;
  const auto report = [&](const std::string& fault) {
    return fmt::format("seed {} on {}, {}: {}\n{}", seed, current.dev,
                       current.fused ? "fused" : "unfused", fault, listing);
  };
  try {
    const std::vector<ProgramOutput> expected = run_random_program({seed}, plainest, listing);
    // REF goes first, since it reports a stray access where CPU would crash.
    for (const Setup& setup : {machines[0], machines[1 + seed % (machines.size() - 1)],
                               Setup{seed % 3 == 0 ? narrow_cpu : "CPU", seed % 8 != 0}}) {
      current = setup;
      const std::string fault = difference(run_random_program({seed}, setup, listing), expected);
      if (!fault.empty()) return report(fault);
    }
  } catch (const Error& error) {
    return report(error.what());
  }
  return "";
}

/// With its results, for random_in_torch.py.
void print_program(unsigned seed) {
  std::string listing;
  const std::vector<ProgramOutput> outputs =
      run_random_program({seed}, {default_device().str()}, listing);
  fmt::print("# seed {}\n{}", seed, listing);
  for (const ProgramOutput& output : outputs) {
    fmt::print("check({}, {}, '", output.name, output.error);
    for (const double value : output.values) fmt::print("{} ", value);
    fmt::print("')\n");
  }
  fmt::print("# end\n");
}

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? otherwise : static_cast<unsigned>(std::stoul(text));
}

std::vector<unsigned> seeds() {
  std::vector<unsigned> seeds(from_environment("TG_TEST_SEEDS", 300));
  std::iota(seeds.begin(), seeds.end(), from_environment("TG_TEST_FIRST_SEED", 0));
  return seeds;
}

}  // namespace

TEST_CASE("random programs agree across devices, targets and fusion", "[random]") {
  for (const unsigned seed : seeds()) {
    const std::string fault = find_fault(seed);
    INFO(fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("a part that fills the whole of a concatenation keeps its values") {
  const Tensor joined = cat({tensor({1.0, 2.0}), zeros({0})});
  CHECK(joined.to_vector<float>() == std::vector{1.0F, 2.0F});
}

TEST_CASE("random programs are printed for PyTorch to check", "[.print]") {
  for (const unsigned seed : seeds()) {
    CAPTURE(seed);
    CHECK_NOTHROW(print_program(seed));
  }
}

}  // namespace tg::conformance
