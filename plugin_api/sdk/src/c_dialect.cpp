// None of these rules has undefined behaviour. They rely on two things that C leaves to the
// compiler: a conversion to a signed type wraps, and >> of a signed value keeps the sign.
#include "tg/sdk/source_emitter.hpp"

namespace tg::sdk {
namespace {

constexpr const char* c_frame = R"(/* {name} */
#include <stdint.h>
#include <tgmath.h>

{globals}
void tg_run_group(void* const* bindings, const uint64_t* scalars, const uint32_t* group) {
{body}}
)";

constexpr const char* c_from_bits = R"(static inline {type} {type}_from_bits({unsigned} bits) {
  union { {unsigned} bits; {type} value; } both = { bits };
  return both.value;
})";

constexpr const char* c_to_bits = R"(static inline {unsigned} {from}_to_bits({from} value) {
  union { {from} value; {unsigned} bits; } both = { value };
  return both.bits;
})";

std::vector<Rule> c_rules() {
  constexpr std::uint64_t any = all_dtypes, floats = float_dtypes, integers = integer_dtypes;
  constexpr std::uint64_t signs = signed_dtypes, boolean = dtype_set(TG_BOOL);
  constexpr std::uint64_t beyond_int32 = dtype_set(TG_U32, TG_I64);
  constexpr Place value = Place::Value, statement = Place::Statement;
  return {
      {TG_OP_CONST, any, "({type}){imm}u"},
      {TG_OP_CONST, floats, "{type}_from_bits(0x{hex}u) /* {number} */", value, any, c_from_bits},
      {TG_OP_SCALAR, integers, "({type})scalars[{imm}]"},
      {TG_OP_SCALAR, boolean, "scalars[{imm}] & 1"},
      {TG_OP_SCALAR, floats, "{type}_from_bits(scalars[{imm}])", value, any, c_from_bits},
      {TG_OP_GROUP_ID, any, "group[{imm}]"},
      {TG_OP_LOCAL_ID, any, "0"},

      {TG_OP_BUFFER, any, "{const}{type}* const {self} = bindings[{imm}];", statement},
      {TG_OP_PRIVATE, any, "{type} {self}[{imm}];", statement},
      {TG_OP_LOAD, any, "{a}[{b}]"},
      {TG_OP_STORE, any, "{a}[{b}] = {c};", statement},

      {TG_OP_VAR, any, "{type} {self} = {a};", statement},
      {TG_OP_GET, any, "{a}"},
      {TG_OP_SET, any, "{a} = {b};", statement},
      {TG_OP_LOOP, any, "for ({type} {self} = {a}; {self} < {b}; {self} += {imm}) {", statement},
      {TG_OP_IF, any, "if ({a}) {", statement},
      {TG_OP_END, any, "}", statement},

      {TG_OP_CAST, any, "({type}){a}"},
      {TG_OP_CAST, boolean, "{a} != 0"},
      {TG_OP_CAST, integers, "({type})(fabs({a}) < 0x1p31f ? (int32_t){a} : INT32_MIN)", value,
       floats},
      {TG_OP_CAST, beyond_int32, "({type})(fabs({a}) < 0x1p63f ? (int64_t){a} : INT64_MIN)", value,
       floats},
      {TG_OP_CAST, dtype_set(TG_U64),
       "fabs({a}) < 0x1p63f ? ({type})(int64_t){a} : {a} > 0 && {a} < 0x1p64f ? ({type}){a} : "
       "({type})INT64_MIN",
       value, floats},
      {TG_OP_BITCAST, any, "({type}){a}"},
      {TG_OP_BITCAST, floats, "{type}_from_bits({a})", value, integers, c_from_bits},
      {TG_OP_BITCAST, integers, "({type}){from}_to_bits({a})", value, floats, c_to_bits},

      {TG_OP_NEG, integers, "({type})-({wide}){a}"},
      {TG_OP_ABS, integers, "{a}"},
      {TG_OP_ABS, signs, "{a} < 0 ? ({type})-({wide}){a} : {a}"},
      {TG_OP_ADD, integers, "({type})(({wide}){a} + ({wide}){b})"},
      {TG_OP_SUB, integers, "({type})(({wide}){a} - ({wide}){b})"},
      {TG_OP_MUL, integers, "({type})(({wide}){a} * ({wide}){b})"},
      {TG_OP_DIV, integers, "{b} == 0 ? 0 : {a} / {b}"},
      {TG_OP_DIV, signs, "{b} == 0 ? 0 : {b} == -1 ? ({type})-({wide}){a} : {a} / {b}"},
      {TG_OP_REM, integers, "{b} == 0 ? 0 : {a} % {b}"},
      {TG_OP_REM, signs, "{b} == 0 || {b} == -1 ? 0 : {a} % {b}"},
      {TG_OP_MAX, integers, "{a} > {b} ? {a} : {b}"},
      {TG_OP_MIN, integers, "{a} < {b} ? {a} : {b}"},
      {TG_OP_NOT, integers, "({type})~{a}"},
      {TG_OP_NOT, boolean, "!{a}"},
      {TG_OP_AND, any, "{a} & {b}"},
      {TG_OP_OR, any, "{a} | {b}"},
      {TG_OP_XOR, any, "{a} ^ {b}"},
      {TG_OP_SHL, integers, "({type})(({wide}){a} << ({b} & ({bits} - 1)))"},
      {TG_OP_SHR, integers, "{a} >> ({b} & ({bits} - 1))"},

      {TG_OP_EQ, any, "{a} == {b}"},
      {TG_OP_NE, any, "{a} != {b}"},
      {TG_OP_LT, any, "{a} < {b}"},
      {TG_OP_LE, any, "{a} <= {b}"},
      {TG_OP_SELECT, any, "{a} ? {b} : {c}"},

      {TG_OP_NEG, floats, "-{a}"},
      {TG_OP_ABS, floats, "fabs({a})"},
      {TG_OP_ADD, floats, "{a} + {b}"},
      {TG_OP_SUB, floats, "{a} - {b}"},
      {TG_OP_MUL, floats, "{a} * {b}"},
      {TG_OP_DIV, floats, "{a} / {b}"},
      {TG_OP_MULADD, floats, "{a} * {b} + {c}"},
      {TG_OP_MAX, floats, "{a} > {b} || {a} != {a} ? {a} : {b}"},
      {TG_OP_MIN, floats, "{a} < {b} || {a} != {a} ? {a} : {b}"},
      {TG_OP_SQRT, floats, "sqrt({a})"},
      {TG_OP_FLOOR, floats, "floor({a})"},
      {TG_OP_CEIL, floats, "ceil({a})"},
      {TG_OP_TRUNC, floats, "trunc({a})"},
      {TG_OP_RINT, floats, "rint({a})"},
      {TG_OP_EXP, floats, "exp({a})"},
      {TG_OP_LOG, floats, "log({a})"},
      {TG_OP_SIN, floats, "sin({a})"},
      {TG_OP_COS, floats, "cos({a})"},
      {TG_OP_TANH, floats, "tanh({a})"},
      {TG_OP_ERF, floats, "erf({a})"},
      {TG_OP_POW, floats, "pow({a}, {b})"},
  };
}

}  // namespace

const Dialect& c_dialect() {
  // Never destroyed: a kernel may be compiled from the destructor of a global.
  static const Dialect& dialect =
      *new Dialect{.types = {"uint8_t", "uint8_t", "int8_t", "uint16_t", "int16_t", "uint32_t",
                             "int32_t", "uint64_t", "int64_t", "", "", "float", "double"},
                   .frame = c_frame,
                   .definition = "const {type} {self} = {value};",
                   .rules = c_rules()};
  return dialect;
}

}  // namespace tg::sdk
