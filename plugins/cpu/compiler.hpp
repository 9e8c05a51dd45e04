#pragma once

#include <cstddef>
#include <cstdint>

#include "tg/plugin.h"

namespace tg::cpu {

/// Runs one group. `arena` is this thread's own, and aligned to a cache line.
using Entry = void (*)(std::byte* const* bindings, const std::uint64_t* scalars, std::byte* arena,
                       std::uint64_t x, std::uint64_t y, std::uint64_t z);
/// No kernel can have this name.
constexpr const char* entry_name = "tg.entry";

/// A blob is this, then the chip's name, then an object file.
struct BlobHeader {
  std::uint64_t arena_bytes;
  std::uint32_t binding_count;
  std::uint32_t scalar_count;
  std::uint64_t chip_name_bytes;
};

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::cpu
