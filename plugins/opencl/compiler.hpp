// Kernels as OpenCL C. A blob is a Signature followed by the source, which the driver builds.
#pragma once

#include <array>
#include <cstdint>

#include "tg/sdk/kernel.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::opencl {

constexpr const char* renderer = "CL";

/// The kernel's arguments are a buffer and an offset for each binding, and then the scalars.
struct Signature {
  std::uint32_t bindings = 0;
  std::uint32_t scalars = 0;
  std::array<std::uint32_t, 3> group_size{};
  /// Zero if the kernel uses no subgroups.
  std::uint32_t subgroup_size = 0;
  /// A kernel of the user's own takes buffers alone, so every offset has to be 0.
  std::uint32_t takes_offsets = 1;
  /// Ends in NUL.
  std::array<char, 68> entry{};
};

sdk::Dialect dialect();

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);
void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output);

}  // namespace tg::opencl
