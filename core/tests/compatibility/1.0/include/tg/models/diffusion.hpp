// Images from text.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tg/models/tokenizer.hpp"

namespace tg::models {

struct ImagineOptions {
  /// What guidance leads away from.
  std::string negative_prompt;
  std::int64_t steps = 50;
  /// With 1 or less there is no guidance, and half the work.
  double guidance = 7.5;
  /// Multiples of 8, up to 4,096. 0 is the model's own.
  std::int64_t height = 0, width = 0;
  /// "pndm", "ddim" or "euler". Empty is the model's own.
  std::string scheduler;
  /// Unset draws one.
  std::optional<std::uint64_t> seed;
  /// Normal noise [1, 4, height / 8, width / 8] to start from, in place of the seed's.
  Tensor latents;
  /// Is called before the work and after each part of it, and returns whether to go on. Without
  /// it, a terminal on stderr shows a bar.
  std::function<bool(std::int64_t done, std::int64_t total)> on_progress;
};

/// Stable Diffusion 1.x, in diffusers' layout. It is a handle: its copies share the weights, and
/// threads may use it.
class TG_MODELS_API TextToImage {
 public:
  static TextToImage from_pretrained(const std::string& name, const LoadOptions& options = {});

  const Tokenizer& tokenizer() const;
  /// A prompt is cut off at so many tokens, its special ones included.
  std::int64_t context_length() const;
  /// uint8 [3, height, width], or an undefined tensor if `on_progress` stopped the work.
  Tensor operator()(std::string_view prompt, const ImagineOptions& options = {}) const;

 private:
  struct State;
  explicit TextToImage(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace tg::models
