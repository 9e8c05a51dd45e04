// The compiler's slots, and the blob that they make.
#pragma once

#include <array>
#include <cstdint>

#include "tg/plugin.h"

namespace tg::ascend {

/// A blob is this, then the launches, then each binary as a BinaryHeader and its bytes.
struct BlobHeader {
  std::uint32_t bindings, scalars;
  /// A user's source takes no workspace or grid, and runs on as many cores as the grid says.
  std::uint32_t is_native;
  std::uint32_t launches, binaries;
};

struct BlobLaunch {
  std::array<char, 96> entry;
  std::uint32_t binary, cores;
};

struct BinaryHeader {
  std::uint64_t magic, bytes;
};

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);
void claim(const tg_target* target, const tg_kernel* kernel, tg_claim* answer,
           const tg_compile_output* output);
void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output);

}  // namespace tg::ascend
