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
#include "speech/audio_header.hpp"
#include "tg/models/speech.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t least_rate = 1'000, greatest_rate = 768'000;
constexpr std::size_t most_samples_at_once = 1 << 29;
constexpr int frames_at_once = 4096, patience_ms = 100;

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
    if (is_stream_) {
      open_stream();
    } else {
      open_file(status.st_size);
    }
    open_resampler(rate);
  }

  std::optional<std::vector<float>> next() {
    if (has_ended_) return std::nullopt;
    const int at_hand = is_stream_ && frames_left_ > 0 ? frames_at_hand() : frames_at_once;
    if (at_hand == 0) return std::vector<float>();
    const std::int64_t wanted = std::min<std::int64_t>(at_hand, frames_left_);
    std::vector<float> frames(static_cast<std::size_t>(wanted) * info_.channels);
    std::vector<float> mono(sf_readf_float(file_.get(), frames.data(), wanted));
    if (sf_error(file_.get()) != 0) refuse(sf_strerror(file_.get()));
    auto frame = frames.begin();
    for (float& sample : mono) {
      sample = std::reduce(frame, frame + info_.channels) / static_cast<float>(info_.channels);
      frame += info_.channels;
    }
    frames_left_ -= std::ssize(mono);
    has_ended_ = mono.empty();
    if (resampler_) mono = resampled(mono);
    // Averaging and resampling may overflow too.
    if (!std::ranges::all_of(mono, [](float sample) { return std::isfinite(sample); }))
      refuse("it has a sample that is not a finite number, or is far too large");
    return mono;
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

  AudioHeader read_header() const try {
    return read_audio_header(input_.number);
  } catch (const Error& error) {
    refuse(error.what());
  }

  void open_file(std::int64_t size) {
    const off_t start = lseek(input_.number, 0, SEEK_CUR);
    if (read_header().promised_bytes > size)
      refuse("it is cut off; to read what there is, pipe it to stdin");
    lseek(input_.number, start, SEEK_SET);
    open_decoder();
    if (info_.frames == 0) refuse("its header says that it has no samples");
  }

  /// libsndfile gets the bare samples, since a header's length would end a live stream at once or
  /// after some hours.
  void open_stream() {
    const AudioHeader header = read_header();
    if (header.raw_format == 0) refuse("a stream must be uncompressed WAV; give it as a file");
    info_ = {.samplerate = header.rate, .channels = header.channels, .format = header.raw_format};
    open_decoder();
    if (header.promised_bytes > 0) frames_left_ = header.promised_bytes / header.frame_bytes;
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
  std::int64_t frames_left_ = INT64_MAX;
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
