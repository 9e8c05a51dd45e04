// Kernels to WGSL. A blob is a Signature, and then the source.
#pragma once

#include "tg/sdk/source_emitter.hpp"

namespace tg::webgpu {

constexpr const char* renderer = "WGSL";
/// What every WebGPU device allows.
constexpr std::uint32_t most_bindings = 8;
constexpr std::uint32_t most_scalars = 256;
/// Two uniform buffers come after a kernel's own: its scalars if it has any, and a word that is 0.
constexpr std::uint32_t scalars_binding = most_bindings;
constexpr std::uint32_t zero_binding = most_bindings + 1;

struct Signature {
  std::uint32_t bindings = 0;
  /// Bit n: binding n is written.
  std::uint32_t written = 0;
  std::uint32_t scalars = 0;

  bool writes(std::uint32_t binding) const { return ((written >> binding) & 1U) != 0; }
  /// Two scalars make an element of the uniform array.
  std::uint32_t scalar_bytes() const { return (scalars + 1) / 2 * 16; }
};

sdk::Dialect dialect();
void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::webgpu
