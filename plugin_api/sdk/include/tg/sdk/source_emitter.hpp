// Turns a scheduled kernel into source in a language of the C family. The language is a table.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tg/plugin.h"
#include "tg/sdk/dtype.hpp"

namespace tg::sdk {

/// Where the text of a rule goes.
enum class Place : std::uint8_t {
  Value,      ///< an expression, which the dialect's `definition` names
  Statement,  ///< a line of the body
  Parameter,  ///< one of the frame's {parameters}
  Global,     ///< a line of the frame's {globals}
};

/// Kinds of memory, as bits of a set.
constexpr unsigned read_only_buffers = 1, written_buffers = 2, private_memory = 4,
                   shared_memory = 8, all_memories = 15;
/// Memory that a STORE_BITS writes is of this kind too.
constexpr unsigned atomic_memory = 16;

/// How to spell an opcode. A word between braces stands for:
///
///     {a} {b} {c} {d}  the operands' names
///     {self}           the name of the instruction's own value
///     {type} {from}    the result's type, and a's. With no result, {type} is a's too
///     {unsigned}       the unsigned type of {type}'s size
///     {wide}           likewise, but of at least 32 bits, so that C does not promote it to int
///     {element}        the type of one element, where {type} is a vector or a fragment
///     {bits} {lanes}   an element's size in bits, and the length of a vector
///     {imm} {hex}      imm in decimal, and in hexadecimal digits
///     {number}         a constant for people to read; only {imm} and {hex} are exact
///     {axis}           x, y, z or w, for an imm of 0 to 3
///     {const}          "const " if a BUFFER is only read, else nothing
///     {binding}        the number of the BUFFER a
///     {m} {n} {k}      the shape of a FRAGMENT opcode
///
/// Other braces are plain text. The emitter itself moves lanes about and turns masks into IF
/// blocks, so no rule sees a mask, SPLAT, IOTA, SHUFFLE, EXTRACT or PREFETCH.
struct Rule {
  int op = 0;
  /// Bit n: the rule applies where {type} is dtype n.
  std::uint64_t dtypes = all_dtypes;
  std::string text;
  Place place = Place::Value;
  /// Likewise for {from}.
  std::uint64_t from = all_dtypes;
  /// A definition that `text` needs. It has the same words, and comes once among the {globals}.
  std::string helper;
  /// Likewise for the memory that the instruction declares or accesses.
  unsigned memories = all_memories;
  /// Of a vector's LOAD or STORE: it applies only where b is known to be a multiple of {lanes}.
  bool needs_alignment = false;
};

/// A language's own vectors. An instruction with no rule here is spelled lane by lane, so a table
/// may hold just LOAD and STORE.
struct Vectors {
  /// Such as "float{lanes}". Empty for a dtype that has none.
  std::array<std::string, dtype_count> types;
  /// Each power of two up to this is a length. A longer value is held in several vectors.
  int most_lanes = 1;
  /// Lane {imm} of {a}, such as "{a}.{axis}". That of a variable must be assignable.
  std::string lane;
  /// A vector of the {elements}, which have commas between them.
  std::string pack;
  /// Optional. A vector that is full of {a}.
  std::string splat;
  /// Optional. Whether every lane of the BOOL {a} is true. Without it, no masked access is whole.
  std::string all;
  /// Here {type}, {from}, {unsigned} and {wide} are vectors. LOAD and STORE get consecutive
  /// elements, from the one-lane index b on.
  std::vector<Rule> rules;
};

struct Dialect {
  /// Empty for a dtype that the language lacks.
  std::array<std::string, dtype_count> types;
  /// The whole source, with {name}, {globals}, {parameters}, {body}, and the group's {size_x},
  /// {size_y} and {size_z}. Each of the {parameters} comes after a comma but the first.
  std::string frame;
  /// Gives the expression {value} the name {self}.
  std::string definition;
  /// The last rule that applies is used, so appending one overrides.
  std::vector<Rule> rules;
  /// Half types that the emitter computes with in F32. Of their arithmetic, only SELECT, BITCAST
  /// and CAST to and from F32 need rules.
  std::uint64_t widened = 0;
  Vectors vectors;
  /// The {type} of a left, a right and an accumulator fragment, and of variables that hold one.
  /// They may use {element}, {m}, {n} and {k}.
  std::array<std::string, 3> fragment_types;
};

/// C99 for one invocation a group, with no half types. Compile it with -ffp-contract=off and
/// -fno-strict-aliasing, and link it with -lm. It defines one function, a `CKernel`.
const Dialect& c_dialect();
using CKernel = void (*)(void* const* bindings, const std::uint64_t* scalars,
                         const std::uint32_t* group);
constexpr const char* c_kernel_name = "tg_run_group";

/// Sets the target's dtypes and optional opcodes to those that the dialect can spell.
void declare_abilities(tg_target& target, const Dialect& dialect);

/// Throws, naming the instruction, where the dialect lacks a type or a rule. `fragments` are the
/// Target's.
std::string emit_source(const tg_kernel& kernel, const Dialect& dialect,
                        std::span<const tg_fragment> fragments = {});

/// The lines of each instruction, for a plugin that writes the frame or the loops itself. The value
/// of instruction 7 is named v7. An AXIS or a fold has no lines, and the plugin defines its name.
/// Only rules for the body are of use, with no helpers.
std::vector<std::string> emit_statements(const tg_kernel& kernel, const Dialect& dialect);

}  // namespace tg::sdk
