#include "speech/audio_header.hpp"

#include <sndfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <string>
#include <system_error>

#include "hub/fail.hpp"

namespace tg::models {
namespace {

/// libsndfile's own limit.
constexpr std::uint32_t most_channels = 1024;
constexpr std::uint64_t longest_wav_header = 64 << 20;
/// A program that cannot know the length of what it writes puts about 2^31 or 2^32 in the header.
constexpr std::uint32_t least_placeholder = 0x7FF00000;

enum WavCode : std::uint16_t {
  Integers = 1,
  MicrosoftAdpcm = 2,
  Floats = 3,
  ALaw = 6,
  MuLaw = 7,
  ImaAdpcm = 0x11,
  Extensible = 0xFFFE
};

std::string next_bytes(int descriptor, std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t done = 0; done < count;) {
    const ssize_t more = read(descriptor, &bytes[done], count - done);
    if (more < 0 && errno == EINTR) continue;
    if (more < 0) fail("{}", std::generic_category().message(errno));
    if (more == 0) fail("it is cut off before its samples");
    done += more;
  }
  return bytes;
}

std::uint32_t little_endian_at(const std::string& chunk, std::size_t offset, std::size_t size) {
  if (offset + size > chunk.size()) fail("its fmt chunk is too short");
  std::uint32_t number = 0;
  while (size-- > 0) number = number << 8 | static_cast<unsigned char>(chunk[offset + size]);
  return number;
}

int raw_format_of(std::uint32_t code, std::uint32_t bytes) {
  constexpr std::array integers{SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24,
                                SF_FORMAT_PCM_32};
  if (code == Integers && bytes >= 1 && bytes <= integers.size()) return integers[bytes - 1];
  if (code == Floats && bytes == 4) return SF_FORMAT_FLOAT;
  if (code == Floats && bytes == 8) return SF_FORMAT_DOUBLE;
  if (code == ALaw && bytes == 1) return SF_FORMAT_ALAW;
  if (code == MuLaw && bytes == 1) return SF_FORMAT_ULAW;
  if (code == MicrosoftAdpcm || code == ImaAdpcm) return 0;
  fail("its samples have the encoding {:#x} with {} bytes each, which tg does not read", code,
       bytes);
}

AudioHeader from_format_chunk(const std::string& chunk) {
  const std::uint32_t code = little_endian_at(chunk, 0, 2);
  const std::uint32_t bytes = (little_endian_at(chunk, 14, 2) + 7) / 8;
  const std::uint32_t channels = little_endian_at(chunk, 2, 2);
  if (channels < 1 || channels > most_channels)
    fail("it has {} channels, not from 1 to {}", channels, most_channels);
  const int format =
      raw_format_of(code == Extensible ? little_endian_at(chunk, 24, 2) : code, bytes);
  const std::uint32_t frame_bytes = little_endian_at(chunk, 12, 2);
  return {format != 0 && frame_bytes == channels * bytes ? SF_FORMAT_RAW | SF_ENDIAN_LITTLE | format
                                                         : 0,
          static_cast<int>(channels),
          static_cast<int>(std::min<std::uint32_t>(little_endian_at(chunk, 4, 4), INT32_MAX)),
          static_cast<int>(frame_bytes)};
}

}  // namespace

AudioHeader read_audio_header(int descriptor) {
  const std::string start = next_bytes(descriptor, 12);
  if (start.starts_with("fLaC")) return {};
  if ((!start.starts_with("RIFF") && !start.starts_with("RF64")) || !start.ends_with("WAVE"))
    fail("it is neither WAV nor FLAC");
  std::optional<AudioHeader> header;
  for (std::uint64_t length = start.size();;) {
    const std::string heading = next_bytes(descriptor, 8);
    const std::uint64_t size = little_endian_at(heading, 4, 4), padded = size + size % 2;
    if (heading.starts_with("data")) {
      if (!header) fail("it has no fmt chunk before its samples");
      header->promised_bytes = size < least_placeholder ? static_cast<std::int64_t>(size) : 0;
      return *header;
    }
    length += heading.size() + padded;
    if (length > longest_wav_header) fail("its header has more than {} bytes", longest_wav_header);
    const bool is_format = heading.starts_with("fmt ") && !header;
    for (std::uint64_t left = padded; left > 0;) {
      const std::string piece = next_bytes(descriptor, std::min<std::uint64_t>(left, 4096));
      if (is_format && left == padded) header = from_format_chunk(piece);
      left -= piece.size();
    }
  }
}

}  // namespace tg::models
