#include "suite.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "tg/runtime.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

/// Never destroyed: a driver may be gone before the destructors of statics run.
std::optional<Rig>& shared_rig() {
  static auto& rig = *new std::optional<Rig>;
  return rig;
}

/// Up to 16 elements, from a little before `around`.
std::string excerpt(const Column& column, std::size_t around = 0) {
  const std::size_t first = around < 12 ? 0 : around - 4;
  const std::size_t end = std::min(first + 16, column.bits.size());
  std::string text = first == 0 ? "" : fmt::format(" [from {}]", first);
  for (std::size_t i = first; i < end; ++i) text += fmt::format(" {}", column.value(i));
  return end < column.bits.size() ? text + " ..." : text;
}

std::string describe(const Launch& launch) {
  std::string text =
      fmt::format("grid {} {} {}, scalars", launch.grid[0], launch.grid[1], launch.grid[2]);
  for (const std::uint64_t word : launch.scalars) text += fmt::format(" {:#x}", word);
  if (launch.scalars.empty()) text += " none";
  for (std::size_t i = 0; i < launch.bindings.size(); ++i) {
    const Column& column = launch.bindings[i];
    text += fmt::format("\ninput {}, {} of {}:{}", i, column.bits.size(), type_name(column.dtype),
                        excerpt(column));
  }
  return text + "\n" + abridged(ir::to_text(launch.kernel));
}

}  // namespace

void Suite::add(std::string name, std::function<void()> run, std::string after) {
  cases.push_back({std::move(name), std::move(run), std::move(after)});
}

void Suite::skip(std::string name, std::string reason) {
  add(std::move(name), [reason = std::move(reason)] { throw Skip{reason}; });
}

bool Suite::has(DType dtype) const {
  return dtype != DType::Float64 || sdk::has_dtype(target, TG_F64);
}

std::vector<DType> Suite::some_of(std::initializer_list<DType> dtypes) const {
  std::vector<DType> found;
  for (const DType dtype : dtypes) {
    if (has(dtype) && (!quick || found.empty())) found.push_back(dtype);
  }
  return found;
}

int Suite::lanes() const {
  return std::clamp(static_cast<int>(target.vector_bytes / 4), 1, sdk::max_lanes);
}

const Rig& Suite::rig() const {
  std::optional<Rig>& rig = shared_rig();
  return rig ? *rig : rig.emplace(dev);
}

void close_devices() {
  shared_rig().reset();
  shutdown();
}

std::string type_name(DType dtype, int lanes) {
  const std::string name(sdk::dtype_name(abi_of(dtype)));
  return lanes == 1 ? name : fmt::format("{}x{}", name, lanes);
}

Values tabulate(std::size_t count, const std::function<double(std::int64_t)>& function) {
  Values values(count);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = function(i);
  return values;
}

std::string abridged(const std::string& text) {
  constexpr int most_lines = 200;
  std::size_t end = 0;
  for (int line = 0; line < most_lines && end < text.size(); ++line) {
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  }
  if (end == text.size()) return text;
  return fmt::format("{}... and {} more lines\n", text.substr(0, end),
                     std::ranges::count(text.substr(end), '\n'));
}

void expect_bytes(const std::string& actual, const std::string& expected, std::string_view what) {
  if (actual == expected) return;
  const std::size_t at = std::ranges::mismatch(actual, expected).in1 - actual.begin();
  const auto column = [](const std::string& bytes) {
    Column result{DType::UInt8, {}};
    for (const unsigned char byte : bytes) result.bits.push_back(byte);
    return result;
  };
  throw std::runtime_error(fmt::format("{}: byte {} of {} is wrong\nexpected:{}\nactual:  {}", what,
                                       at, expected.size(), excerpt(column(expected), at),
                                       excerpt(column(actual), at)));
}

void expect_results(const Launch& launch, const Expected& expected,
                    const std::function<std::vector<Column>()>& run) {
  const std::string context = describe(launch);
  leave_note(context);
  try {
    const std::vector<Column> results = run();
    for (const auto& [binding, values] : expected) {
      const Column& actual = results.at(binding);
      const Column wanted = Column::of(actual.dtype, values);
      for (std::size_t i = 0; i < actual.bits.size(); ++i) {
        if (actual.value(i) == wanted.value(i)) continue;
        if (std::isnan(actual.value(i)) && std::isnan(wanted.value(i))) continue;
        throw Mismatch(fmt::format(
            "element {} of binding {} is {}, not {}\nexpected:{}\nactual:  {}", i, binding,
            actual.text(i), wanted.text(i), excerpt(wanted, i), excerpt(actual, i)));
      }
    }
  } catch (const std::exception& fault) {
    throw std::runtime_error(fmt::format("{}\n{}", fault.what(), context));
  }
}

void expect_results(const Rig& rig, const Launch& launch, const Expected& expected) {
  expect_results(launch, expected, [&] {
    return rig.run(launch.kernel, launch.bindings, launch.scalars, launch.grid);
  });
}

}  // namespace tg::conformance
