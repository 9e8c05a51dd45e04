// Kernels as PTX. A blob is a Signature followed by the PTX, which the driver assembles.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "tg/plugin.h"

namespace tg::cuda {

/// The kernel's parameters are 64-bit words: the bindings' addresses, and then the scalars.
struct Signature {
  std::uint32_t bindings = 0;
  std::uint32_t scalars = 0;
  std::array<std::uint32_t, 3> group_size{};
  /// All shared memory is dynamic, since static memory ends at 48 KiB.
  std::uint32_t shared_bytes = 0;
  /// Ends in NUL.
  std::array<char, 68> entry{};
};

/// What a SHARED array takes, up to the start of the next.
std::uint32_t padded_bytes(const tg_inst& array);

/// The two renderers.
std::string llvm_module(const tg_target& target, const tg_kernel& kernel, const std::string& entry);
std::string cuda_source(const tg_target& target, const tg_kernel& kernel, const std::string& entry);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);
/// Takes CUDA C, and declines if there is no NVRTC.
void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output);

}  // namespace tg::cuda
