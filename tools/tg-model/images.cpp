// classify, detect and imagine.
#include <fmt/core.h>

#include <filesystem>
#include <tg/image.hpp>
#include <tg/models/diffusion.hpp>
#include <tg/models/vision.hpp>
#include <tg/npy.hpp>

#include "commands.hpp"

namespace model {
namespace {

using namespace tg::models;

/// What classify and detect share.
struct ImageJob {
  CLI::App& add_to(CLI::App& app, const std::string& name, const std::string& description) {
    CLI::App& command = add_command(app, name, description, source);
    command.get_option("MODEL")->description(
        "A name on Hugging Face's hub, a folder or an ONNX file");
    command.add_option("IMAGE", path, "A JPEG or PNG")->required();
    command.add_option("--file", file, "The ONNX file within MODEL");
    command.add_option_function<std::string>(
        "--labels", [this](const std::string& list) { labels = read_labels(list); },
        "A file with a line for each class");
    return command;
  }
  tg::Tensor image() const { return tg::vision::read_image(path, tg::vision::ImageReadMode::RGB); }

  Source source;
  std::string path, file;
  std::vector<std::string> labels;
};

struct Classify : ImageJob {
  ImageClassifierOptions options;
  std::int64_t top = 5;
};

struct Detect : ImageJob {
  DetectOptions options;
  std::string output = "detections.png";
};

struct Imagine {
  Source source;
  std::string prompt, latents, output = "image.png";
  ImagineOptions options;
};

/// It is checked first, since the work may take minutes.
void add_output(CLI::App& command, std::string& output) {
  command.add_option("-o,--output", output, "The PNG to write")
      ->capture_default_str()
      ->check([](const std::string& path) {
        const std::filesystem::path whole = std::filesystem::current_path() / path;
        const bool is_fine = is_directory(whole.parent_path()) && !is_directory(whole);
        return is_fine ? ""
                       : fmt::format("'{}' is no name for a file in a folder that exists", path);
      });
}

void classify(Classify& job) {
  const tg::Tensor image = job.image();
  job.options.file = job.file;
  job.options.labels = job.labels;
  const auto model =
      ImageClassifier::from_pretrained(job.source.name, job.source.options, job.options);
  if (model.id2label().front() == "LABEL_0")
    fmt::print(stderr, "tg-model: no names of the classes were found; --labels gives them\n");
  for (const auto& [label, score] : model(image, job.top)) fmt::print("{} {:.4f}\n", label, score);
}

void detect(const Detect& job) {
  const tg::Tensor image = job.image();
  const std::vector<Detection> boxes = ObjectDetector::from_pretrained(
      job.source.name, job.source.options, {job.file, job.labels})(image, job.options);
  for (const Detection& box : boxes) {
    fmt::print("{} {:.4f} {:.1f} {:.1f} {:.1f} {:.1f}\n", box.label, box.score, box.left, box.top,
               box.right, box.bottom);
  }
  tg::vision::write_png(draw_boxes(image, boxes), job.output);
}

void imagine(Imagine& job) {
  if (!job.latents.empty()) job.options.latents = tg::load_npy(job.latents);
  const auto model = TextToImage::from_pretrained(job.source.name, job.source.options);
  for (const std::string& text : {job.prompt, job.options.negative_prompt}) {
    if (std::ssize(model.tokenizer().encode(text)) > model.context_length())
      fmt::print(stderr, "tg-model: a prompt is cut off at {} tokens\n", model.context_length());
  }
  tg::vision::write_png(model(job.prompt, job.options), job.output);
}

void add_classify(CLI::App& app) {
  const auto job = std::make_shared<Classify>();
  CLI::App& command =
      job->add_to(app, "classify", "Label an image, with a ResNet or an ONNX model");
  command.add_option("--top", job->top, "How many classes to print")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  command
      .add_option("--mean", job->options.mean, "Of pixels from 0 to 1, as in 0.5 or 0.5,0.4,0.4")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--std", job->options.std, "Likewise")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--crop", job->options.crop_fraction, "How much of the shorter side is seen");
  command.callback([job] { classify(*job); });
}

void add_detect(CLI::App& app) {
  const auto job = std::make_shared<Detect>();
  CLI::App& command = job->add_to(app, "detect", "Find objects in an image, with YOLOv8 as ONNX");
  add_output(command, job->output);
  command.option_defaults()->always_capture_default();
  command.add_option("--confidence", job->options.confidence, "A box needs a score above this");
  command.add_option("--iou", job->options.iou, "Boxes of a class may overlap by this much");
  command.add_option("--max-detections", job->options.max_detections, "The most boxes");
  command.callback([job] { detect(*job); });
}

void add_imagine(CLI::App& app) {
  const auto job = std::make_shared<Imagine>();
  ImagineOptions& options = job->options;
  CLI::App& command =
      add_command(app, "imagine", "Make an image, with Stable Diffusion 1.x", job->source);
  command.add_option("PROMPT", job->prompt)->required();
  add_output(command, job->output);
  command.add_option("--negative-prompt", options.negative_prompt, "What to lead away from");
  command.add_option("--steps", options.steps, "Of the scheduler")->capture_default_str();
  command.add_option("--guidance", options.guidance, "1 is none")->capture_default_str();
  command.add_option("--width", options.width, "A multiple of 8; by default the model's");
  command.add_option("--height", options.height, "Likewise");
  command.add_option("--scheduler", options.scheduler, "By default the model's")
      ->check(CLI::IsMember({"pndm", "ddim", "euler"}));
  CLI::Option* seed = command.add_option("--seed", options.seed, "Makes the image repeat");
  command.add_option("--latents", job->latents, "A .npy file of the noise to start from")
      ->excludes(seed);
  command.callback([job] { imagine(*job); });
}

}  // namespace

void add_image_commands(CLI::App& app) {
  add_classify(app);
  add_detect(app);
  add_imagine(app);
}

}  // namespace model
