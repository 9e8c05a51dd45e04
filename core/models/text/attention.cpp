#include "text/attention.hpp"

#include "tg/creation.hpp"
#include "tg/nn_ops.hpp"
#include "tg/ops.hpp"

namespace tg::models {

Tensor split_heads(const Tensor& x, std::int64_t heads) {
  return x.unflatten(-1, {heads, -1}).transpose(-2, -3);
}

Tensor join_heads(const Tensor& x) { return x.transpose(-2, -3).flatten(-2); }

Tensor Span::positions(Device device) const { return arange(count, device) + start(); }

KeyValueCache::KeyValueCache(std::int64_t heads, std::int64_t capacity, std::int64_t width,
                             Device device)
    : keys(zeros({heads, capacity, width}, device)), values(zeros_like(keys)) {
  realize({keys, values});
}

Tensor KeyValueCache::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                             const Span& span) const {
  keys.narrow(1, span.start(), span.count).copy_(key);
  values.narrow(1, span.start(), span.count).copy_(value);
  Tensor visible;
  if (span.count.max() > 1)
    visible = arange(span.end, keys.device()) <= span.positions(keys.device()).unsqueeze(1);
  return join_heads(scaled_dot_product_attention(query, keys.narrow(1, 0, span.end),
                                                 values.narrow(1, 0, span.end), visible, 0, false,
                                                 {}, true));
}

}  // namespace tg::models
