#include "runtime/checks/difference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/digest.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::runtime {
namespace {

/// Each nudges the inputs one way and then the other, so that a comparison on the brink tips.
constexpr int nudge_rounds = 6;

/// A view of an operand's elements.
struct Elements {
  int dtype;
  const std::vector<std::byte>& bytes;

  std::uint64_t bits(std::size_t at) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at * sdk::byte_size(dtype)], sdk::byte_size(dtype));
    return bits;
  }
  double value(std::size_t at) const {
    if (sdk::is_float(dtype)) return sdk::float_from_bits(dtype, bits(at));
    return sdk::is_signed(dtype) ? static_cast<double>(sdk::integer_from_bits(dtype, bits(at)))
                                 : static_cast<double>(bits(at));
  }
  std::string text(std::size_t at) const {
    if (dtype == TG_F64) return fmt::format("{}", value(at));
    if (sdk::is_float(dtype)) return fmt::format("{}", static_cast<float>(value(at)));
    return sdk::is_signed(dtype) ? std::to_string(sdk::integer_from_bits(dtype, bits(at)))
                                 : std::to_string(bits(at));
  }
};

/// The values that the reference has given for an element on which the devices disagree.
struct Suspect {
  std::size_t operand = 0;
  std::size_t element = 0;
  double actual = 0;
  double tolerance = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  /// Whether the element passes, now that the reference has given this too.
  bool is_cleared_by(double value) {
    if (std::isnan(value)) return std::isnan(actual);
    low = std::min(low, value);
    high = std::max(high, value);
    return actual >= low - tolerance && actual <= high + tolerance;
  }
};

class Judge {
 public:
  explicit Judge(const lower::Twin& twin) : twin_(twin) {
    for (const lower::Step& step : twin.steps) {
      for (const tg_inst& inst : step.kernel.insts) {
        all_double_ = all_double_ && (inst.dtype == TG_F64 || !sdk::is_float(inst.dtype));
      }
    }
  }

  int dtype_of(std::size_t operand) const {
    return static_cast<int>(twin_.operands[operand].dtype);
  }

  void find_suspects(std::size_t operand, const Elements& actual, const Elements& expected) {
    const int dtype = actual.dtype;
    const std::size_t count = twin_.operands[operand].bytes / sdk::byte_size(dtype);
    const double floor = sdk::is_float(dtype) ? absolute_tolerance(expected, count) : 0;
    for (std::size_t at = 0; at < count; ++at) {
      if (actual.bits(at) == expected.bits(at)) continue;
      Suspect suspect{operand, at, actual.value(at)};
      const double value = expected.value(at);
      if (sdk::is_float(dtype)) {
        suspect.tolerance = floor + (std::isfinite(value) ? slack(dtype) * std::abs(value) : 0);
      }
      // Two large integers may be one double.
      if (!suspect.is_cleared_by(value) || !sdk::is_float(dtype)) suspects.push_back(suspect);
    }
  }

  /// Equal values move alike, so that ties stay ties.
  Contents nudged(Contents inputs, std::uint64_t round, double direction) const {
    for (std::size_t operand = 0; operand < inputs.size(); ++operand) {
      const Elements elements{dtype_of(operand), inputs[operand]};
      if (!twin_.operands[operand].read || !sdk::is_float(elements.dtype)) continue;
      const std::size_t size = sdk::byte_size(elements.dtype);
      for (std::size_t at = 0; at < inputs[operand].size() / size; ++at) {
        const std::array key{elements.bits(at), round};
        const auto hash = static_cast<std::int64_t>(digest(bytes_of(&key)).low);
        const double change =
            direction * slack(elements.dtype) * static_cast<double>(hash) * 0x1p-63;
        const std::uint64_t bits =
            sdk::float_to_bits(elements.dtype, elements.value(at) * (1 + change));
        std::memcpy(&inputs[operand][at * size], &bits, size);
      }
    }
    return inputs;
  }

