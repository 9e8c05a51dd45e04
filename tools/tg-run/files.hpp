// The files that tg-run reads and writes.
#pragma once

#include <map>
#include <string>
#include <tg/onnx.hpp>
#include <vector>

namespace run {

using NamedTensors = std::map<std::string, tg::Tensor>;

/// Reads each NAME=FILE. A model with one input also takes a bare FILE.
NamedTensors read_inputs(const std::vector<std::string>& arguments,
                         const std::vector<tg::onnx::ValueInfo>& declared);
/// Adds zeros for each input that is missing, with 1 for each size that varies.
void fill_missing(NamedTensors& inputs, const std::vector<tg::onnx::ValueInfo>& declared);
/// Writes NAME.npy for each, and makes the folder if need be. Returns the files, by name.
std::map<std::string, std::string> write_outputs(const NamedTensors& outputs,
                                                 const std::string& folder);

/// Such as "float32[1, 3]".
std::string type_of(const tg::Tensor& tensor);
/// With control characters spelled out, since a model's names are anyone's text.
std::string printable(const std::string& text);

}  // namespace run
