// BERT and DistilBERT, which differ in little but the names of their weights.
#include <algorithm>

#include "checkpoint/weights.hpp"
#include "hub/fail.hpp"
#include "text/attention.hpp"
#include "tg/models/text.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::models {
namespace {

struct BertNames {
  const char *layer_count, *head_count, *activation;
  const char *layers, *query, *key, *value, *output, *attention_norm, *up, *down, *mlp_norm,
      *pooler;
};

// clang-format off
constexpr BertNames bert_names{
    "num_hidden_layers", "num_attention_heads", "hidden_act", "bert.encoder.layer",
    "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
    "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
    "bert.pooler.dense"};
constexpr BertNames distilbert_names{
    "n_layers", "n_heads", "activation", "distilbert.transformer.layer",
    "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin",
    "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm", "pre_classifier"};
// clang-format on

/// Texts in one batch, and what their length is rounded up to, so that few shapes are compiled.
constexpr std::ptrdiff_t texts_at_once = 16;
constexpr std::int64_t length_step = 16;

struct BertLayer {
  BertLayer(const Weights& w, const BertNames& names, double eps)
      : query((w / names.query).dense()),
        key((w / names.key).dense()),
        value((w / names.value).dense()),
        output((w / names.output).dense()),
        up((w / names.up).dense()),
        down((w / names.down).dense()),
        attention_norm((w / names.attention_norm).layer_norm(eps)),
        mlp_norm((w / names.mlp_norm).layer_norm(eps)) {}

  Dense query, key, value, output, up, down;
  nn::LayerNorm attention_norm, mlp_norm;
};

}  // namespace

struct TextClassifier::State {
  State(const Repository& repository, const Config& config, const Weights& weights,
        const BertNames& names)
      : tokenizer(repository),
        heads(config.count(names.head_count)),
        activation(activation_of(config, names.activation, "gelu")),
        pooler((weights / names.pooler).dense()),
        classifier((weights / "classifier").dense()),
        labels(config.labels(classifier.weight.size(0))),
        are_exclusive(labels.size() > 1 &&
                      config.text("problem_type") != "multi_label_classification") {
    if (config.text("position_embedding_type", "absolute") != "absolute")
      config.refuse("position_embedding_type");
    const double eps = config.get("layer_norm_eps", 1e-12);
    const Weights embeddings = weights / config.text("model_type") / "embeddings";
    words = (embeddings / "word_embeddings").dense();
    places = embeddings.tensor("position_embeddings.weight");
    if (&names == &bert_names) first_segment = embeddings.tensor("token_type_embeddings.weight")[0];
    norm = (embeddings / "LayerNorm").layer_norm(eps);
    for (std::int64_t i = 0; i < config.count(names.layer_count); ++i)
      layers.emplace_back(weights / names.layers / i, names, eps);
  }

  Tensor logits(const Tensor& ids, const Tensor& mask) const {
    const bool is_distilled = !first_segment.defined();
    const Tensor visible = (mask != 0).unsqueeze(1).unsqueeze(1);
    Tensor x = is_distilled ? words.rows(ids) : words.rows(ids) + first_segment;
    x = norm(x + places.narrow(0, 0, ids.size(1)));
    for (const BertLayer& layer : layers) {
      const Tensor mixed = scaled_dot_product_attention(
          split_heads(layer.query(x), heads), split_heads(layer.key(x), heads),
          split_heads(layer.value(x), heads), visible);
      x = layer.attention_norm(x + layer.output(join_heads(mixed)));
      x = layer.mlp_norm(x + layer.down(activation(layer.up(x))));
    }
    const Tensor pooled = pooler(x.select(1, 0));
    return classifier(is_distilled ? pooled.relu() : pooled.tanh());
  }

  Tokenizer tokenizer;
  std::int64_t heads;
  Activation activation;
  Dense words, pooler, classifier;
  Tensor places, first_segment;
  nn::LayerNorm norm = nullptr;
  std::vector<BertLayer> layers;
  std::vector<std::string> labels;
  bool are_exclusive;
};

TextClassifier TextClassifier::from_pretrained(const std::string& name,
                                               const LoadOptions& options) {
  const Repository repository(name, options);
  const Config config(repository, "config.json");
  const std::string type = config.text("model_type");
  if (type != "bert" && type != "distilbert") config.refuse("model_type");
  const Weights weights(repository, options);
  if (!weights.has("classifier.weight"))
    fail("'{}' has no head that classifies; use a fine-tuned model", name);
  return TextClassifier(std::make_shared<const State>(
      repository, config, weights, type == "bert" ? bert_names : distilbert_names));
}

const Tokenizer& TextClassifier::tokenizer() const { return state_->tokenizer; }
const std::vector<std::string>& TextClassifier::id2label() const { return state_->labels; }

Tensor TextClassifier::logits(const Batch& batch) const {
  const Tensor& places = state_->places;
  if (batch.input_ids.dim() != 2 || batch.input_ids.size(1) > places.size(0))
    fail("the batch must be [texts, length], with a length of at most {}", places.size(0));
  return state_->logits(batch.input_ids.to(places.device()),
                        batch.attention_mask.to(places.device()));
}

std::vector<Prediction> TextClassifier::operator()(const std::vector<std::string>& texts) const {
  const std::int64_t longest = state_->places.size(0);
  const EncodeOptions options{.max_length = longest,
                              .pad_to_multiple_of = longest % length_step == 0 ? length_step : 1,
                              .device = state_->places.device()};
  std::vector<Prediction> predictions;
  for (auto first = texts.begin(); first != texts.end();
       first = texts.begin() + std::ssize(predictions)) {
    const Tensor scores = logits(tokenizer().encode_batch(
        {first, first + std::min(texts.end() - first, texts_at_once)}, options));
    const std::vector<double> all =
        (state_->are_exclusive ? scores.softmax(1) : scores.sigmoid()).to_vector<double>();
    for (auto row = all.begin(); row != all.end(); row += std::ssize(id2label())) {
      const auto best = std::max_element(row, row + std::ssize(id2label()));
      predictions.push_back({id2label()[best - row], *best});
    }
  }
  return predictions;
}

}  // namespace tg::models
