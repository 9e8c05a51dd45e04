// transcribe.
#include <fmt/core.h>

#include <iostream>
#include <tg/models/speech.hpp>

#include "commands.hpp"

namespace model {
namespace {

struct Transcribe {
  Source source;
  std::string audio;
  tg::models::TranscribeOptions options;
};

void transcribe(Transcribe& job) {
  using namespace tg::models;
  const AudioReader audio(job.audio);
  job.options.on_segment = [&](const Segment& segment) {
    if (job.options.timestamps)
      std::cout << fmt::format("{:.2f} {:.2f} ", segment.start, segment.end);
    std::cout << segment.text.substr(segment.text.find_first_not_of(' ')) << '\n';
    if (!std::cout.flush()) throw tg::Error("cannot write to stdout");
    return true;
  };
  SpeechRecognizer::from_pretrained(job.source.name, job.source.options)
      .transcribe(audio, job.options);
}

}  // namespace

void add_speech_commands(CLI::App& app) {
  const auto job = std::make_shared<Transcribe>();
  CLI::App& command =
      add_command(app, "transcribe", "Write down speech, with Whisper", job->source);
  command.add_option("AUDIO", job->audio, "A WAV file, or - for a stream on stdin")->required();
  command.add_option("--language", job->options.language, "Such as en; by default it is detected");
  command.add_flag("--translate", job->options.translate, "Write it in English");
  command.add_flag("--timestamps", job->options.timestamps,
                   "Begin each phrase with its start and end, in seconds");
  command.callback([job] { transcribe(*job); });
}

}  // namespace model
