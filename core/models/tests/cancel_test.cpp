// Stopping speech and images. The models' weights are zeros, so their last biases decide.

#include <atomic>

#include "support.hpp"

namespace tg::models {
namespace {

/// Layers that are 4 wide.
struct ZeroLayers {
  void norms(const std::string& prefix, const Texts& names) {
    for (const std::string& name : names)
      weights[prefix + name + ".weight"] = weights[prefix + name + ".bias"] = zeros({4});
  }
  void add(const std::string& prefix, const Texts& names, const Sizes& shape = {4, 4}) {
    for (const std::string& name : names) weights[prefix + name + ".weight"] = zeros(shape);
  }
  void residual(const std::string& prefix, std::int64_t inputs = 4) {
    norms(prefix, {"norm2"});
    weights[prefix + "norm1.weight"] = weights[prefix + "norm1.bias"] = zeros({inputs});
    add(prefix, {"conv1", "conv_shortcut"}, {4, inputs, 1, 1});
    add(prefix, {"conv2"}, {4, 4, 1, 1});
  }
  void save(const std::string& path) { save_safetensors(std::exchange(weights, {}), path); }

  NamedTensors weights;
};

const Texts projections{"q_proj", "k_proj", "v_proj", "out_proj"};

/// It hears two words, "a a", in every window.
struct TinyWhisper : ModelFolder, ZeroLayers {
  TinyWhisper() {
    write("config.json", R"({"model_type": "whisper", "encoder_layers": 1, "decoder_layers": 1,
      "encoder_attention_heads": 1, "decoder_attention_heads": 1})");
    write("vocab.txt",
          "a\n<|endoftext|>\n<|startoftranscript|>\n<|translate|>\n<|transcribe|>\n[UNK]\n"
          "<|notimestamps|>\n[CLS]\n[SEP]\n[PAD]\n[MASK]\n");
    for (const std::string side : {"model.encoder.", "model.decoder."}) {
      norms(side, {"layer_norm", "layers.0.self_attn_layer_norm", "layers.0.final_layer_norm"});
      add(side + "layers.0.self_attn.", projections);
      add(side + "layers.0.", {"fc1", "fc2"});
    }
    add("model.encoder.", {"conv1"}, {4, 80, 1});
    add("model.encoder.", {"conv2"}, {4, 4, 1});
    add("model.encoder.", {"embed_positions"}, {1500, 4});
    norms("model.decoder.", {"layers.0.encoder_attn_layer_norm"});
    add("model.decoder.layers.0.encoder_attn.", projections);
    add("model.decoder.", {"embed_positions"});
    weights["model.decoder.embed_tokens.weight"] = cat({ones({1, 4}), zeros({10, 4})});
    weights["model.decoder.layer_norm.bias"] = full({4}, 5.0);
    save(*this / "model.safetensors");
  }
};

/// It paints every pixel red.
struct TinyDiffusion : ModelFolder, ZeroLayers {
  TinyDiffusion() {
    write("model_index.json", "{}");
    write("tokenizer/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n");
    write("scheduler/scheduler_config.json", R"({"_class_name": "DDIMScheduler"})");
    write_text_encoder();
    write_unet();
    write_vae();
  }

  void write_text_encoder() {
    write("text_encoder/config.json", R"({"model_type": "clip_text_model",
      "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 4})");
    add("embeddings.", {"token_embedding", "position_embedding"});
    add("encoder.layers.0.self_attn.", projections);
    add("encoder.layers.0.mlp.", {"fc1", "fc2"});
    norms("", {"encoder.layers.0.layer_norm1", "encoder.layers.0.layer_norm2", "final_layer_norm"});
    save(*this / "text_encoder/model.safetensors");
  }

