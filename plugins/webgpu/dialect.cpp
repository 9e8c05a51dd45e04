// WGSL, with its 32-bit types alone. Its integers wrap, and it takes shifts modulo 32.
#include "compiler.hpp"

namespace tg::webgpu {
namespace {

// WGSL lets a compiler reorder float arithmetic and assume that there is no NaN or infinity, and
// has no way to forbid that. So floats pass through `hide`, which adds a zero that no compiler
// knows. A MULADD picks its function by the imm that `compile` gives it.
constexpr const char* wgsl_frame = R"(// {name}
@group(0) @binding(9) var<uniform> zero: u32;
fn real(bits: u32) -> f32 { return bitcast<f32>(bits + zero); }
fn hide(x: f32) -> f32 { return real(bitcast<u32>(x)); }
fn muladd0(a: f32, b: f32, c: f32) -> f32 { return hide(fma(a, b, c)); }
fn muladd1(a: f32, b: f32, sum: f32) -> f32 { return fma(a, b, sum); }
fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }
{globals}
@compute @workgroup_size({size_x}, {size_y}, {size_z})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
{body}}
)";
static_assert(zero_binding == 9, "the frame binds its zero there");

std::vector<sdk::Rule> wgsl_rules() {
  using sdk::dtype_set;
  constexpr std::uint64_t any = sdk::all_dtypes, boolean = dtype_set(TG_BOOL);
  constexpr std::uint64_t f32 = dtype_set(TG_F32), integers = dtype_set(TG_I32, TG_U32);
  constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement,
                       global = sdk::Place::Global;
  const std::string binding = "@group(0) @binding({imm}) ";
  const std::string scalar = "scalars[{imm} / 2][{imm} % 2 * 2";
  // A constant expression that overflows or divides by zero is an error, and a call is none.
  constexpr const char* word = "fn word(bits: u32) -> u32 { return bits; }";
  return {
      {TG_OP_CONST, boolean, "{imm} != 0"},
      {TG_OP_CONST, integers, "bitcast<{type}>(word({imm}u))", value, any, word},
      {TG_OP_CONST, f32, "real(0x{hex}u) /* {number} */"},
      {TG_OP_SCALAR, any, "bitcast<{type}>(" + scalar + "])"},
      {TG_OP_SCALAR, boolean, "(" + scalar + "] & 1) != 0"},
      {TG_OP_SCALAR_HIGH, any, scalar + " + 1]"},
      {TG_OP_GROUP_ID, any, "i32(group.{axis})"},
      {TG_OP_LOCAL_ID, any, "i32(local.{axis})"},

      {TG_OP_BUFFER, any, binding + "var<storage, read_write> {self}: array<{type}>;", global},
      {TG_OP_BUFFER, any, binding + "var<storage> {self}: array<{type}>;", global, any, "",
       sdk::read_only_buffers},
      {TG_OP_SHARED, any, "var<workgroup> {self}: array<{type}, {imm}>;", global},
      {TG_OP_PRIVATE, any, "var {self}: array<{type}, {imm}>;", statement},
      {TG_OP_LOAD, any, "{a}[{b}]"},
      {TG_OP_STORE, any, "{a}[{b}] = {c};", statement},

      {TG_OP_BUFFER, any, binding + "var<storage, read_write> {self}: array<atomic<u32>>;", global,
       any, "", sdk::atomic_memory},
      {TG_OP_SHARED, any, "var<workgroup> {self}: array<atomic<u32>, {imm}>;", global, any, "",
       sdk::atomic_memory},
      {TG_OP_LOAD, any, "atomicLoad(&{a}[{b}])", value, any, "", sdk::atomic_memory},
      {TG_OP_STORE, any, "atomicStore(&{a}[{b}], {c});", statement, any, "", sdk::atomic_memory},
      // Neither step undoes a bit of c, so several invocations may store the same value.
      {TG_OP_STORE_BITS, any,
       "if {d} != 0 { atomicAnd(&{a}[{b}], {c} | ~{d}); atomicOr(&{a}[{b}], {c} & {d}); }",
       statement},

      {TG_OP_VAR, any, "var {self} = {a};", statement},
      {TG_OP_GET, any, "{a}"},
      {TG_OP_SET, any, "{a} = {b};", statement},
      {TG_OP_LOOP, any, "for (var {self} = {a}; {self} < {b}; {self} += {imm}) {", statement},
      {TG_OP_IF, any, "if {a} {", statement},
      {TG_OP_END, any, "}", statement},
      {TG_OP_BARRIER, any, "workgroupBarrier();", statement},

      {TG_OP_CAST, any, "{type}({a})"},
      {TG_OP_CAST, boolean, "(bitcast<u32>({a}) << 1) != 0", value, f32},
      {TG_OP_CAST, f32, "hide(f32({a}))"},
      {TG_OP_BITCAST, any, "bitcast<{type}>({a})"},
      {TG_OP_BITCAST, f32, "real(bitcast<u32>({a}))"},

      {TG_OP_NEG, integers, "0 - {a}"},
      {TG_OP_NEG, f32, "bitcast<f32>(bitcast<u32>({a}) ^ 0x80000000u)"},
      {TG_OP_ABS, any, "abs({a})"},
      {TG_OP_ADD, integers, "{a} + {b}"},
      {TG_OP_SUB, integers, "{a} - {b}"},
      {TG_OP_MUL, integers, "{a} * {b}"},
      {TG_OP_DIV, integers, "select({a} / {b}, {b}, {b} == 0)"},
      {TG_OP_REM, integers, "{a} % {b}"},
      {TG_OP_MAX, integers, "max({a}, {b})"},
      {TG_OP_MIN, integers, "min({a}, {b})"},
      {TG_OP_ADD, f32, "hide({a} + {b})"},
      {TG_OP_SUB, f32, "hide(hide({a}) - {b})"},
      {TG_OP_MUL, f32, "hide({a} * {b})"},
      {TG_OP_DIV, f32, "hide({a} / hide({b}))"},
      {TG_OP_MULADD, f32, "muladd{imm}({a}, {b}, {c})"},
      {TG_OP_MAX, f32, "select({b}, {a}, is_nan({a}) | (!is_nan({b}) & ({a} > {b})))"},
      {TG_OP_MIN, f32, "select({b}, {a}, is_nan({a}) | (!is_nan({b}) & ({a} < {b})))"},
      {TG_OP_SQRT, f32, "hide(sqrt({a}))"},
      {TG_OP_FLOOR, f32, "floor({a})"},
      {TG_OP_CEIL, f32, "ceil({a})"},
      {TG_OP_TRUNC, f32, "trunc({a})"},
      {TG_OP_RINT, f32, "round({a})"},

      {TG_OP_NOT, integers, "~{a}"},
      {TG_OP_NOT, boolean, "!{a}"},
      {TG_OP_AND, any, "{a} & {b}"},
      {TG_OP_OR, any, "{a} | {b}"},
      {TG_OP_XOR, integers, "{a} ^ {b}"},
      {TG_OP_XOR, boolean, "{a} != {b}"},
      {TG_OP_SHL, integers, "{a} << (u32({b}) & 31)"},
      {TG_OP_SHR, integers, "{a} >> (u32({b}) & 31)"},

      {TG_OP_EQ, any, "{a} == {b}"},
      {TG_OP_NE, any, "{a} != {b}"},
      {TG_OP_EQ, any, "hide({a}) == {b}", value, f32},
      {TG_OP_NE, any, "is_nan({a}) | is_nan({b}) | ({a} != {b})", value, f32},
      {TG_OP_LT, any, "{a} < {b}"},
      {TG_OP_LE, any, "{a} <= {b}"},
      {TG_OP_SELECT, any, "select({c}, {b}, {a})"},
  };
}

}  // namespace

sdk::Dialect dialect() {
  return {.types = {"bool", "", "", "", "", "u32", "i32", "", "", "", "", "f32", ""},
          .frame = wgsl_frame,
          .definition = "let {self} = {value};",
          .rules = wgsl_rules()};
}

}  // namespace tg::webgpu
