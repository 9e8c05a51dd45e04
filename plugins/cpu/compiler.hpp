// All that needs LLVM. Where the plugin is built without it, load_only.cpp stands in.
#pragma once

#include <cstdint>
#include <string>

#include "tg/plugin.h"

namespace tg::cpu {

struct Description {
  std::string model;
  tg_target target;
};

/// Of the chip that ARCH names. With `must_run`, it throws if the host could not run its code.
Description describe_chip(const char* arch, std::uint32_t cores, bool must_run);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::cpu
