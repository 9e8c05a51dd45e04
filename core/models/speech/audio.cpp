#include <fcntl.h>
#include <poll.h>
#include <sndfile.h>
#include <soxr.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <system_error>

#include "hub/fail.hpp"
#include "tg/models/speech.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t least_rate = 1'000, greatest_rate = 768'000;
constexpr std::size_t most_samples_at_once = 1 << 29;
constexpr int frames_at_once = 4096, patience_ms = 100;
/// A program that cannot know the length of what it writes puts about 2^31 or 2^32 in the header.
constexpr unsigned least_placeholder = 0x7FF00000;

class Descriptor {
 public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  int number;
};

/// The bytes of samples that a WAV header promises, or 0 if it does not know.
std::int64_t promised_bytes(SNDFILE* file) {
  SF_CHUNK_INFO chunk{.id = "data", .id_size = 4};
  const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file, &chunk);
  if (found == nullptr || sf_get_chunk_size(found, &chunk) != 0) return 0;
  return chunk.datalen < least_placeholder ? chunk.datalen : 0;
}

}  // namespace

class AudioReader::State {
 public:
  State(const std::string& path, std::int64_t rate)
      : name_(path == "-" ? "stdin" : fmt::format("'{}'", path)),
        input_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status{};
    if (input_.number < 0 || fstat(input_.number, &status) != 0)
      refuse(std::generic_category().message(errno));
    if (S_ISDIR(status.st_mode)) refuse("it is a folder");
    if (isatty(input_.number) != 0) refuse("it is a terminal");
    is_stream_ = !S_ISREG(status.st_mode);
#ifdef F_SETPIPE_SZ
    // Room for what a recorder sends while the reader is busy.
    if (is_stream_) fcntl(input_.number, F_SETPIPE_SZ, 1 << 20);
#endif
    open_decoder();
    if (is_stream_) {
      // Past the end of a stream, libsndfile's decoders go on making samples.
      if ((info_.format & SF_FORMAT_SUBMASK) > SF_FORMAT_ALAW)
        refuse("a stream must be uncompressed; give it as a file");
      ignore_unknown_length();
    } else if (promised_bytes(file_.get()) > status.st_size) {
      refuse("it is cut off; to read what there is, pipe it to stdin");
    } else if (info_.frames == 0) {
      refuse("its header says that it has no samples");
    }
    open_resampler(rate);
  }

  std::optional<std::vector<float>> next() {
    if (has_ended_) return std::nullopt;
    const int wanted = is_stream_ ? frames_at_hand() : frames_at_once;
    if (wanted == 0) return std::vector<float>();
    std::vector<float> frames(static_cast<std::size_t>(wanted) * info_.channels);
    std::vector<float> mono(sf_readf_float(file_.get(), frames.data(), wanted));
    if (sf_error(file_.get()) != 0) refuse(sf_strerror(file_.get()));
    auto frame = frames.begin();
    for (float& sample : mono) {
      sample = std::reduce(frame, frame + info_.channels) / static_cast<float>(info_.channels);
      if (!std::isfinite(sample)) refuse("it has a sample that is not a finite number");
      frame += info_.channels;
    }
    has_ended_ = mono.empty();
    return resampler_ ? resampled(mono) : mono;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    fail("cannot read {} as audio: {}", name_, why);
  }

  void open_decoder() {
    // libsndfile closes the descriptor if it fails, and keeps the reason in a global.
    file_.reset(sf_open_fd(fcntl(input_.number, F_DUPFD_CLOEXEC, 0), SFM_READ, &info_, SF_TRUE));
    if (!file_) refuse(sf_strerror(nullptr));
  }

  /// Goes on without the header, whose length would end a live stream at once or after some hours.
  void ignore_unknown_length() {
    const int container = info_.format & SF_FORMAT_TYPEMASK;
    SF_INFO raw{.samplerate = info_.samplerate,
                .channels = info_.channels,
                .format = SF_FORMAT_RAW | (info_.format & SF_FORMAT_SUBMASK) |
                          std::max<int>(info_.format & SF_FORMAT_ENDMASK, SF_ENDIAN_LITTLE)};
    if ((container != SF_FORMAT_WAV && container != SF_FORMAT_WAVEX) ||
        promised_bytes(file_.get()) > 0)
      return;
    info_ = raw;
    open_decoder();
  }

  void open_resampler(std::int64_t rate) {
    for (const std::int64_t each : {rate, std::int64_t{info_.samplerate}}) {
      if (each < least_rate || each > greatest_rate)
        refuse(
            fmt::format("a rate of {} Hz is not from {} to {}", each, least_rate, greatest_rate));
    }
    if (rate == info_.samplerate) return;
    // soxr sets up shared tables when it makes its first resampler.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    soxr_error_t error = nullptr;
    resampler_.reset(soxr_create(info_.samplerate, static_cast<double>(rate), 1, &error, nullptr,
                                 nullptr, nullptr));
    if (error != nullptr) refuse(error);
    growth_ = rate / info_.samplerate + 1;
  }

  /// So few that reading them does not wait.
  int frames_at_hand() const {
    pollfd request{.fd = input_.number, .events = POLLIN};
    if (poll(&request, 1, patience_ms) <= 0) return 0;
    int bytes = 0;
    ioctl(input_.number, FIONREAD, &bytes);
    return std::clamp(bytes / (info_.channels * int{sizeof(double)}), 1, frames_at_once);
  }

  /// No input yields what the resampler has held back.
  std::vector<float> resampled(const std::vector<float>& input) {
    std::vector<float> all, part(frames_at_once * growth_);
    std::size_t made = 0;
    do {
      if (const soxr_error_t error =
              soxr_process(resampler_.get(), has_ended_ ? nullptr : input.data(), input.size(),
                           nullptr, part.data(), part.size(), &made))
        refuse(error);
      all.insert(all.end(), part.data(), part.data() + made);
    } while (has_ended_ && made > 0);
    return all;
  }

  std::string name_;
  Descriptor input_;
  bool is_stream_ = false, has_ended_ = false;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_{nullptr, sf_close};
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler_{nullptr, soxr_delete};
  /// At least the samples that come out for each that goes in.
  std::int64_t growth_ = 1;
};

AudioReader::AudioReader(const std::string& path, std::int64_t rate)
    : state_(std::make_shared<State>(path, rate)) {}

std::optional<std::vector<float>> AudioReader::operator()() const { return state_->next(); }

std::vector<float> read_audio(const std::string& path, std::int64_t rate) {
  const AudioReader reader(path, rate);
  std::vector<float> all;
  while (const auto samples = reader()) {
    if (all.size() + samples->size() > most_samples_at_once)
      fail("'{}' has more than {} samples; read it with an AudioReader", path,
           most_samples_at_once);
    all.insert(all.end(), samples->begin(), samples->end());
  }
  return all;
}

}  // namespace tg::models
