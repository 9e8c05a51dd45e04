// The vector unit. It follows IEEE 754, as a 910B does when it is told not to saturate.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core.hpp"
#include "tg/sdk/dtype.hpp"

namespace model {
namespace {

namespace sdk = tg::sdk;

constexpr int repeat_bytes = 256, most_repeats = 255;

void start(int op, int dtype, int count) {
  if (op != cast) require_dtype(op, dtype);
  require(count > 0 && count * sdk::byte_size(dtype) <= repeat_bytes * most_repeats,
          "an instruction has {} lanes", count);
  core().issue(vector_pipe);
  core().counters.vector_lanes += count;
}

std::span<std::byte> lanes_of(const Local& tensor, int count, bool writes) {
  const std::size_t bytes = std::size_t{1} * count * sdk::byte_size(tensor.dtype);
  return {core().touch(tensor, bytes, writes, unified_buffer), bytes};
}

/// A source, which is the same as the result or apart from it.
const std::byte* source_of(const Local& tensor, int count, std::span<std::byte> result) {
  const std::span<std::byte> source = lanes_of(tensor, count, false);
  require((source.data() == result.data() && source.size() == result.size()) ||
              source.data() >= result.data() + result.size() ||
              result.data() >= source.data() + source.size(),
          "an instruction's result overlaps a source in part");
  return source.data();
}

std::uint64_t bits_at(const void* lanes, int dtype, int lane) {
  std::uint64_t bits = 0;
  const int size = sdk::byte_size(dtype);
  std::memcpy(&bits, static_cast<const std::byte*>(lanes) + lane * size, size);
  return bits;
}

void set_bits(std::span<std::byte> lanes, int dtype, int lane, std::uint64_t bits) {
  std::memcpy(&lanes[lane * sdk::byte_size(dtype)], &bits, sdk::byte_size(dtype));
}

/// Float16 lanes are widened into `room`.
const float* as_floats(const void* lanes, int dtype, int count, std::vector<float>& room) {
  if (dtype == f32) return static_cast<const float*>(lanes);
  for (int i = 0; i < count; ++i) room.push_back(sdk::float_from_bits(f16, bits_at(lanes, f16, i)));
  return room.data();
}

/// `step` is 0 where b is a scalar.
template <typename T>
void compute(int op, T* to, const T* a, const T* b, int step, int count) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint32_t, T>;
  const auto each = [&](auto function) {
    for (int i = 0; i < count; ++i) to[i] = static_cast<T>(function(a[i], b[i * step]));
  };
  switch (op) {
    case add:
    case adds: return each([](Wrapping x, Wrapping y) { return x + y; });
    case sub: return each([](Wrapping x, Wrapping y) { return x - y; });
    case mul:
    case muls: return each([](Wrapping x, Wrapping y) { return x * y; });
    case max: return each([](T x, T y) { return x > y || std::isnan(x) ? x : y; });
    case min: return each([](T x, T y) { return x < y || std::isnan(x) ? x : y; });
    case relu: return each([](T x, T) { return std::max<T>(x, 0); });
    case duplicate: return each([](T, T y) { return y; });
    case count_up: return each([i = 0](T, T y) mutable { return y + static_cast<T>(i++); });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    require(op < shift_left || static_cast<std::size_t>(*b) < 8 * sizeof(T), "a shift is too long");
    if (op == bit_and) each(std::bit_and());
    if (op == bit_or) each(std::bit_or());
    if (op == bit_not) each([](T x, T) { return ~x; });
    if (op == shift_left) each([](Wrapping x, T y) { return x << y; });
    if (op == shift_right) each([](T x, T y) { return x >> y; });
  } else {
    if (op == div) each(std::divides());
    if (op == abs) each([](T x, T) { return std::abs(x); });
    if (op == sqrt) each([](T x, T) { return std::sqrt(x); });
  }
}

double rounded(double value, int rounding) {
  switch (rounding) {
    case down: return std::floor(value);
    case up: return std::ceil(value);
    case away: return std::round(value);
    case towards_zero: return std::trunc(value);
    default: return std::nearbyint(value);
  }
}

std::uint64_t saturated(double value, int dtype) {
  const int bits = sdk::bit_size(dtype) - (sdk::is_signed(dtype) ? 1 : 0);
  if (value >= std::ldexp(1.0, bits)) return (std::uint64_t{1} << bits) - 1;
  const double lowest = sdk::is_signed(dtype) ? -std::ldexp(1.0, bits) : 0;
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::max(value, lowest));
}

}  // namespace

void elementwise(int op, const Local& to, const Local& a, const Local& b, const void* scalar,
                 int count) {
  start(op, to.dtype, count);
  const std::span<std::byte> result = lanes_of(to, count, true);
  const void* left = source_of(a, count, result);
  const void* right = scalar != nullptr ? scalar : source_of(b, count, result);
  const int step = scalar != nullptr ? 0 : 1;
  const auto run = [&]<typename T>(T) {
    compute(op, reinterpret_cast<T*>(result.data()), static_cast<const T*>(left),
            static_cast<const T*>(right), step, count);
  };
  if (to.dtype == f32) return run(0.0F);
  if (to.dtype == i32) return run(0);
  if (to.dtype == u32) return run(0U);
  if (to.dtype == i16) return run(std::int16_t{});
  if (to.dtype == u16 || op == duplicate) return run(std::uint16_t{});
  std::vector<float> x, y, wide(count);
  compute(op, wide.data(), as_floats(left, f16, count, x),
          as_floats(right, f16, step == 0 ? 1 : count, y), step, count);
  for (int i = 0; i < count; ++i) set_bits(result, f16, i, sdk::float_to_bits(f16, wide[i]));
}

