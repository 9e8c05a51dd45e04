#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace tg::conformance {

/// Bytes with no period, so that a wrong offset shows.
inline std::string noise_bytes(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

}  // namespace tg::conformance
