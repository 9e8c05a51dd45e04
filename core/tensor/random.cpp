// Element i of a draw is output i of SplitMix64, started from the draw's key. The keys are in turn
// the outputs of SplitMix64, started from a hash of the seed.

#include "tg/random.hpp"

#include <bit>
#include <cmath>
#include <mutex>
#include <numbers>

#include "runtime/fork.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/draws.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tg/creation.hpp"
#include "tg/nn_ops.hpp"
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

Value mix(const Value& z) {
  return mix(z, [&](std::uint64_t word) { return build::bits_like(z, word); });
}

thread_local const Generator* guarded_generator = nullptr;
thread_local RepeatedDraws* repeated_draws = nullptr;

SymInt fresh_key(const Generator& generator) {
  CaptureObserver* const observer = capture_observer;
  const CaptureScope uncaptured(nullptr);
  const auto key = static_cast<std::int64_t>(generator.next_key());
  return observer ? observer->on_draw(generator, key) : key;
}

/// 64 random bits for each element.
Value draw(const Shape& shape, Device device, const Generator& generator) {
  const SymInt key = repeated_draws ? repeated_draws->next_key(generator) : fresh_key(generator);
  std::int64_t capacity = 1;
  for (const SymInt& size : shape) capacity *= size.max();
  const Value counter = cast(build::regroup(build::iota(capacity, kInt64, device), shape), kUInt64);
  const Value state = (counter + 1) * build::bits_like(counter, increment);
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

void check_probability(const char* op, double p) {
  if (std::isnan(p) || p < 0 || p > 1) fail("{}: the probability {} is not in [0, 1]", op, p);
}

/// `distribution` of random bits. A complex number draws each part, and scales it by `part_scale`.
Tensor draw_floats(const char* op, const SymIntArrayRef& size, const Generator& generator,
                   const TensorOptions& options, Value (*distribution)(const Value&, DType),
                   double part_scale) {
  const DType dtype = options.dtype();
  check_differentiable(op, dtype);
  Shape shape = checked_shape(op, size);
  if (is_complex(dtype)) shape.emplace_back(2);
  const Value x = distribution(draw(shape, options.device(), generator), build::part_dtype(dtype));
  return as_leaf(wrap(is_complex(dtype) ? build::as_complex(x * part_scale) : x), options);
}

TensorOptions options_like(const Tensor& self, const TensorOptions& options) {
  return options.dtype(options.dtype_opt().value_or(self.dtype()))
      .device(options.device_opt().value_or(self.device()));
}

/// Each row needs `positives` weights above zero. A jit function cannot look, so there the fault is
/// an index out of range.
Value checked_weights(const Tensor& weights, std::int64_t positives) {
  const Tensor is_valid =
      (weights.isfinite() & (weights >= 0)).all() & ((weights > 0).sum(-1) >= positives).all();
  Value x = build::widen(load(weights).detached());
  if (capture_observer) {
    const Value place = build::expand(cast(load(is_valid), kInt32) - 1, {1});
    return x *
           build::expand(build::gather(build::constant(1, x.dtype(), {1}, x.device()), 0, place),
                         x.shape());
  }
  realize({weights, is_valid});
  if (!is_valid.item<bool>()) {
    fail(
        "multinomial: the weights must be finite and not negative, with at least {} above zero in "
        "each row",
        positives);
  }
  return x;
}

/// By a search among running sums. These are of integers, so a weight of zero is never drawn.
Value draw_with_replacement(const Value& weights, std::int64_t count, const Generator& generator) {
  const int last = weights.rank() - 1;
  const std::int64_t classes = weights.shape()[last].value();
  const Value peak =
      build::spread(build::reduce(graph::Fold::Max, weights, {last}), weights.shape(), {last});
  const int precision = 52 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(classes)));
  const Value ends = build::scan(graph::Fold::Sum,
                                 cast(weights / peak * std::ldexp(1.0, precision), kInt64), last);
  Shape shape = weights.shape();
  shape[last] = count;
  const Value total = build::expand(build::narrow(ends, last, classes - 1, 1), shape);
  const Value points =
      cast(draw(shape, weights.device(), generator) % cast(total, kUInt64), kInt64);
  return build::count_below(ends, points, true);
}

/// Each class arrives after an exponential time, whose rate is its weight.
Value draw_without_replacement(const Value& weights, std::int64_t count,
                               const Generator& generator) {
  const int last = weights.rank() - 1;
  const Value chance = uniform(draw(weights.shape(), weights.device(), generator), weights.dtype());
  const Value arrival = build::select(weights == 0, HUGE_VAL,
                                      build::log(-build::log(1 - chance)) - build::log(weights));
  if (count > 1) return build::sorted_order(arrival, last, false, count);
  Shape shape = weights.shape();
  shape[last] = 1;
  return build::spread(build::reduce(graph::Fold::ArgMin, arrival, {last}), shape, {last});
}

}  // namespace

