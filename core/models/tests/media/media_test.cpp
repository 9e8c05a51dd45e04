#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <tg/creation.hpp>
#include <tg/models.hpp>
#include <tg/onnx.hpp>
#include <tg/ops.hpp>
#include <thread>

#include "catch.hpp"
#include "diffusion/scheduler.hpp"
#include "speech/log_mel.hpp"
#include "speech/windows.hpp"
#include "temp_folder.hpp"
#include "vision/boxes.hpp"
#include "vision/pixels.hpp"

namespace {

using namespace tg::models;
using Bytes = std::vector<std::uint8_t>;
using Samples = std::vector<float>;
using tg::test::TempFolder;

#define CHECK_REFUSED(call, words) CHECK_THROWS_WITH(call, ContainsSubstring(words))

std::string little(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

struct Wav {
  std::string of(const std::vector<double>& samples) const {
    std::string data;
    for (const double x : samples) {
      std::uint64_t word = std::llround(std::ldexp(x, bits - 1)) + (bits == 8 ? 128 : 0);
      if (is_float && bits == 32) word = std::bit_cast<std::uint32_t>(static_cast<float>(x));
      if (is_float && bits == 64) word = std::bit_cast<std::uint64_t>(x);
      data += little(word, bits / 8);
    }
    const std::uint64_t code = is_float ? 3 : 1, frame = channels * bits / 8;
    std::string format = little(is_extensible ? 0xFFFE : code, 2) + little(channels, 2) +
                         little(rate, 4) + little(rate * frame, 4) + little(frame, 2) +
                         little(bits, 2);
    if (is_extensible) {
      format += little(22, 2) + little(bits, 2) + little(0, 4) + little(code, 4) +
                little(0x100000, 4) + little(0x719B3800AA000080, 8);
    }
    const std::string body = "WAVEfmt " + little(format.size(), 4) + format + before + "data" +
                             little(length.value_or(data.size()), 4) + data + after;
    return "RIFF" + little(length.value_or(body.size()), 4) + body;
  }

  int rate = 16'000, channels = 1, bits = 16;
  bool is_float = false, is_extensible = false;
  /// Other chunks, and what the header says in place of the true lengths.
  std::string before, after;
  std::optional<std::uint32_t> length;
};

Samples from_file(const std::string& bytes) {
  return read_audio(TempFolder().write("sound.wav", bytes).string());
}

class Pipe {
 public:
  Pipe() { REQUIRE(pipe(ends_.data()) == 0); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    for (const int end : ends_) close(end);
  }

  void send(const std::string& bytes) const {
    REQUIRE(write(ends_[1], bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  void finish() { close(std::exchange(ends_[1], -1)); }
  std::string path() const { return "/dev/fd/" + std::to_string(ends_[0]); }

 private:
  std::array<int, 2> ends_{};
};

Samples all_of(const AudioReader& reader) {
  Samples all;
  while (const auto more = reader()) all.insert(all.end(), more->begin(), more->end());
  return all;
}

Samples from_pipe(const std::string& bytes) {
  Pipe pipe;
  pipe.send(bytes);
  const AudioReader reader(pipe.path());
  pipe.finish();
  return all_of(reader);
}

double tone(double hertz, std::int64_t sample, int rate) {
  return 0.4 * std::sin(2 * std::numbers::pi * hertz * static_cast<double>(sample) / rate);
}

Pixels grey(const Bytes& values, std::int64_t height) {
  return Pixels(tg::tensor(values, tg::kUInt8).view({1, height, -1}));
}

/// 5 by 7.
Pixels pattern() {
  Bytes values;
  for (int i = 0; i < 35; ++i) values.push_back(i * i * 7 % 256);
  return grey(values, 5);
}

Bytes blue_of(const Pixels& pixels) {
  return {pixels.row(2, 0), pixels.row(2, 0) + pixels.size.height * pixels.size.width};
}

template <typename Function>
std::string exported(const TempFolder& folder, const Function& function, const tg::Tensor& input) {
  const std::string path = (folder.path() / "model.onnx").string();
  tg::onnx::export_module(function, input, path);
  return path;
}

}  // namespace

TEST_CASE("WAV of each width and layout reads alike") {
  const std::vector<double> stereo{0.5, 0.25, -1, -0.5, 0, 0.125, 0.75, -0.75};
  const Samples mean{0.375, -0.75, 0.0625, 0};
  for (const bool is_extensible : {false, true}) {
    for (const int bits : {8, 16, 24, 32, -32, -64}) {
      CAPTURE(bits, is_extensible);
      Wav wav{.channels = 2,
              .bits = std::abs(bits),
              .is_float = bits < 0,
              .is_extensible = is_extensible};
      CHECK(from_file(wav.of(stereo)) == mean);
      CHECK(from_pipe(wav.of(stereo)) == mean);
      wav.length = 0xFFFFFFFF;
      CHECK(from_file(wav.of(stereo)) == mean);
      CHECK(from_pipe(wav.of(stereo)) == mean);
    }
  }
  CHECK(from_file(Wav{.channels = 8}.of(stereo)) == Samples{-0.078125});
  const std::string odd_chunk = "junk" + little(3, 4) + "abc" + '\0';
  const Wav annotated{.channels = 2, .before = odd_chunk, .after = odd_chunk};
  CHECK(from_file(annotated.of(stereo)) == mean);
  CHECK(from_pipe(annotated.of(stereo)) == mean);
  for (const std::uint32_t length : {0U, 0x7FFFF000U, 0x80000000U})
    CHECK(from_pipe(Wav{.channels = 2, .length = length}.of(stereo)) == mean);
}

TEST_CASE("bad audio is refused with its cause") {
  const std::vector<double> samples(1000, 0.5);
  const std::string good = Wav().of(samples);
  CHECK_REFUSED(read_audio("/no/such.wav"), "No such file");
  CHECK_REFUSED(read_audio("/"), "folder");
  CHECK_REFUSED(from_file(""), "as audio");
  CHECK_REFUSED(from_file("This is text, and no sound at all."), "neither WAV nor FLAC");
  CHECK_REFUSED(from_pipe("\xFF\xFF" + good.substr(2)), "neither WAV nor FLAC");
  CHECK_REFUSED(from_file(std::string(good).replace(20, 1, "\x55")), "the encoding 0x55");
  CHECK_REFUSED(from_pipe(Wav{.before = "junk" + little(1 << 30, 4)}.of({})),
                "header has more than");
  CHECK_REFUSED(from_pipe(Wav{.channels = 0}.of(samples)), "hannel");
  CHECK_REFUSED(from_file(good.substr(0, 30)), "as audio");
  CHECK_REFUSED(from_file(good.substr(0, 1044)), "cut off");
  CHECK(from_pipe(good.substr(0, 1044)) == Samples(500, 0.5));
  CHECK_REFUSED(from_file(Wav{.length = 0}.of(samples)), "no samples");
  CHECK_REFUSED(from_file(Wav{.rate = 999}.of(samples)), "999 Hz is not from 1000 to 768000");
  CHECK_REFUSED(from_file(Wav{.rate = 768'001}.of(samples)), "768001 Hz");
  CHECK_REFUSED(from_file(Wav{.channels = 0}.of(samples)), "hannel");
  CHECK_REFUSED(from_file(Wav{.channels = 1025}.of(samples)), "hannel");
  CHECK_REFUSED(from_file((Wav{.bits = 64, .is_float = true}.of({NAN}))), "not a finite number");
  const Wav slow_floats{.rate = 8000, .bits = 32, .is_float = true};
  CHECK_REFUSED(from_file(slow_floats.of(std::vector(99, 3e38))), "far too large");
}

TEST_CASE("compressed audio is read from a file, and refused as a stream") {
  // One block of IMA ADPCM, whose first sample is a half and whose steps are all the smallest.
  const std::string format = little(0x11, 2) + little(1, 2) + little(16'000, 4) + little(8'982, 4) +
                             little(32, 2) + little(4, 2) + little(2, 2) + little(57, 2);
  const auto with_length = [&](std::uint32_t length) {
    return "RIFF" + little(72, 4) + "WAVEfmt " + little(20, 4) + format + "data" +
           little(length, 4) + little(0x4000, 4) + std::string(28, '\0');
  };
  CHECK(from_file(with_length(32)) == Samples(57, 0.5));
  CHECK_REFUSED(from_pipe(with_length(0x7FFFFFFF)), "must be uncompressed");
}

TEST_CASE("resampling keeps a tone, and drops one that is too high") {
  for (const int rate : {1'000, 8'000, 11'025, 22'050, 44'100, 48'000, 192'000}) {
    CAPTURE(rate);
    std::vector<double> second;
    for (int i = 0; i < rate; ++i)
      second.push_back(tone(220, i, rate) + (rate > 20'000 ? tone(9000, i, rate) : 0));
    const Samples samples = from_file(Wav{.rate = rate, .bits = 32}.of(second));
    REQUIRE(samples.size() == 16'000);
    double worst = 0;
    for (int i = 4000; i < 12'000; ++i)
      worst = std::max(worst, std::abs(samples[i] - tone(220, i, 16'000)));
    CHECK(worst < 1e-4);
  }
}

TEST_CASE("a live stream is read as it comes") {
  Pipe pipe;
  pipe.send(Wav{.length = 0xFFFFFFFF}.of({0.5}));
  const AudioReader reader(pipe.path());
  CHECK(reader() == Samples{0.5});
  CHECK(reader() == Samples());
  pipe.send(little(0xC000, 2));
  pipe.finish();
  CHECK(all_of(reader) == Samples{-0.5});
}

TEST_CASE("audio is cut into windows, and a live source at a pause") {
  std::int64_t seconds_left = 40;
  bool is_live = false;
  const AudioSource source = [&]() -> std::optional<Samples> {
    if (is_live) std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    if (seconds_left-- == 0) return std::nullopt;
    Samples second(speech_rate, 0.5);
    if (is_live) second.resize(2 * speech_rate);
    return second;
  };
  AudioWindows windows(source, nullptr);
  AudioWindows::Window window = windows.next();
  CHECK((window.samples.size() == 480'000 && window.offset == 0 && !window.is_complete));
  windows.advance(400'000);
  window = windows.next();
  CHECK((window.samples.size() == 240'000 && window.offset == 400'000 && window.is_complete));
  windows.advance(240'000);
  CHECK(windows.next().samples.empty());

  is_live = true;
  AudioWindows live(source, nullptr);
  window = live.next();
  CHECK((window.samples.size() == 32'000 && window.is_complete));
  const std::atomic<bool> cancel = true;
  CHECK(AudioWindows(source, &cancel).next().samples.empty());
}

TEST_CASE("the spectrogram is that of transformers' WhisperFeatureExtractor") {
  Samples chirp;
  for (int n = 0; n < 8000; ++n) chirp.push_back(static_cast<float>(0.5 * std::sin(n * n * 1e-4)));
  const auto check = [&](int bands, const std::vector<std::tuple<int, int, double>>& expected) {
    const Samples all = LogMel(bands, tg::default_device())(chirp).to_vector<float>();
    REQUIRE(std::ssize(all) == bands * 3000L);
    for (const auto& [band, frame, value] : expected)
      CHECK(std::abs(all[band * 3000 + frame] - value) < 1e-4);
  };
  check(80, {{1, 0, 1.25514},
             {21, 10, 1.38836},
             {49, 30, 1.36038},
             {60, 50, 0.74695},
             {5, 2999, -0.59128}});
  check(128, {{2, 0, 1.26343}, {33, 10, 1.43119}, {99, 49, 1.35225}, {60, 50, 0.39581}});
}

TEST_CASE("resizing is Pillow's") {
  using enum tg::vision::InterpolationMode;
  const auto part = [](auto mode) {
    return blue_of(resized_part(pattern(), {9, 4}, mode, {3, 1}, {2, 3}));
  };
  CHECK(part(BILINEAR) == Bytes{99, 178, 209, 72, 224, 232});
  CHECK(part(BICUBIC) == Bytes{100, 190, 211, 69, 231, 232});
  CHECK(part(NEAREST) == Bytes{55, 79, 159, 0, 220, 240});
}

TEST_CASE("a letterbox has OpenCV's pixels between grey bars") {
  const Letterbox wide(pattern(), {6, 4});
  CHECK(blue_of(wide.pixels) == Bytes{114, 114, 114, 114, 44,  45,  101, 212, 72,  29,  221, 234,
                                      121, 139, 20,  180, 114, 114, 114, 114, 114, 114, 114, 114});
  CHECK((wide.gain == 4.0 / 7 && wide.before.height == 1 && wide.before.width == 0));
  const Letterbox tall(grey({10, 201}, 2), {6, 5});
  Bytes rows;
  for (const std::uint8_t x : {10, 10, 74, 137, 201, 201})
    rows.insert(rows.end(), {114, x, x, x, 114});
  CHECK(blue_of(tall.pixels) == rows);
  CHECK(blue_of(Letterbox(grey(Bytes(100, 9), 1), {2, 2}).pixels) == Bytes{9, 9, 114, 114});
}

TEST_CASE("a box is suppressed only by a better one of its class that is kept") {
  // The first three are in a row, and each shares 2/3 with the next. The ends share 3/7.
  const std::vector<Detection> boxes{{2, 0, 12, 10, 0.8, 0},
                                     {4, 0, 14, 10, 0.6, 0},
                                     {0, 0, 10, 10, 0.9, 0},
                                     {0, 0, 10, 10, 0.7, 1},
                                     {20, 20, 30, 30, 0.5, 0}};
  const auto scores = [&](double iou, int most) {
    std::vector<double> kept;
    for (const Detection& box : suppress_overlaps(boxes, iou, most)) kept.push_back(box.score);
    return kept;
  };
  CHECK(scores(0.7, 9) == std::vector{0.9, 0.8, 0.7, 0.6, 0.5});
  CHECK(scores(0.5, 9) == std::vector{0.9, 0.7, 0.6, 0.5});
  CHECK(scores(0.4, 9) == std::vector{0.9, 0.7, 0.5});
  CHECK(scores(0.5, 2) == std::vector{0.9, 0.7});
}

TEST_CASE("a detector's boxes are in the image's pixels") {
  const TempFolder folder;
  Samples places{8,      8, 2, 0, 0, 0, /**/ 8, 8, 4, 0, 0, 0,
                 /**/ 4, 4, 8, 0, 0, 0, /**/ 2, 2, 4, 0, 0, 0};
  places.insert(places.end(), {0.5, 0.75, 0, 0.125, 0, 0, /**/ 0, 0, 0.375, 0, 0, 0});
  const tg::Tensor result = tg::tensor(places).view({1, 6, 6}).realize();
  const std::string path = exported(
      folder, [&](const tg::Tensor& x) { return result + x.amin(); }, tg::zeros({1, 3, 16, 16}));
  const tg::Tensor image = tg::zeros({3, 16, 32}, tg::kUInt8);
  const auto boxes = ObjectDetector::from_pretrained(path, {}, {.labels = {"cat", "dog"}})(image);
  const auto fields = [](const Detection& b) {
    return std::vector{b.left, b.top, b.right, b.bottom, b.score};
  };
  REQUIRE(boxes.size() == 2);
  CHECK(fields(boxes[0]) == std::vector<double>{12, 6, 20, 10, 0.75});
  CHECK(fields(boxes[1]) == std::vector<double>{0, 0, 12, 4, 0.375});
  CHECK((boxes[0].label == "cat" && boxes[1].label == "dog"));
  const tg::Tensor drawn = draw_boxes(image, {boxes[0]}).amax(0) > 0;
  CHECK(drawn.sum().item<int>() == 8 * 4 - 6 * 2);
  CHECK(drawn[6].narrow(0, 12, 8).all().item<bool>());
  CHECK_REFUSED(ObjectDetector::from_pretrained(path, {}, {.labels = {"cat"}}),
                "1 labels for the 2");
  CHECK_REFUSED(ObjectDetector::from_pretrained(path)(image, {.iou = 2}), "from 0 to 1");
  CHECK_REFUSED(ImageClassifier::from_pretrained(path), "no classifier");
}

TEST_CASE("an ONNX classifier may have any layout, and a softmax of its own") {
  const TempFolder folder;
  const tg::Tensor image = tg::tensor({51, 255, 0}, tg::kUInt8).view({3, 1, 1}).expand({3, 9, 700});
  const std::string labels =
      folder.write("labels.txt", "\xEF\xBB\xBFred\r\ngreen \r\nblue\r\n\r\n").string();
  const auto check = [&](const std::string& name) {
    const auto best = ImageClassifier::from_pretrained(
        name, {}, {.labels = read_labels(labels), .mean = {0}, .std = {1}})(image);
    REQUIRE(best.size() == 3);
    CHECK((best[0].label == "green" && best[1].label == "red" && best[2].label == "blue"));
    CHECK(std::abs(best[0].score - std::numbers::e / (std::numbers::e + std::exp(0.2) + 1)) < 1e-6);
  };
  const std::string path = exported(
      folder, [](const tg::Tensor& x) { return x.mean({2, 3}, true); }, tg::zeros({1, 3, 8, 8}));
  check(path);
  check(folder.path().string());
  CHECK(ImageClassifier::from_pretrained(path).id2label()[2] == "LABEL_2");
  CHECK_REFUSED(ImageClassifier::from_pretrained(path)(image[0]), "[C, H, W]");
  CHECK_REFUSED(ImageClassifier::from_pretrained(path, {}, {.crop_fraction = 0}), "from 0.1 to 1");
  CHECK_REFUSED(ObjectDetector::from_pretrained(path), "4 + classes");
  check(exported(
      folder,
      [](const tg::Tensor& x) { return (x.to(tg::kFloat32) / 255).mean({1, 2}).softmax(1); },
      tg::zeros({1, 8, 8, 3}, tg::kUInt8)));
  exported(folder, [](const tg::Tensor& x) { return x.relu(); }, tg::zeros({1, 10}));
  CHECK_REFUSED(ImageClassifier::from_pretrained(path), "not one RGB image");
}

TEST_CASE("a model of another kind is refused by name") {
  const TempFolder folder;
  const std::string name = folder.path().string();
  folder.write("config.json", R"({"model_type": "wav2vec2", "architecture": "resnet50_gn"})");
  folder.write("model_index.json", R"({"_class_name": "StableDiffusionXLPipeline"})");
  CHECK_REFUSED(SpeechRecognizer::from_pretrained(name), "wav2vec2");
  CHECK_REFUSED(ImageClassifier::from_pretrained(name), "resnet50_gn");
  CHECK_REFUSED(TextToImage::from_pretrained(name), "StableDiffusionXLPipeline");
  CHECK_REFUSED(ObjectDetector::from_pretrained(name + "/none.onnx"), "none.onnx");
}

TEST_CASE("schedulers end where diffusers' do") {
  using enum Schedule::Method;
  using enum Schedule::Spacing;
  const std::vector<std::tuple<Schedule::Method, Schedule::Spacing, int, double>> cases{
      {Pndm, Leading, 7, -0.143352},   {Pndm, Linspace, 7, -0.374862},
      {Pndm, Trailing, 7, -0.401087},  {Pndm, Leading, 1, 0.692468},
      {Ddim, Leading, 7, -0.277434},   {Ddim, Linspace, 7, -0.563279},
      {Ddim, Trailing, 7, -0.664218},  {Euler, Leading, 1, 0.673950},
      {Euler, Linspace, 7, -0.698469}, {Euler, Trailing, 7, -0.656589}};
  for (const auto& [method, spacing, steps, expected] : cases) {
    CAPTURE(expected);
    Scheduler scheduler({.method = method, .spacing = spacing, .set_alpha_to_one = method == Ddim},
                        steps);
    tg::Tensor x = tg::tensor({0.7 * scheduler.first_scale()});
    for (const double time : scheduler.times())
      x = scheduler.step(x, (x + time / 1000).sin().realize()).realize();
    CHECK(std::abs(x.item<double>() - expected) < 2e-5);
  }
  CHECK_REFUSED(Scheduler({}, 0), "from 1 to 999 steps");
  CHECK_REFUSED(Scheduler({}, 1000), "from 1 to 999 steps");
}
