#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tg/kernel.h"
#include "tg/plugin.h"

namespace tg::ir {

/// The owner of a kernel in the ABI's form.
struct Kernel {
  std::string name;
  std::vector<tg_inst> insts;
  std::vector<std::uint32_t> table;
  std::vector<std::uint32_t> binding_access;
  std::uint32_t scalar_count = 0;
  std::array<std::uint32_t, 3> group_size{1, 1, 1};

  /// Points into this kernel.
  tg_kernel view() const;
};

/// Rewrites the opcodes and dtypes that the target lacks in terms of those that it has.
Kernel legalize(const Kernel& kernel, const tg_target& target);

/// Throws an Error that names the first instruction that breaks tg/kernel.h or exceeds the target.
void verify(const Kernel& kernel, const tg_target& target);

std::string to_text(const Kernel& kernel);

}  // namespace tg::ir
