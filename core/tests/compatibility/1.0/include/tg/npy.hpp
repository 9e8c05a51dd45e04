#pragma once

#include <optional>
#include <string>

#include "tg/tensor.hpp"

namespace tg {

/// Writes NumPy's .npy format, to exactly this path. Any dtype but bfloat16 will do.
TG_API void save_npy(const Tensor& tensor, const std::string& path);

/// A copy of a .npy file's array, on `device` or the default one.
TG_API Tensor load_npy(const std::string& path, std::optional<Device> device = {});

}  // namespace tg
