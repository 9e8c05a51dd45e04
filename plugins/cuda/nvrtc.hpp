// NVIDIA's compiler of CUDA C, opened at run time and only for the renderer CUDA.
#pragma once

#include <string>

#include "target.hpp"

namespace tg::cuda {

/// Such as "13.0". Throws, with the remedy, if there is no NVRTC that compiles for the chip.
std::string nvrtc_version_for(const Chip& chip);

/// Returns PTX. Any thread may call it.
std::string compile_with_nvrtc(const Chip& chip, const std::string& source);

}  // namespace tg::cuda
