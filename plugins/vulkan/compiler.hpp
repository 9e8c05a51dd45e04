// Kernels as GLSL, compiled by glslang. A blob is a Signature followed by SPIR-V.
#pragma once

#include <cstdint>

#include "tg/sdk/kernel.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::vulkan {

constexpr const char* renderer = "GLSL";

struct Signature {
  std::uint32_t bindings = 0;
  std::uint32_t scalars = 0;
  /// Zero if the kernel uses no subgroups.
  std::uint32_t subgroup_size = 0;

  bool has_subgroups() const { return subgroup_size > 0; }
  /// Every device has 128 bytes of push constants. More scalars go in a buffer after the bindings.
  bool pushes_scalars() const { return scalars > 0 && scalars <= 16; }
  bool binds_scalars() const { return scalars > 16; }
  std::uint32_t descriptors() const { return bindings + (binds_scalars() ? 1 : 0); }
};

sdk::Dialect dialect();
/// Whether this build's glslang knows KHR cooperative matrices.
bool compiles_matrices();

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::vulkan