  void clear_suspects(const Contents& answers, const Contents& expected) {
    std::vector<Suspect> left;
    for (Suspect suspect : suspects) {
      const int dtype = dtype_of(suspect.operand);
      const Elements answer{dtype, answers[suspect.operand]};
      const Elements plain{dtype, expected[suspect.operand]};
      const std::size_t at = suspect.element;
      const bool moved = answer.bits(at) != plain.bits(at);
      // At a minimum, such as a loss that has converged, every nudge moves the value one way.
      const double mirrored = 2 * plain.value(at) - answer.value(at);
      const bool cleared =
          moved &&
          (suspect.is_cleared_by(answer.value(at)) ||
           (sdk::is_float(dtype) && std::isfinite(mirrored) && suspect.is_cleared_by(mirrored)));
      if (!cleared) left.push_back(suspect);
    }
    suspects = std::move(left);
  }

  std::vector<Suspect> suspects;

 private:
  /// The relative change that counts as rounding: that of a long sum, or two steps of a half type.
  double slack(int dtype) const {
    if (sdk::is_half(dtype)) return dtype == TG_F16 ? 0x1p-9 : 0x1p-6;
    return dtype == TG_F64 && all_double_ ? 0x1p-43 : 0x1p-14;
  }

  /// A share of the typical value, or what a device that flushes denormals loses.
  double absolute_tolerance(const Elements& expected, std::size_t count) const {
    const double least = expected.dtype == TG_F64   ? 0x1p-1022
                         : expected.dtype == TG_F16 ? 0x1p-14
                                                    : 0x1p-126;
    std::vector<double> sizes;
    for (std::size_t at = 0; at < count; ++at) {
      const double size = std::abs(expected.value(at));
      if (std::isfinite(size)) sizes.push_back(size);
    }
    if (sizes.empty()) return least;
    const auto median = sizes.begin() + (std::ssize(sizes) - 1) / 2;
    std::ranges::nth_element(sizes, median);
    return least + *median * slack(expected.dtype == TG_F64 ? TG_F64 : TG_F32) / 8;
  }

  const lower::Twin& twin_;
  bool all_double_ = true;
};

std::string place_of(const lower::Operand& operand, std::int64_t element) {
  std::string index;
  std::string shape;
  for (std::size_t dim = 0; dim < operand.shape.size(); ++dim) {
    const char* comma = dim == 0 ? "" : ", ";
    const std::int64_t size = operand.shape[dim];
    index += fmt::format("{}{}", comma, size > 1 ? element / operand.strides[dim] % size : 0);
    shape += fmt::format("{}{}", comma, size);
  }
  return fmt::format("[{}] of its {} output of shape [{}]", index, to_string(operand.dtype), shape);
}

}  // namespace

std::optional<Difference> find_difference(
    const lower::Twin& twin, const Contents& inputs, const Contents& actual,
    const std::function<Contents(const Contents&)>& reference) {
  Judge judge(twin);
  const Contents expected = reference(inputs);
  for (std::size_t operand = 0; operand < twin.operands.size(); ++operand) {
    if (!twin.operands[operand].compared) continue;
    const int dtype = judge.dtype_of(operand);
    judge.find_suspects(operand, {dtype, actual[operand]}, {dtype, expected[operand]});
  }
  for (int trial = 0; trial < 2 * nudge_rounds && !judge.suspects.empty(); ++trial) {
    judge.clear_suspects(reference(judge.nudged(inputs, trial / 2, trial % 2 == 0 ? 1 : -1)),
                         expected);
  }
  if (judge.suspects.empty()) return std::nullopt;

  const Suspect& first = judge.suspects.front();
  const int dtype = judge.dtype_of(first.operand);
  return Difference{
      place_of(twin.operands[first.operand], static_cast<std::int64_t>(first.element)),
      Elements{dtype, actual[first.operand]}.text(first.element),
      Elements{dtype, expected[first.operand]}.text(first.element),
      static_cast<std::size_t>(
          std::ranges::count(judge.suspects, first.operand, &Suspect::operand))};
}

}  // namespace tg::runtime
