// A blob is one kernel: the driver's native binary where the Target is a present device's own, so
// that the disk cache holds that, and else SPIR-V.
#pragma once

#include <string>

#include "tg/plugin.h"

namespace tg::level_zero {

/// Its groups have one axis, along which the kernel's three are laid out.
std::string llvm_module(const tg_target& target, const tg_kernel& kernel);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::level_zero
