#pragma once

#include <map>
#include <string>

#include "tg/tensor.hpp"

namespace tg {

/// Writes the tensors as a safetensors file, which replaces any other only once it is complete.
TG_API void save_safetensors(const std::map<std::string, Tensor>& tensors, const std::string& path,
                             const std::map<std::string, std::string>& metadata = {});

/// The tensors of a safetensors file, on `device` or the default one. They are copies: what happens
/// to the file later does not change them.
TG_API std::map<std::string, Tensor> load_safetensors(const std::string& path,
                                                      std::optional<Device> device = {});

/// The file's `__metadata__`. No tensor is read.
TG_API std::map<std::string, std::string> load_safetensors_metadata(const std::string& path);

}  // namespace tg
