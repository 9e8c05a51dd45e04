// Turns a scheduled kernel into source in a language of the C family. The language is a table.
#pragma once

#include <array>
#include <cstdint>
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

/// How to spell one lane of an opcode. A word between braces stands for:
///
///     {a} {b} {c} {d}  the operands' names
///     {self}           the name of the instruction's own value
///     {type} {from}    the result's type, and a's. With no result, {type} is a's too
///     {unsigned}       the unsigned type of {type}'s size
///     {wide}           likewise, but of at least 32 bits, so that C does not promote it to int
///     {bits}           {type}'s size in bits
///     {imm} {hex}      imm in decimal, and in hexadecimal digits
///     {number}         a constant for people to read; only {imm} and {hex} are exact
///     {axis}           x, y or z, for an imm of 0, 1 or 2
///     {const}          "const " if a BUFFER is only read, else nothing
///
/// Other braces are plain text. The emitter itself takes values apart into lanes and turns masks
/// into IF blocks, so no rule sees a mask, SPLAT, IOTA, SHUFFLE, EXTRACT or PREFETCH.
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
};

/// C99 for one invocation a group, with no half types. Compile it with -ffp-contract=off and
/// -fno-strict-aliasing, and link it with -lm. It defines one function, a `CKernel`.
const Dialect& c_dialect();
using CKernel = void (*)(void* const* bindings, const std::uint64_t* scalars,
                         const std::uint32_t* group);
constexpr const char* c_kernel_name = "tg_run_group";

/// Sets the target's dtypes and optional opcodes to those that the dialect can spell.
void declare_abilities(tg_target& target, const Dialect& dialect);

/// Throws, naming the instruction, where the dialect lacks a type or a rule.
std::string emit_source(const tg_kernel& kernel, const Dialect& dialect);

}  // namespace tg::sdk
