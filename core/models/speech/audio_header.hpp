// The start of a WAV or FLAC file. libsndfile knows dozens of other formats, and damaged data can
// make some of their decoders read out of bounds, so it gets only what has passed here.
#pragma once

#include <cstdint>

namespace tg::models {

struct AudioHeader {
  /// libsndfile's SF_FORMAT_* for such samples with no header, or 0 if they are compressed or
  /// padded.
  int raw_format = 0;
  int channels = 0, rate = 0, frame_bytes = 0;
  /// Of the samples, or 0 if it does not know.
  std::int64_t promised_bytes = 0;
};

/// Reads no further than a WAV's first sample, so it serves a pipe too. An Error has no file's
/// name.
AudioHeader read_audio_header(int descriptor);

}  // namespace tg::models
