#include <cmath>
#include <random>

#include "diffusion/networks.hpp"
#include "diffusion/settings.hpp"
#include "hub/fail.hpp"
#include "hub/progress.hpp"
#include "tg/creation.hpp"
#include "tg/models/diffusion.hpp"
#include "tg/ops.hpp"
#include "tg/random.hpp"

namespace tg::models {
namespace {

constexpr std::int64_t longest_imagined_side = 4096;

/// Some models come only in float16, under another name.
Weights weights_of_part(const Repository& repository, const LoadOptions& options,
                        const std::string& stem) {
  const bool is_half = !repository.find(stem + ".safetensors") &&
                       repository.find(stem + ".fp16.safetensors").has_value();
  return {repository, options, is_half ? stem + ".fp16" : stem};
}

}  // namespace

struct TextToImage::State {
  State(const Repository& repository, const LoadOptions& options)
      : device(options.device ? *options.device : default_device()),
        tokenizer(repository, "tokenizer/"),
        schedule(repository, "scheduler/scheduler_config.json") {
    const Config clip(repository, "text_encoder/config.json");
    const Config unet(repository, "unet/config.json"), vae(repository, "vae/config.json");
    context_length = clip.count("max_position_embeddings", 77);
    channels = unet.count("in_channels", 4);
    const std::size_t levels = vae.get<std::vector<std::string>>("up_block_types").size();
    if (levels < 1 || levels > 8) vae.refuse("up_block_types");
    zoom = std::int64_t{1} << (levels - 1);
    usual_side = unet.count("sample_size", 64) * zoom;
    encode = load_clip(clip, weights_of_part(repository, options, "text_encoder/model"));
    denoise = load_unet(unet, weights_of_part(repository, options, "unet/diffusion_pytorch_model"));
    decode = load_vae(vae, weights_of_part(repository, options, "vae/diffusion_pytorch_model"));
  }

  Tensor ids_of(std::string_view prompt) const {
    TokenIds ids = tokenizer.encode(prompt, {.max_length = context_length});
    if (ids.empty()) fail("the tokenizer is not CLIP's: it puts no tokens around a text");
    ids.resize(context_length,
               tokenizer.special_token_id("pad_token").value_or(std::int64_t{ids.back()}));
    return tensor(ids, device);
  }

  Tensor first_noise(const ImagineOptions& options) const {
    const bool is_given = options.latents.defined();
    if (is_given && options.latents.dim() != 4) fail("the latents must have four dimensions");
    const auto side = [&](std::int64_t pixels, int dim) {
      if (pixels == 0) pixels = is_given ? options.latents.size(dim) * zoom : usual_side;
      if (pixels < 1 || pixels > longest_imagined_side || pixels % zoom != 0)
        fail("a side must be a multiple of {} up to {}, not {}", zoom, longest_imagined_side,
             pixels);
      return pixels / zoom;
    };
    const std::vector<std::int64_t> shape{1, channels, side(options.height, 2),
                                          side(options.width, 3)};
    if (!is_given)
      return randn(shape, Generator(options.seed ? *options.seed : std::random_device()()), device);
    if (options.latents.sizes() != shape)
      fail("the latents must be [1, {}, {}, {}]", channels, shape[2], shape[3]);
    return options.latents.detach().to(kFloat32).to(device);
  }

  Device device;
  Tokenizer tokenizer;
  Config schedule;
  /// `zoom` is the pixels along the side of one latent.
  std::int64_t context_length, channels, zoom, usual_side;
  TextEncoder encode;
  Denoiser denoise;
  LatentDecoder decode;
};

TextToImage TextToImage::from_pretrained(const std::string& name, const LoadOptions& options) {
  const Repository repository(name, options);
  expect<std::string>(Config(repository, "model_index.json"), "StableDiffusionPipeline",
                      {"_class_name"});
  return TextToImage(std::make_shared<const State>(repository, options));
}

const Tokenizer& TextToImage::tokenizer() const { return state_->tokenizer; }
std::int64_t TextToImage::context_length() const { return state_->context_length; }

Tensor TextToImage::operator()(std::string_view prompt, const ImagineOptions& options) const {
  if (!std::isfinite(options.guidance)) fail("the guidance is {}", options.guidance);
  Scheduler scheduler(read_schedule(state_->schedule, options.scheduler), options.steps);
  Tensor latents = (state_->first_noise(options) * scheduler.first_scale()).realize();
  const bool is_guided = options.guidance > 1;
  std::vector<Tensor> ids{state_->ids_of(prompt)};
  if (is_guided) ids.push_back(state_->ids_of(options.negative_prompt));
  const Tensor text = state_->encode(stack(ids)).realize();

  const std::int64_t parts = std::ssize(scheduler.times()) + 1;
  std::int64_t done = 0;
  const auto goes_on = [&] {
    synchronize(state_->device);
    if (options.on_progress) return options.on_progress(done++, parts);
    show_progress("imagining", done++, parts);
    return true;
  };
  if (!goes_on()) return {};
  for (const double time : scheduler.times()) {
    // Each is stored, so that every step of the UNet is the same graph.
    Tensor noise = state_->denoise(latents.expand({std::ssize(ids), -1, -1, -1}), time, text);
    if (is_guided) noise = noise.slice(0, 1).lerp(noise.slice(0, 0, 1), options.guidance);
    latents = scheduler.step(latents, noise.realize()).realize();
    if (!goes_on()) return {};
  }
  const Tensor image = state_->decode(latents)[0].realize();
  if (!image.isfinite().all().item<bool>()) fail("the model's pixels are not finite numbers");
  goes_on();
  return ((image / 2 + 0.5).clamp(0, 1) * 255).round().to(kUInt8);
}

}  // namespace tg::models
