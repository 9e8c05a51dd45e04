#include "check.hpp"

#include <cmath>

#include "program.hpp"

namespace tg::conformance {

std::vector<ProgramOutput> run_random_program(const Recipe& recipe, const Setup& setup,
                                              std::string& listing) {
  struct Restore {
    ~Restore() { set_fusion(true); }
  } const restore;
  set_fusion(setup.fused);
  listing.clear();
  return Program(recipe, setup.dev, listing).run();
}

std::string difference(const std::vector<ProgramOutput>& actual,
                       const std::vector<ProgramOutput>& expected) {
  for (std::size_t output = 0; output < expected.size(); ++output) {
    const auto& [name, shape, values, error] = expected[output];
    if (actual.at(output).shape != shape) return name + " has another shape";
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double value = actual[output].values[i];
      if ((std::isnan(value) && std::isnan(values[i])) || std::abs(value - values[i]) <= 2 * error)
        continue;
      return fmt::format("element {} of {} is {}, not {} within {:.2}", i, name, value, values[i],
                         2 * error);
    }
  }
  return "";
}

}  // namespace tg::conformance
