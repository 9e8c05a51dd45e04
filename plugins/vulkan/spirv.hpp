// GLSL to SPIR-V, with glslang.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tg/plugin.h"

namespace tg::vulkan {

using Words = std::vector<std::uint32_t>;

/// Numbers from the SPIR-V specification. The header that has them moves between releases.
namespace spirv {
constexpr std::uint32_t magic_number = 0x07230203;

/// An execution mode for floats of one width, and the capability that it needs.
struct FloatMode {
  int mode, capability;
};
constexpr FloatMode denorm_preserve{4459, 4464}, signed_zero_inf_nan_preserve{4461, 4466},
    rounding_mode_rte{4462, 4467};
}  // namespace spirv

/// The driver may neither fuse nor reorder the result's float arithmetic.
Words to_spirv(const std::string& source, const tg_target& target);
std::string disassemble(const Words& words);

}  // namespace tg::vulkan
