// Ascend C as text: what all kinds of kernel share.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "chips.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::ascend {

/// The scalar unit's language. A bfloat16 is held as its bits.
const sdk::Dialect& scalar_dialect();

/// Of a tile's elements. A tile of BOOL has a bit for each.
std::string_view element_type(int dtype);

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

template <typename... Args>
void add_line(std::string& code, fmt::format_string<Args...> text, Args&&... args) {
  code.append(fmt::format(text, std::forward<Args>(args)...)) += '\n';
}

enum class Unit : std::uint32_t { Vector, Cube, Both };

/// One launch. Its entry takes the bindings b0, b1, ... and the scalars s0, s1, ..., then the
/// workspace as one more binding, and the grid as groups0, groups1 and groups2.
struct Phase {
  std::string name;
  Unit unit = Unit::Vector;
  std::uint32_t cores = 1;
  std::string body;
};

/// A scheduled kernel, for the scalar unit. Nothing says which lines its groups write, so one core
/// runs them all.
Phase scalar_phase(const tg_kernel& kernel, const Chip& chip);

/// One file with the entries of those phases that run on `unit`.
std::string source_of(const std::vector<Phase>& phases, Unit unit, const tg_kernel& kernel,
                      const Chip& chip);

}  // namespace tg::ascend
