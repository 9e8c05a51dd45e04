#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace tg::runtime {

/// A hash wide enough to stand for its content.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  auto operator<=>(const Digest&) const = default;
};

/// XXH3 of 128 bits, which saved programs hold.
Digest digest(std::string_view bytes);
/// That of the one followed by the other.
Digest digest_joined(std::string_view first, std::string_view second);

/// That of the list, whose parts stay apart.
Digest digest_all(std::initializer_list<std::string_view> parts);

/// 32 digits in lower case.
std::string to_hex(const Digest& digest);

/// For hash tables.
std::uint64_t hash_words(std::span<const std::uint64_t> words);

/// The bytes of values that have no padding.
template <typename T>
std::string_view bytes_of(const T* values, std::size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace tg::runtime
