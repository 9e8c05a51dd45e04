#pragma once

#include <cstddef>
#include <span>

#include "graph.hpp"

namespace tg::onnx {

/// The newest version of ONNX's own operators.
inline constexpr std::int64_t newest_opset = 29;

/// Checks a serialised model, and puts its tensors on the device. `path` is empty for a model in
/// memory. Unsupported lists all that is missing.
Definition read_definition(std::span<const std::byte> bytes, const std::string& path,
                           const std::string& data_folder, Device device);

}  // namespace tg::onnx
