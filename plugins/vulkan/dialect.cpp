// GLSL with explicit arithmetic types. Its integers wrap. In memory a Bool is a uint8_t.
#include <algorithm>
#include <iterator>

#include "compiler.hpp"

namespace tg::vulkan {
namespace {

using sdk::dtype_set;
constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                        integers = sdk::integer_dtypes, signs = sdk::signed_dtypes,
                        boolean = dtype_set(TG_BOOL), f16 = dtype_set(TG_F16),
                        f32 = dtype_set(TG_F32), f64 = dtype_set(TG_F64);
constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement,
                     global = sdk::Place::Global;

/// Arrays, variables, control and comparisons.
bool is_as_in_c(const sdk::Rule& rule) {
  return (rule.op >= TG_OP_PRIVATE && rule.op <= TG_OP_END) || sdk::is_comparison(rule.op) ||
         rule.op == TG_OP_SELECT;
}

std::vector<sdk::Rule> glsl_rules() {
  // Lavapipe takes NaN times a constant zero for zero, so zero comes from where it cannot see.
  constexpr const char* zero = "#define ZERO (gl_NumWorkGroups.x >> 31)";
  // Both sides of a choice may be computed, so the division itself must be safe.
  constexpr const char* quotient = R"({type} quotient({type} a, {type} b) {
  bool plain = b != {type}(0) && b != {type}(-1);
  return plain ? a / (plain ? b : {type}(1)) : a * b;
})";
  // On a processor without AVX-512, lavapipe rounds a double by way of an integer.
  constexpr const char* signed_as = R"(double signed_as(double whole, double a) {
  return uint64BitsToDouble(doubleBitsToUint64(whole) | doubleBitsToUint64(a) >> 63 << 63);
})";
  return {
      {TG_OP_CONST, any, "{type}({imm}ul)"},
      {TG_OP_CONST, f16,
       "uint16BitsToFloat16(uint16_t(0x{hex}u == 0u ? ZERO : 0x{hex}u)) /* {number} */", value, any,
       zero},
      {TG_OP_CONST, f32, "uintBitsToFloat(0x{hex}u == 0u ? ZERO : 0x{hex}u) /* {number} */", value,
       any, zero},
      {TG_OP_CONST, f64, "uint64BitsToDouble(0x{hex}ul == 0ul ? ZERO : 0x{hex}ul) /* {number} */",
       value, any, zero},
      {TG_OP_SCALAR, integers, "{type}(scalars[{imm}])"},
      {TG_OP_SCALAR, boolean, "(scalars[{imm}] & 1ul) != 0ul"},
      {TG_OP_SCALAR, f16, "uint16BitsToFloat16(uint16_t(scalars[{imm}]))"},
      {TG_OP_SCALAR, f32, "uintBitsToFloat(uint(scalars[{imm}]))"},
      {TG_OP_SCALAR, f64, "uint64BitsToDouble(scalars[{imm}])"},
      {TG_OP_GROUP_ID, any, "{type}(gl_WorkGroupID.{axis})"},
      {TG_OP_LOCAL_ID, any, "{type}(LOCAL_ID.{axis})"},

      {TG_OP_BUFFER, any, "layout(binding = {imm}) restrict buffer B{imm} { {type} {self}[]; };",
       global},
      {TG_OP_BUFFER, boolean,
       "layout(binding = {imm}) restrict buffer B{imm} { uint8_t {self}[]; };", global},
      {TG_OP_BUFFER, any, "layout(binding = {imm}) readonly buffer B{imm} { {type} {self}[]; };",
       global, any, "", sdk::read_only_buffers},
      {TG_OP_BUFFER, boolean,
       "layout(binding = {imm}) readonly buffer B{imm} { uint8_t {self}[]; };", global, any, "",
       sdk::read_only_buffers},
      {TG_OP_SHARED, any, "shared {type} {self}[{imm}];", global},
      {TG_OP_SHARED, boolean, "shared uint8_t {self}[{imm}];", global},
      {TG_OP_PRIVATE, boolean, "uint8_t {self}[{imm}];", statement},
      {TG_OP_LOAD, boolean, "uint({a}[{b}]) != 0u"},
      {TG_OP_STORE, boolean, "{a}[{b}] = uint8_t({c} ? 1u : 0u);", statement},

      {TG_OP_BARRIER, any, "barrier();", statement},

      {TG_OP_CAST, any, "{type}({a})"},
      {TG_OP_CAST, boolean, "{a} != {from}(0)"},
      {TG_OP_CAST, integers, "{type}(int({a}))", value, floats},
      {TG_OP_CAST, dtype_set(TG_U32, TG_I64), "{type}(int64_t({a}))", value, floats},
      {TG_OP_CAST, dtype_set(TG_U64), "{a} < 0 ? uint64_t(int64_t({a})) : uint64_t({a})", value,
       floats},
      // Mesa 22.3 gets the comparison with a constant wrong, if it sees that the int was widened.
      {TG_OP_CAST, dtype_set(TG_I64, TG_U64), "{type}({a}) | {type}(ZERO)", value,
       dtype_set(TG_I32), zero},
      {TG_OP_BITCAST, any, "{type}({a})"},
      {TG_OP_BITCAST, f16, "uint16BitsToFloat16(uint16_t({a}))", value, integers},
      {TG_OP_BITCAST, f32, "uintBitsToFloat(uint({a}) | ZERO)", value, integers, zero},
      {TG_OP_BITCAST, f64, "uint64BitsToDouble(uint64_t({a}))", value, integers},
      {TG_OP_BITCAST, integers, "{type}(float16BitsToUint16({a}))", value, f16},
      {TG_OP_BITCAST, integers, "{type}(floatBitsToUint({a}))", value, f32},
      {TG_OP_BITCAST, integers, "{type}(doubleBitsToUint64({a}))", value, f64},

      {TG_OP_NEG, any, "-{a}"},
      {TG_OP_ABS, any, "{a}"},
      {TG_OP_ABS, signs | floats, "abs({a})"},
      {TG_OP_ADD, any, "{a} + {b}"},
      {TG_OP_SUB, any, "{a} - {b}"},
      {TG_OP_MUL, any, "{a} * {b}"},
      {TG_OP_MULADD, floats, "fma({a}, {b}, {c})"},
      {TG_OP_DIV, floats, "{a} / {b}"},
      {TG_OP_DIV, integers, "{b} == {type}(0) ? {b} : {a} / max({b}, {type}(1))"},
      {TG_OP_REM, integers, "{a} % max({b}, {type}(1))"},
      {TG_OP_DIV, signs, "quotient({a}, {b})", value, any, quotient},
      {TG_OP_REM, signs, "{b} == {type}(0) ? {b} : {a} - quotient({a}, {b}) * {b}", value, any,
       quotient},
      {TG_OP_MAX, integers, "max({a}, {b})"},
      {TG_OP_MIN, integers, "min({a}, {b})"},
      {TG_OP_MAX, floats, "{a} > {b} || isnan({a}) ? {a} : {b}"},
      {TG_OP_MIN, floats, "{a} < {b} || isnan({a}) ? {a} : {b}"},
      {TG_OP_SQRT, floats, "sqrt({a})"},
      {TG_OP_FLOOR, floats, "floor({a})"},
      {TG_OP_CEIL, floats, "ceil({a})"},
      {TG_OP_TRUNC, floats, "trunc({a})"},
      {TG_OP_RINT, floats, "roundEven({a})"},
      {TG_OP_FLOOR, f64, "signed_as(floor({a}), {a})", value, any, signed_as},
      {TG_OP_CEIL, f64, "signed_as(ceil({a}), {a})", value, any, signed_as},
      {TG_OP_TRUNC, f64, "signed_as(trunc({a}), {a})", value, any, signed_as},
      {TG_OP_RINT, f64, "signed_as(roundEven({a}), {a})", value, any, signed_as},

      {TG_OP_NOT, integers, "~{a}"},
      {TG_OP_AND, integers, "{a} & {b}"},
      {TG_OP_OR, integers, "{a} | {b}"},
      {TG_OP_XOR, integers, "{a} ^ {b}"},
      {TG_OP_NOT, boolean, "!{a}"},
      {TG_OP_AND, boolean, "{a} && {b}"},
      {TG_OP_OR, boolean, "{a} || {b}"},
      {TG_OP_XOR, boolean, "{a} != {b}"},
      {TG_OP_SHL, integers, "{a} << (uint({b}) & ({bits}u - 1u))"},
      {TG_OP_SHR, integers, "{a} >> (uint({b}) & ({bits}u - 1u))"},
  };
}

