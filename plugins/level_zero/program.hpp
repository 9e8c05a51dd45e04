// Modules, which the driver builds from SPIR-V or takes from its own earlier binary.
#pragma once

#include "discovery.hpp"

struct tg_program {
  tg_program(const tg::level_zero::Found& found, const tg::level_zero::Context& context,
             std::string_view blob);

  tg::level_zero::Owned<ze_module_handle_t> module;
  tg::level_zero::Owned<ze_kernel_handle_t> kernel;
  /// Each is a 64-bit word: the bindings' addresses, and then the scalars.
  std::uint32_t argument_count = 0;
};

namespace tg::level_zero {

/// It needs no open device, and any thread may call it.
std::string native_binary(const Found& found, std::string_view spirv);

}  // namespace tg::level_zero
