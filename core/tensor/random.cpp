// Element i of a draw is output i of SplitMix64, started from the draw's key. The keys are in turn
// the outputs of SplitMix64, started from a hash of the seed.

#include "tg/random.hpp"

#include <cmath>
#include <mutex>
#include <numbers>

#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

using build::cast;
using graph::Shape;

constexpr std::uint64_t increment = 0x9E3779B97F4A7C15;

/// SplitMix64's output function, on the host or in the graph. `word` makes a constant.
template <typename Word, typename MakeWord>
Word mix(Word z, const MakeWord& word) {
  z = (z ^ (z >> 30)) * word(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * word(0x94D049BB133111EB);
  return z ^ (z >> 31);
}

std::uint64_t mix(std::uint64_t z) {
  return mix(z, [](std::uint64_t word) { return word; });
}

Value word_like(const Value& like, std::uint64_t word) {
  return build::constant_bits(word, kUInt64, like.shape(), like.device());
}

Value mix(const Value& z) {
  return mix(z, [&](std::uint64_t word) { return word_like(z, word); });
}

SymInt take_key(const Generator& generator) {
  CaptureObserver* const observer = capture_observer;
  const CaptureScope uncaptured(nullptr);
  const auto key = static_cast<std::int64_t>(generator.next_key());
  return observer ? observer->on_draw(generator, key) : key;
}

/// 64 random bits for each element.
Value draw(const Shape& shape, Device device, const Generator& generator) {
  const SymInt key = take_key(generator);
  std::int64_t capacity = 1;
  for (const SymInt& size : shape) capacity *= size.max();
  const Value counter = cast(build::regroup(build::iota(capacity, kInt64, device), shape), kUInt64);
  const Value state = (counter + 1) * word_like(counter, increment);
  return mix(state + build::parameter_like(counter, key));
}

/// The top `count` bits, as a fraction in [0, 1).
Value fraction(const Value& bits, int count, DType dtype) {
  const Value whole = cast(bits >> (64 - count), count < 32 ? kInt32 : kInt64);
  return cast(cast(whole, build::widened(dtype)) * std::ldexp(1.0, -count), dtype);
}

/// As many bits as the dtype holds exactly, so that none rounds up to 1.
Value uniform(const Value& bits, DType dtype) {
  if (dtype == kBFloat16) return fraction(bits, 8, dtype);
  if (dtype == kFloat16) return fraction(bits, 11, dtype);
  return fraction(bits, dtype == kFloat32 ? 24 : 53, dtype);
}

/// By the Box-Muller transform.
Value normal(const Value& bits, DType dtype) {
  const DType real = build::widened(dtype);
  const Value radius = build::sqrt(-2 * build::log(1 - uniform(bits, real)));
  const Value other_bits = real == kFloat64 ? mix(bits) : bits * 0x1p32;
  const Value angle = uniform(other_bits, real) * (2 * std::numbers::pi);
  return cast(radius * build::unary(graph::Alu::Cos, angle), dtype);
}

void check_probability(double p) {
  if (std::isnan(p) || p < 0 || p > 1) fail("dropout: the probability {} is not in [0, 1]", p);
}

}  // namespace

struct Generator::State {
  std::mutex mutex;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

Generator::Generator(std::uint64_t seed) : state_(std::make_shared<State>()) {
  set_current_seed(seed);
}

void Generator::set_current_seed(std::uint64_t seed) const {
  if (capture_observer) capture_observer->on_unrepeatable("seeding a generator");
  const std::lock_guard lock(state_->mutex);
  state_->seed = seed;
  state_->offset = 0;
}

std::uint64_t Generator::current_seed() const {
  const std::lock_guard lock(state_->mutex);
  return state_->seed;
}

std::uint64_t Generator::get_offset() const {
  const std::lock_guard lock(state_->mutex);
  return state_->offset;
}

void Generator::set_offset(std::uint64_t offset) const {
  if (capture_observer) capture_observer->on_unrepeatable("setting a generator's offset");
  const std::lock_guard lock(state_->mutex);
  state_->offset = offset;
}

std::uint64_t Generator::next_key() const {
  if (capture_observer) capture_observer->on_unrepeatable("next_key");
  const std::lock_guard lock(state_->mutex);
  return mix(mix(state_->seed) + ++state_->offset * increment);
}

const Generator& default_generator() {
  static const Generator generator = [] {
    const CaptureScope uncaptured(nullptr);
    return Generator();
  }();
  return generator;
}

void manual_seed(std::uint64_t seed) { default_generator().set_current_seed(seed); }

Tensor rand(const SymIntArrayRef& size, const Generator& generator, const TensorOptions& options) {
  check_floating("rand", options.dtype());
  const Value bits = draw(checked_shape("rand", size), options.device(), generator);
  return as_leaf(wrap(uniform(bits, options.dtype())), options);
}

Tensor randn(const SymIntArrayRef& size, const Generator& generator, const TensorOptions& options) {
  check_floating("randn", options.dtype());
  const Value bits = draw(checked_shape("randn", size), options.device(), generator);
  return as_leaf(wrap(normal(bits, options.dtype())), options);
}

Tensor randint(std::int64_t low, std::int64_t high, const SymIntArrayRef& size,
               const Generator& generator, const TensorOptions& options) {
  if (low >= high) fail("randint: there is no integer from {} up to, but not with, {}", low, high);
  const DType dtype = options.dtype_opt().value_or(kInt64);
  check_fits("randint", static_cast<double>(low), dtype);
  check_fits("randint", high - 1, dtype);
  const Value bits = draw(checked_shape("randint", size), options.device(), generator);
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Value above_low = cast(bits % build::parameter_like(bits, count), kInt64);
  return as_leaf(wrap(cast(above_low + build::parameter_like(above_low, low), dtype)), options);
}

const Tensor& Tensor::uniform_(double from, double to) const {
  return uniform_(from, to, default_generator());
}

const Tensor& Tensor::uniform_(double from, double to, const Generator& generator) const {
  check_floating("uniform_", dtype());
  if (!std::isfinite(to - from) || from > to) fail("uniform_: [{}, {}) is not a range", from, to);
  return copy_(rand(sym_sizes(), generator, options()).mul(to - from).add(from));
}

const Tensor& Tensor::normal_(double mean, double std) const {
  return normal_(mean, std, default_generator());
}

const Tensor& Tensor::normal_(double mean, double std, const Generator& generator) const {
  check_floating("normal_", dtype());
  if (std::isnan(std) || std < 0) fail("normal_: std is {}, but must not be negative", std);
  return copy_(randn(sym_sizes(), generator, options()).mul(std).add(mean));
}

Value build::dropout(const Value& x, double p) {
  check_probability(p);
  if (p == 0) return x;
  const Value chance = uniform(draw(x.shape(), x.device(), default_generator()), kFloat32);
  const Value is_kept = parameter_like(chance, p) <= chance;
  return x * select(is_kept, parameter_like(x, p < 1 ? 1 / (1 - p) : 0), 0);
}

Tensor dropout(const Tensor& input, double p, bool train) {
  check_probability(p);
  if (!train || p == 0) return input;
  check_floating("dropout", input.dtype());
  return wrap_like(build::dropout(load(input), p), {&input});
}

}  // namespace tg
