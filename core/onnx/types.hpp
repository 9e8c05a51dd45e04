// ONNX's element types, which are numbered as in TensorProto.DataType.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tg/dtype.hpp"

namespace tg::onnx {

struct ElementType {
  DType dtype{};
  /// Of a 2-bit or 4-bit integer, which `dtype` is a byte for; else 0.
  int narrow_bits = 0;
};

std::optional<ElementType> element_type(std::int64_t number);
/// Throws Unsupported unless it is exactly a dtype.
DType dtype_numbered(std::int64_t number);
int number_of(DType dtype);
/// How Unsupported lists it.
std::string missing_type(std::int64_t number);

}  // namespace tg::onnx
