// What a case is, and what it may use.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rig.hpp"

namespace tg::conformance {

/// In the order in which they run. Each relies on those before it.
inline constexpr std::array<std::string_view, 11> tiers{
    "abi",        "memory",  "ordering", "kernels", "opcodes", "abilities",
    "structured", "tensors", "random",   "replay",  "training"};

/// A case fails by throwing any std::exception, and is skipped by throwing this.
struct Skip {
  std::string reason;
};

/// A wrong value, after which the device can still be trusted.
class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(otherwise, std::forward<Args>(args)...));
}

struct Case {
  /// The tier, a slash, and more.
  std::string name;
  std::function<void()> run;
  /// An earlier case whose results this one uses, if that has run.
  std::string after;

  std::string_view tier() const { return std::string_view(name).substr(0, name.find('/')); }
};

/// The device under test, and the cases that follow from its Target.
struct Suite {
  std::string dev;
  tg_target target{};
  bool can_claim = false;
  bool quick = false;
  /// Of random programs.
  unsigned first_seed = 0;
  unsigned seeds = 0;
  unsigned batch = 0;
  std::vector<Case> cases;

  void add(std::string name, std::function<void()> run, std::string after = "");
  void skip(std::string name, std::string reason);

  /// Whether kernels may use the dtype, be it only through the core's emulation of half types.
  bool has(DType dtype) const;
  /// Those that it has, or in a quick run the first of them.
  std::vector<DType> some_of(std::initializer_list<DType> dtypes) const;
  DType index_type() const { return target.index_bits == 64 ? DType::Int64 : DType::Int32; }
  /// Of 32-bit values in a register, or 1.
  int lanes() const;

  /// The device, which the first call in a process opens.
  const Rig& rig() const;
};

void add_abi_cases(Suite& suite);
void add_memory_cases(Suite& suite);
void add_ordering_cases(Suite& suite);
void add_kernel_cases(Suite& suite);
void add_opcode_cases(Suite& suite);
void add_function_cases(Suite& suite);
void add_ability_cases(Suite& suite);
void add_group_cases(Suite& suite);
void add_structured_cases(Suite& suite);
void add_tensor_cases(Suite& suite);
void add_random_cases(Suite& suite);
void add_replay_cases(Suite& suite);
void add_training_cases(Suite& suite);

/// Closes what the cases of this process have opened.
void close_devices();

/// Says what the case is about to do. It is shown if the case never comes back.
void leave_note(std::string_view text);

/// The smaller of the two, where a limit of 0 means none.
constexpr std::uint64_t within(std::uint64_t limit, std::uint64_t wanted) {
  return limit == 0 || wanted < limit ? wanted : limit;
}

/// Such as "f32" or "f32x8".
std::string type_name(DType dtype, int lanes = 1);
/// 0, 1, 2, ... through `function`.
Values tabulate(std::size_t count, const std::function<double(std::int64_t)>& function);
/// The first lines of a long text.
std::string abridged(const std::string& text);
void expect_bytes(const std::string& actual, const std::string& expected, std::string_view what);

/// One dispatch of a kernel.
struct Launch {
  ir::Kernel kernel;
  std::vector<Column> bindings;
  std::vector<std::uint64_t> scalars;
  Grid grid{1, 1, 1};
};

/// Values, by the number of the binding that should end up with them.
using Expected = std::map<int, Values>;

/// Throws, with the kernel, its inputs and the values, unless `run` leaves what is expected.
void expect_results(const Launch& launch, const Expected& expected,
                    const std::function<std::vector<Column>()>& run);
void expect_results(const Rig& rig, const Launch& launch, const Expected& expected);

}  // namespace tg::conformance