void convert(const Local& to, const Local& from, int rounding, int count) {
  require((core().soc.conversions[from.dtype] >> to.dtype & 1) != 0, "{} cannot convert {} to {}",
          core().soc.core, sdk::dtype_name(from.dtype), sdk::dtype_name(to.dtype));
  const bool makes_whole =
      sdk::is_float(from.dtype) && (sdk::is_integer(to.dtype) || from.dtype == to.dtype);
  const bool needs_mode = (makes_whole && sdk::byte_size(to.dtype) > 1) || to.dtype == bf16 ||
                          (from.dtype == i64 && to.dtype == f32);
  require(!needs_mode || rounding != no_rounding, "this conversion needs a rounding mode");
  require_modelled(makes_whole || rounding <= to_nearest);
  start(cast, to.dtype, count);
  const std::span<std::byte> result = lanes_of(to, count, true);
  const std::byte* source = source_of(from, count, result);
  for (int i = 0; i < count; ++i) {
    const std::uint64_t bits = bits_at(source, from.dtype, i);
    double value = 0;
    if (sdk::is_float(from.dtype)) {
      value = sdk::float_from_bits(from.dtype, bits);
    } else {
      // It is rounded only once.
      const std::int64_t whole = sdk::integer_from_bits(from.dtype, bits);
      value = to.dtype == f32 ? static_cast<float>(whole) : static_cast<double>(whole);
    }
    if (makes_whole) value = rounded(value, rounding);
    set_bits(
        result, to.dtype, i,
        sdk::is_float(to.dtype) ? sdk::float_to_bits(to.dtype, value) : saturated(value, to.dtype));
  }
}

void make_mask(const Local& mask, const Local& a, const Local& b, int relation, int count) {
  start(compare, a.dtype, count);
  require(count * sdk::byte_size(a.dtype) % repeat_bytes == 0,
          "Compare is not given a multiple of 256 bytes");
  const std::span<std::byte> result = lanes_of(mask, count / 8, true);
  std::vector<float> left, right;
  const float* x = as_floats(source_of(a, count, result), a.dtype, count, left);
  const float* y = as_floats(source_of(b, count, result), a.dtype, count, right);
  std::ranges::fill(result, std::byte{});
  for (int i = 0; i < count; ++i) {
    const std::array holds{x[i]<y[i], x[i]> y[i], x[i] == y[i], x[i] <= y[i], x[i] >= y[i],
                           x[i] != y[i]};
    result[i / 8] |= static_cast<std::byte>(holds[relation]) << i % 8;
  }
}

void choose(const Local& to, const Local& mask, const Local& a, const Local& b, bool mask_moves_on,
            int count) {
  start(select, to.dtype, count);
  require(!mask_moves_on || core().soc.has_moving_masks, "{} lacks this mode of Select",
          core().soc.core);
  const int size = sdk::byte_size(to.dtype);
  const int period = mask_moves_on ? count : repeat_bytes / size;
  const std::span<std::byte> result = lanes_of(to, count, true);
  const std::byte* bits = source_of(mask, (period + 7) / 8, result);
  const std::array sources{source_of(b, count, result), source_of(a, count, result)};
  for (int i = 0, bit = 0; i < count; ++i, bit = bit + 1 == period ? 0 : bit + 1) {
    const std::byte* chosen = sources[std::to_integer<int>(bits[bit / 8] >> bit % 8) & 1];
    // In halves, which the compiler turns into plain moves.
    for (int half = 0; half < size; half += 2)
      std::memmove(&result[i * size + half], chosen + i * size + half, 2);
  }
}

void gather_elements(const Local& to, const Local& from, const Local& offsets, unsigned base,
                     int count) {
  start(gather, to.dtype, count);
  const unsigned size = sdk::byte_size(to.dtype);
  const std::span<std::byte> result = lanes_of(to, count, true);
  const std::span places(reinterpret_cast<const unsigned*>(source_of(offsets, count, result)),
                         count);
  const std::byte* source = core().touch(from, std::size_t{base} + std::ranges::max(places) + size,
                                         false, unified_buffer);
  for (int i = 0; i < count; ++i) {
    require((base + places[i]) % size == 0, "an offset of Gather is not aligned to an element");
    std::memcpy(&result[i * size], source + base + places[i], size);
  }
}

void fold(int op, const Local& to, const Local& from, int count, bool is_plain) {
  require_modelled(is_plain && to.dtype == f32);
  start(op, to.dtype, count);
  std::array<float, repeat_bytes / sizeof(float)> terms{};
  require(count <= std::ssize(terms), "a reduction is longer than one repeat");
  std::memcpy(terms.data(), lanes_of(from, count, false).data(), count * sizeof(float));
  const int joint = op == fold_sum ? add : op == fold_max ? max : min;
  for (int gap = 1; gap < count; gap *= 2) {
    for (int i = 0; i + gap < count; i += 2 * gap)
      compute(joint, &terms[i], &terms[i], &terms[i + gap], 1, 1);
  }
  std::memcpy(core().touch(to, sizeof(float), true, unified_buffer, sizeof(float)), terms.data(),
              sizeof(float));
}

}  // namespace model
