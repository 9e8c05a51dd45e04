// An interpreter of the PTX that compilers make of tg's kernels, after NVIDIA's "Parallel Thread
// Execution ISA". It shares no code with the plugin, and refuses what it does not know.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ptx {

using Word = std::uint64_t;
using Mask = std::uint32_t;
constexpr int lanes = 32;
constexpr Mask all_lanes = ~Mask{0};
/// A register, in each lane of a warp. Constants and special registers have rows too. Bits beyond a
/// value's width are anything.
using Row = std::array<Word, lanes>;

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Type {
  /// b, u, s or f; r for the brain's float, and p for a predicate.
  char kind = 'b';
  int bits = 0;
  /// Of values in a register, as in f16x2.
  int count = 1;

  static std::optional<Type> named(std::string_view name);
  bool is_float() const { return kind == 'f' || kind == 'r'; }
  Word truncate(Word word) const { return word << (64 - bits) >> (64 - bits); }
  Word extend(Word word) const {
    return kind == 's' ? static_cast<std::int64_t>(word << (64 - bits)) >> (64 - bits)
                       : truncate(word);
  }
  bool less(Word a, Word b) const {
    return kind == 's' ? static_cast<std::int64_t>(extend(a)) < static_cast<std::int64_t>(extend(b))
                       : truncate(a) < truncate(b);
  }
  double decode(Word word) const;
  /// To the nearest, ties to even.
  Word encode(double value) const;
};

struct Operand {
  /// Several for a vector, or for `p|q`.
  std::vector<int> rows;
  /// Of an address.
  Word offset = 0;
};

struct Statement {
  std::string opcode;
  std::vector<Type> types;
  /// Those that the decoder has not taken yet.
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;

  bool take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }
  void require(std::string_view modifier) {
    if (!take(modifier)) throw Error("only ." + std::string(modifier) + " is implemented");
  }
  int row(std::size_t operand) const { return operands.at(operand).rows.at(0); }
};

/// The allocation in which an address lies, or no bytes.
struct Region {
  Word base = 0;
  std::span<std::byte> bytes;
};
using GlobalMemory = std::function<Region(Word address)>;

struct Warp {
  std::vector<Row> rows;
  std::span<std::byte> parameters;
  std::span<std::byte> shared;
  /// That of each lane, one after another.
  std::vector<std::byte> local;
  const GlobalMemory* global = nullptr;
  /// What each lane's cp.async will write, and where.
  std::array<std::vector<std::pair<std::byte*, std::vector<std::byte>>>, lanes> copies;
};

void for_lanes(Mask mask, const auto& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

using Action = std::function<void(Warp&, Mask)>;

enum class Flow : std::uint8_t { Next, Branch, Exit, Barrier, WholeWarp };

struct Instruction {
  Flow flow = Flow::Next;
  Action action;
  /// The row of its predicate, if any.
  int guard = -1;
  bool guard_is_negated = false;
  std::size_t target = 0;
  bool is_target = false;
  int line = 0;
};

using Extent = std::array<unsigned, 3>;

struct Kernel {
  std::string name;
  /// Such as 80 for PTX 8.0, and 90 for sm_90.
  int version = 0;
  int capability = 0;
  /// Each has 64 bits.
  std::size_t parameters = 0;
  std::optional<Extent> required_block;
  unsigned most_threads = 1024;
  std::size_t local_bytes = 0;
  int row_count = 0;
  std::map<Word, int> constants;
  /// The rows of registers by name, special ones included.
  std::map<std::string, int> registers;
  std::vector<Instruction> code;
};

/// Takes a module with one entry.
Kernel parse(std::string_view text);

/// These two yield no action for another's opcode.
Action decode_arithmetic(Statement& statement);
Action decode_movement(Statement& statement);
/// Likewise. All of a warp's lanes take part.
Action decode_collective(Statement& statement);

/// Generic addresses of shared and local memory start here. Global ones lie above both.
constexpr Word shared_window = Word{1} << 40, local_window = Word{2} << 40;
enum class Space : std::uint8_t { Generic, Global, Shared, Local, Parameter };
/// Throws unless the bytes are there, and aligned to their number.
std::byte* locate(Warp& warp, int lane, Space space, Word address, std::size_t bytes,
                  Region& latest);

struct Launch {
  Extent grid;
  Extent block;
  unsigned shared_bytes;
  std::vector<Word> parameters;
};

void run(const Kernel& kernel, Launch launch, const GlobalMemory& global);

}  // namespace ptx
