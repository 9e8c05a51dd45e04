// Plain data to bytes and back, for blobs that a plugin reads back itself.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::sdk {

template <typename Plain>
  requires std::has_unique_object_representations_v<Plain>
void append_bytes(std::string& blob, const Plain& value) {
  blob.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// Throws where the blob is too short.
inline std::string_view bytes_at(std::string_view blob, std::uint64_t offset, std::uint64_t size) {
  if (offset > blob.size() || size > blob.size() - offset) {
    throw Failure(TG_INVALID_ARGUMENT, "a compiled kernel is cut off");
  }
  return blob.substr(offset, size);
}

template <typename Plain>
  requires std::is_trivially_copyable_v<Plain>
Plain read_at(std::string_view blob, std::uint64_t offset) {
  Plain value;
  const std::string_view bytes = bytes_at(blob, offset, sizeof value);
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

/// Reads a value and drops it from the blob's front.
template <typename Plain>
Plain take(std::string_view& blob) {
  const auto value = read_at<Plain>(blob, 0);
  blob.remove_prefix(sizeof value);
  return value;
}

void append_kernel(std::string& blob, const tg_kernel& kernel);
Kernel take_kernel(std::string_view& blob);

}  // namespace tg::sdk
