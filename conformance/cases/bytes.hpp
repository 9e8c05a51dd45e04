#pragma once

#include <cstdint>
#include <string>

namespace tg::conformance {

/// Bytes with no period, so that a wrong offset shows.
inline std::string noise_bytes(std::size_t count, unsigned seed) {
  std::uint64_t state = seed;
  std::string bytes(count, '\0');
  for (char *byte = bytes.data(), *end = byte + count; byte != end; ++byte) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *byte = static_cast<char>(state >> 32);
  }
  return bytes;
}

}  // namespace tg::conformance