/// Shuffles move 32-bit words, since other types need a feature of their own.
std::vector<sdk::Rule> subgroup_rules() {
  constexpr const char* load =
      "{type} {self}; coopMatLoad({self}, {a}, {b}, {c}, gl_CooperativeMatrixLayoutRowMajor);";
  return {
      {TG_OP_SUBGROUP_XOR, any, "{type}(subgroupShuffleXor(uint({a}), {imm}u))"},
      {TG_OP_SUBGROUP_XOR, dtype_set(TG_U64, TG_I64),
       "{type}(packUint2x32(subgroupShuffleXor(unpackUint2x32(uint64_t({a})), {imm}u)))"},
      {TG_OP_SUBGROUP_XOR, f16 | f32, "{type}(subgroupShuffleXor(float({a}), {imm}u))"},
      {TG_OP_SUBGROUP_XOR, f64,
       "packDouble2x32(subgroupShuffleXor(unpackDouble2x32({a}), {imm}u))"},
      {TG_OP_FRAGMENT_FILL, any, "{type}({a})"},
      {TG_OP_FRAGMENT_LEFT, any, load, statement},
      {TG_OP_FRAGMENT_RIGHT, any, load, statement},
      {TG_OP_FRAGMENT_MMA, any, "coopMatMulAdd({a}, {b}, {c})"},
      {TG_OP_FRAGMENT_STORE, any,
       "coopMatStore({c}, {a}, {b}, {d}, gl_CooperativeMatrixLayoutRowMajor);", statement},
  };
}

