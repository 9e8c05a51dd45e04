#include "runtime/digest.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>

#include <vector>

namespace tg::runtime {

Digest digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digest digest_joined(std::string_view first, std::string_view second) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (state == nullptr) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  for (const std::string_view part : {first, second})
    XXH3_128bits_update(state.get(), part.data(), part.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return {hash.high64, hash.low64};
}

Digest digest_all(std::initializer_list<std::string_view> parts) {
  std::vector<Digest> digests;
  for (const std::string_view part : parts) digests.push_back(digest(part));
  return digest(bytes_of(digests.data(), digests.size()));
}

std::string to_hex(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

std::uint64_t hash_words(std::span<const std::uint64_t> words) {
  return XXH3_64bits(words.data(), words.size_bytes());
}

}  // namespace tg::runtime
