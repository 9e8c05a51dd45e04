#include "workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <random>

#include "tg/creation.hpp"

namespace bench {

std::int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

std::string json_of(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes)
    text += fmt::format("{}[{}]", text.empty() ? "" : ", ", fmt::join(shape, ", "));
  return "[" + text + "]";
}

std::vector<float> normal_values(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count_of(shape));
  for (float& value : values) value = normal(random);
  return values;
}

tg::Tensor to_device(const std::vector<float>& values, const Shape& shape) {
  return tg::from_bytes(std::as_bytes(std::span(values)), shape).realize();
}

}  // namespace bench
