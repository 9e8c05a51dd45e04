// What the compiler makes of a kernel. Saved programs hold these, and a plugin with no compiler has
// to run those of every earlier version, so the layout never changes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tg::cpu {

/// Runs one group. `arena` is this thread's own, and aligned to a cache line.
using Entry = void (*)(std::byte* const* bindings, const std::uint64_t* scalars, std::byte* arena,
                       std::uint64_t x, std::uint64_t y, std::uint64_t z);
/// No kernel can have this name.
constexpr const char* entry_name = "tg.entry";

/// A blob is this, then what the code needs as "FAMILY,FEATURE,...", then an ELF object file.
struct BlobHeader {
  std::uint64_t arena_bytes;
  std::uint32_t binding_count;
  std::uint32_t scalar_count;
  std::uint64_t needs_bytes;
};

}  // namespace tg::cpu
