#include <algorithm>
#include <cmath>
#include <numeric>

#include "hub/fail.hpp"
#include "tg/creation.hpp"
#include "vision/labels.hpp"
#include "vision/preparation.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t imagenet_classes = 1000, most_classes = 1 << 20;

/// Empty if they cannot be had, as without a network.
Config config_with_labels(const std::string& name, LoadOptions options) try {
  options.revision = "main";
  return name.empty() ? Config() : Config(Repository(name, options), "config.json");
} catch (const Error&) {
  return {};
}

/// Some models end in a softmax of their own.
std::vector<double> as_probabilities(std::vector<double> scores) {
  if (!std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
    fail("the model's scores for this image are not finite numbers");
  const auto [least, most] = std::ranges::minmax(scores);
  if (least >= 0 && std::abs(std::reduce(scores.begin(), scores.end()) - 1) < 1e-2) return scores;
  for (double& score : scores) score = std::exp(score - most);
  const double total = std::reduce(scores.begin(), scores.end());
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace

struct ImageClassifier::State {
  State(const std::string& name, const LoadOptions& options, const ImageClassifierOptions& own)
      : network(load_image_network(name, own.file, options)), prepare(network, own) {
    std::vector<std::int64_t> shape = network.result_shape;
    if (shape.size() < 2 || std::count(shape.begin() + 1, shape.end(), 0) > 0)
      shape = network.run(prepare(zeros({3, 1, 1}, network.device)).unsqueeze(0)).sizes();
    std::erase_if(shape, [](std::int64_t size) { return size <= 1; });
    if (shape.size() != 1 || shape[0] > most_classes)
      fail("'{}' is no classifier: it does not give one row of 2 to {} scores", name, most_classes);
    labels = find_labels(own.labels, network, shape[0]);
    if (!labels.empty()) return;
    labels =
        config_with_labels(shape[0] == imagenet_classes ? own.imagenet_labels_from : "", options)
            .labels(shape[0]);
  }

  ImageNetwork network;
  Preparation prepare;
  std::vector<std::string> labels;
};

ImageClassifier ImageClassifier::from_pretrained(const std::string& name,
                                                 const LoadOptions& options,
                                                 const ImageClassifierOptions& own) {
  return ImageClassifier(std::make_shared<const State>(name, options, own));
}

const std::vector<std::string>& ImageClassifier::id2label() const { return state_->labels; }

Tensor ImageClassifier::preprocess(const Tensor& image) const { return state_->prepare(image); }

Tensor ImageClassifier::logits(const Tensor& batch) const {
  if (batch.dim() != 4 || batch.size(1) != 3 || batch.dtype() != kFloat32)
    fail("logits: the batch must be float32 [images, 3, H, W]; stack what preprocess gives");
  return state_->network.run(batch.to(state_->network.device))
      .reshape({batch.size(0), std::ssize(id2label())});
}

std::vector<Prediction> ImageClassifier::operator()(const Tensor& image, std::int64_t count) const {
  if (count < 0) fail("cannot give {} labels", count);
  const std::vector<float> scores = logits(preprocess(image).unsqueeze(0)).to_vector<float>();
  std::vector<Prediction> all;
  for (const double score : as_probabilities({scores.begin(), scores.end()}))
    all.push_back({id2label()[all.size()], score});
  std::ranges::stable_sort(all, std::greater(), &Prediction::score);
  all.resize(std::min(count, std::ssize(all)));
  return all;
}

}  // namespace tg::models
