// Checks of arithmetic, which share a kernel where they can: a driver may take a second for each.
#pragma once

#include <optional>

#include "sketch.hpp"

namespace tg::conformance {

using Columns = std::vector<Column>;
using Exprs = std::vector<Expr>;
using Formula = std::function<Exprs(const Exprs& operands)>;

/// Applies a formula to columns of one dtype and length, so many lanes at a time.
Columns map_columns(const Rig& rig, const Columns& operands, int lanes, const Formula& formula);

/// Says that a result is wrong.
struct Verdict {
  std::size_t result = 0;
  std::size_t element = 0;
  std::string expected;
};

struct Check {
  std::string name;
  Formula formula;
  std::function<std::optional<Verdict>(const Columns& operands, const Columns& results)> judge;
};

/// Adds `name`, a case that runs all the checks in one kernel and keeps the results, and then
/// PREFIX/CHECK for each. That has a kernel of its own if the first has failed or been left out.
void add_checks(Suite& suite, const std::string& prefix, const std::string& name, int lanes,
                std::function<Columns()> operands, const std::vector<Check>& checks);

/// Bit for bit, but all NaNs are alike.
bool same_element(const Column& a, const Column& b, std::size_t index);
/// Whether the Target may take the element as zero.
bool may_flush(const tg_target& target, DType dtype, double value);

}  // namespace tg::conformance
