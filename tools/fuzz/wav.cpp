#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdint>

#include "target.hpp"
#include "tg/models/speech.hpp"

namespace tg::fuzz {
namespace {

/// A pipe holds that much.
constexpr std::size_t longest_wav = 2048;

void hear(const std::string& path) {
  for (const float sample : models::read_audio(path))
    expect(std::isfinite(sample), "every sample is a number");
}

/// As a file, and as a stream.
void run_wav(std::string_view input) {
  attempt([&] { hear(put("a.wav", input)); });
  std::array<int, 2> ends{};
  input = input.substr(0, longest_wav);
  expect(pipe(ends.data()) == 0 && write(ends[1], input.data(), input.size()) == std::ssize(input),
         "a pipe takes the input");
  close(ends[1]);
  attempt([&] { hear("/dev/fd/" + std::to_string(ends[0])); });
  close(ends[0]);
}

std::string little_endian(std::uint64_t value, std::size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

struct WavFormat {
  unsigned code, channels, rate, block, bits;
  std::string extra;
};

Texts wav_seeds() {
  const auto word = [](std::uint64_t value) { return little_endian(value, 2); };
  const std::string extensible = word(22) + word(24) + little_endian(0, 4) +
                                 little_endian(0x0010000000000001, 8) +
                                 little_endian(0x719B3800AA000080, 8);
  Texts seeds;
  // Integers, floats, µ-law, IMA ADPCM, A-law and the extensible header.
  for (const auto& [code, channels, rate, block, bits, extra] :
       std::vector<WavFormat>{{1, 1, 16'000, 2, 16},
                              {1, 2, 44'100, 2, 8},
                              {3, 1, 8'000, 4, 32},
                              {3, 2, 16'000, 16, 64},
                              {7, 1, 16'000, 1, 8},
                              {0x11, 1, 16'000, 32, 4, word(2) + word(57)},
                              {6, 1, 16'000, 1, 8},
                              {0xFFFE, 2, 16'000, 6, 24, extensible}}) {
    const std::string format = word(code) + word(channels) + little_endian(rate, 4) +
                               little_endian(std::uint64_t{rate} * block, 4) + word(block) +
                               word(bits) + extra;
    const std::string start = "WAVEfmt " + little_endian(format.size(), 4) + format + "data";
    const std::string data(std::size_t{block} * 4, '\x21');
    for (const std::uint64_t length : {std::uint64_t{data.size()}, std::uint64_t{UINT32_MAX}}) {
      seeds.push_back("RIFF" + little_endian(start.size() + 4 + data.size(), 4));
      seeds.back().append(start).append(little_endian(length, 4)).append(data);
    }
  }
  return seeds;
}

const Listed wav_target{{"wav", run_wav, wav_seeds,
                         "fLaC RF64 ds64 LIST INFO fact PEAK bext smpl JUNK data \xFF\xFF\x7F\x7F",
                         longest_wav}};

}  // namespace
}  // namespace tg::fuzz