  void write_unet() {
    write("unet/config.json", R"({"sample_size": 2, "layers_per_block": 1, "norm_num_groups": 1,
      "attention_head_dim": 1, "down_block_types": "DownBlock2D", "up_block_types": "UpBlock2D"})");
    add("time_embedding.", {"linear_1", "linear_2"});
    for (const char* name :
         {"down_blocks.0.resnets.0.", "mid_block.resnets.0.", "mid_block.resnets.1."})
      residual(name);
    for (const char* name : {"up_blocks.0.resnets.0.", "up_blocks.0.resnets.1."}) residual(name, 8);
    const std::string middle = "mid_block.attentions.0.", block = middle + "transformer_blocks.0.";
    add("", {"conv_in", "conv_out", middle + "proj_in", middle + "proj_out"}, {4, 4, 1, 1});
    norms("",
          {"conv_norm_out", middle + "norm", block + "norm1", block + "norm2", block + "norm3"});
    for (const char* name : {"attn1.", "attn2."}) add(block + name, attention);
    add(block, {"ff.net.0.proj"}, {8, 4});
    add(block, {"ff.net.2"});
    save(*this / "unet/diffusion_pytorch_model.safetensors");
  }

  void write_vae() {
    write("vae/config.json", R"({"norm_num_groups": 1, "up_block_types": "UpDecoderBlock2D"})");
    add("", {"post_quant_conv", "decoder.conv_in"}, {4, 4, 1, 1});
    for (const std::string level : {"decoder.mid_block.", "decoder.up_blocks.0."}) {
      for (const char* name : {"resnets.0.", "resnets.1."}) residual(level + name);
    }
    add("decoder.mid_block.attentions.0.", attention);
    norms("decoder.", {"mid_block.attentions.0.group_norm", "conv_norm_out"});
    add("decoder.", {"conv_out"}, {3, 4, 1, 1});
    weights["decoder.conv_out.bias"] = tensor({1.0, -1.0, -1.0});
    save(*this / "vae/diffusion_pytorch_model.safetensors");
  }

  const Texts attention{"to_q", "to_k", "to_v", "to_out.0"};
};

}  // namespace

TEST_CASE_METHOD(TinyWhisper, "a transcription stops when it is told to, and keeps what it has") {
  const auto whisper = SpeechRecognizer::from_pretrained(path());
  const std::vector<float> two_windows(40 * speech_rate, 0.5);
  const auto text = [&](const TranscribeOptions& options) {
    return whisper.transcribe(two_windows, options).text;
  };
  std::atomic<bool> cancel = false;
  CHECK(text({.on_segment = [](const Segment&) { return false; }}) == "a a");
  CHECK(text({.on_segment = [&](const Segment&) { return cancel = true; }, .cancel = &cancel}) ==
        "a a");
  CHECK(text({.cancel = &cancel}).empty());
  cancel = false;
  CHECK(whisper.transcribe(two_windows, {.cancel = &cancel}).segments.size() == 2);

  // A source that never ends, and never has a sample.
  int reads = 0;
  const AudioSource silent = [&] {
    cancel = ++reads == 3;
    return std::vector<float>();
  };
  CHECK(whisper.transcribe(silent, {.cancel = &cancel}).segments.empty());
  CHECK(reads == 3);
}

TEST_CASE_METHOD(TinyDiffusion, "an image stops at the part of the work where it is told to") {
  const auto painter = TextToImage::from_pretrained(path());
  Sizes reports;
  const auto paint = [&](std::int64_t stop) {
    reports.clear();
    return painter("a", {.steps = 2, .on_progress = [&](std::int64_t done, std::int64_t total) {
                           CHECK(total == 3);
                           reports.push_back(done);
                           return done != stop;
                         }});
  };
  CHECK_FALSE(paint(0).defined());
  CHECK(reports == Sizes{0});
  CHECK_FALSE(paint(1).defined());
  CHECK(reports == Sizes{0, 1});
  CHECK(paint(-1).to_vector<int>() == std::vector{255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0});
  CHECK(reports == Sizes{0, 1, 2, 3});
}

}  // namespace tg::models
