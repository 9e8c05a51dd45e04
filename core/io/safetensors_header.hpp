// The table of contents of a safetensors file: its length in 8 bytes, then JSON.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/file.hpp"
#include "tg/dtype.hpp"

namespace tg::io {

struct StoredTensor {
  std::string name;
  DType dtype{};
  std::vector<std::int64_t> shape;
  /// From the end of the header.
  std::uint64_t begin = 0, end = 0;
};

struct SafetensorsHeader {
  /// In the order of their data.
  std::vector<StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
  /// Of a header that was read.
  std::uint64_t data_offset = 0;
};

/// Checks that the tensors fill the rest of the file exactly.
SafetensorsHeader read_header(const InputFile& file);

/// The bytes before the data, padded so that it is aligned.
std::string encode_header(const SafetensorsHeader& header);

}  // namespace tg::io