/// A GPU computes lane by lane, so vectors serve only to load. That takes a second view of the
/// buffer, which is safe where nothing writes it.
sdk::Vectors loaded_vectors() {
  constexpr const char* view =
      "layout(binding = {binding}) readonly buffer B{a}x{lanes} { {type} {a}x{lanes}[]; };";
  return {.types = {"", "u8vec{lanes}", "i8vec{lanes}", "u16vec{lanes}", "i16vec{lanes}",
                    "uvec{lanes}", "ivec{lanes}", "u64vec{lanes}", "i64vec{lanes}", "f16vec{lanes}",
                    "", "vec{lanes}", "dvec{lanes}"},
          .most_lanes = 4,
          .lane = "{a}.{axis}",
          .rules = {{TG_OP_LOAD, any, "{a}x{lanes}[uint({b}) / {lanes}u]", value, any, view,
                     sdk::read_only_buffers, true}}};
}

}  // namespace

sdk::Dialect dialect() {
  sdk::Dialect dialect{
      .types = {"bool", "uint8_t", "int8_t", "uint16_t", "int16_t", "uint", "int", "uint64_t",
                "int64_t", "float16_t", "", "float", "double"},
      .definition = "{type} {self} = {value};",
      .widened = f16,
      .vectors = loaded_vectors(),
      .fragment_types = {
          "coopmat<{element}, gl_ScopeSubgroup, {m}, {k}, gl_MatrixUseA>",
          "coopmat<{element}, gl_ScopeSubgroup, {k}, {n}, gl_MatrixUseB>",
          "coopmat<{element}, gl_ScopeSubgroup, {m}, {n}, gl_MatrixUseAccumulator>"}};
  const auto end = std::back_inserter(dialect.rules);
  std::ranges::copy_if(sdk::c_dialect().rules, end, is_as_in_c);
  std::ranges::move(glsl_rules(), end);
  std::ranges::move(subgroup_rules(), end);
  return dialect;
}

}  // namespace tg::vulkan