RepeatedDraws::RepeatedDraws(std::vector<SymInt>& keys)
    : keys_(keys), outer_(std::exchange(repeated_draws, this)) {}

RepeatedDraws::~RepeatedDraws() { repeated_draws = outer_; }

SymInt RepeatedDraws::next_key(const Generator& generator) {
  if (used_ == keys_.size())
    keys_.push_back(outer_ ? outer_->next_key(generator) : fresh_key(generator));
  return keys_[used_++];
}

struct Generator::State {
  runtime::ForkAwareMutex mutex;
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

Tensor Generator::get_state() const {
  const std::lock_guard lock(state_->mutex);
  return tensor({state_->seed, state_->offset});
}

void Generator::set_state(const Tensor& state) const {
  if (state.dtype() != kUInt64 || state.numel() != 2) {
    fail("set_state: expected two uint64, but got {} of {}", shape_text(state),
         to_string(state.dtype()));
  }
  const std::vector<std::uint64_t> words = state.to_vector<std::uint64_t>();
  const std::lock_guard lock(state_->mutex);
  state_->seed = words[0];
  state_->offset = words[1];
}

GeneratorGuard::GeneratorGuard(Generator generator)
    : generator_(std::move(generator)), previous_(std::exchange(guarded_generator, &generator_)) {}

GeneratorGuard::~GeneratorGuard() { guarded_generator = previous_; }

const Generator& default_generator() {
  if (guarded_generator) return *guarded_generator;
  // Never destroyed, so that the destructor of a global may draw.
  static const Generator& generator = *[] {
    const CaptureScope uncaptured(nullptr);
    return new Generator;
  }();
  return generator;
}

void manual_seed(std::uint64_t seed) { default_generator().set_current_seed(seed); }

Tensor rand(const SymIntArrayRef& size, const Generator& generator, const TensorOptions& options) {
  return draw_floats("rand", size, generator, options, uniform, 1);
}

Tensor randn(const SymIntArrayRef& size, const Generator& generator, const TensorOptions& options) {
  return draw_floats("randn", size, generator, options, normal, 1 / std::numbers::sqrt2);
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

Tensor randperm(std::int64_t n, const Generator& generator, const TensorOptions& options) {
  const DType dtype = options.dtype_opt().value_or(kInt64);
  const Shape shape = checked_shape("randperm", n);
  check_fits("randperm", std::max<std::int64_t>(n - 1, 0), dtype);
  const Value order = build::sorted_order(draw(shape, options.device(), generator), 0, false, n);
  return as_leaf(wrap(cast(order, dtype)), options);
}

Tensor rand_like(const Tensor& self, const TensorOptions& options) {
  return rand(self.sym_sizes(), options_like(self, options));
}

Tensor randn_like(const Tensor& self, const TensorOptions& options) {
  return randn(self.sym_sizes(), options_like(self, options));
}

Tensor randint_like(const Tensor& self, std::int64_t low, std::int64_t high,
                    const TensorOptions& options) {
  return randint(low, high, self.sym_sizes(), options_like(self, options));
}

Tensor Tensor::bernoulli() const { return bernoulli(default_generator()); }

Tensor Tensor::bernoulli(const Generator& generator) const {
  check_floating("bernoulli", dtype());
  return (rand(sym_sizes(), generator, options().dtype(build::widened(dtype()))) < *this)
      .to(dtype());
}

const Tensor& Tensor::bernoulli_(double p) const {
  check_probability("bernoulli_", p);
  return copy_(rand(sym_sizes(), device()) < p);
}

Tensor Tensor::multinomial(std::int64_t num_samples, bool replacement) const {
  return multinomial(num_samples, replacement, default_generator());
}

Tensor Tensor::multinomial(std::int64_t num_samples, bool replacement,
                           const Generator& generator) const {
  check_floating("multinomial", dtype());
  if (dim() < 1 || dim() > 2 || num_samples < 1 || size(-1) < (replacement ? 1 : num_samples)) {
    fail("multinomial: cannot draw {} from weights of shape {}", num_samples, shape_text(*this));
  }
  const Value weights = checked_weights(*this, replacement ? 1 : num_samples);
  return wrap(replacement && num_samples > 1
                  ? draw_with_replacement(weights, num_samples, generator)
                  : draw_without_replacement(weights, num_samples, generator));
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
  check_probability("dropout", p);
  if (p == 0) return x;
  const Value chance = uniform(draw(x.shape(), x.device(), default_generator()), kFloat32);
  const Value is_kept = parameter_like(chance, p) <= chance;
  return x * select(is_kept, parameter_like(x, p < 1 ? 1 / (1 - p) : 0), 0);
}

Tensor dropout(const Tensor& input, double p, bool train) {
  check_probability("dropout", p);
  if (!train || p == 0) return input;
  check_floating("dropout", input.dtype());
  return wrap_like(build::dropout(load(input), p), {&input});
}

}  // namespace tg
