#include "text/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "hub/fail.hpp"

namespace tg::models {

Sampler::Sampler(const GenerateOptions& options)
    : options_(options), random_(options.seed ? *options.seed : std::random_device()()) {
  if (!std::isfinite(options.temperature) || options.temperature < 0)
    fail("generate: the temperature is {}, not 0 or above", options.temperature);
  if (std::isnan(options.top_p) || options.top_p <= 0 || options.top_p > 1)
    fail("generate: top_p is {}, not above 0 and at most 1", options.top_p);
  if (options.top_k < 0 || options.max_new_tokens < 0)
    fail("generate: top_k or max_new_tokens is below 0");
}

std::int64_t Sampler::pick(const std::vector<float>& logits) {
  // One pass, in which a NaN wins and stays.
  auto best = logits.begin();
  float top = *best;
  for (auto logit = best; logit != logits.end(); ++logit) {
    if (*logit <= top || std::isnan(top)) [[likely]]
      continue;
    top = *(best = logit);
  }
  if (!std::isfinite(top))
    fail("generate: the model's logits are not numbers; its weights may overflow their dtype");
  if (options_.temperature == 0) return best - logits.begin();

  // A heap gives the likeliest first, and few are ever needed. Ids are negated, for the lower to
  // win a tie.
  std::vector<std::pair<double, std::int64_t>> heap;
  double total = 0;
  for (const float logit : logits)
    total += heap.emplace_back(std::exp((logit - *best) / options_.temperature), -std::ssize(heap))
                 .first;
  std::ranges::make_heap(heap);
  auto taken = heap.end();
  const auto take_until = [&](std::int64_t count, double weight) {
    double sum = 0;
    auto next = heap.end();
    do {
      if (next == taken) std::pop_heap(heap.begin(), taken--);
      sum += (--next)->first;
    } while (next != heap.begin() && heap.end() - next != count && sum < weight);
    return std::pair(sum, -next->second);
  };
  if (options_.top_k > 0) total = take_until(options_.top_k, total).first;
  if (options_.top_p < 1) total = take_until(options_.top_k, options_.top_p * total).first;
  return take_until(options_.top_k, static_cast<double>(random_() >> 11) * 0x1p-53 * total).second;
}

}  // namespace tg::models
