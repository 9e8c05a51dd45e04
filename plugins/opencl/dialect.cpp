// OpenCL C 1.2. A Bool is a uchar that holds 0 or 1, in vectors too. A Float16 is held as its bits,
// and converted by functions that need no cl_khr_fp16.
#include "compiler.hpp"

namespace tg::opencl {
namespace {

using sdk::dtype_set;
constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                        integers = sdk::integer_dtypes, boolean = dtype_set(TG_BOOL),
                        f16 = dtype_set(TG_F16), f32 = dtype_set(TG_F32);
constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement;

std::vector<sdk::Rule> scalar_rules() {
  constexpr const char* from_half = R"(float from_half(ushort bits) {
  return vload_half(0, (const half*)&bits);
})";
  constexpr const char* to_half = R"(ushort to_half(float number) {
  ushort bits;
  vstore_half_rte(number, 0, (half*)&bits);
  return bits;
})";
  return {
      {TG_OP_CONST, any, "({type}){imm}ul"},
      {TG_OP_CONST, floats, "as_{type}(({unsigned})0x{hex}ul) /* {number} */"},
      {TG_OP_SCALAR, integers, "({type})scalar{imm}"},
      {TG_OP_SCALAR, boolean, "scalar{imm} & 1"},
      {TG_OP_SCALAR, floats, "as_{type}(({unsigned})scalar{imm})"},
      {TG_OP_GROUP_ID, any, "get_group_id({imm})"},
      {TG_OP_LOCAL_ID, any, "get_local_id({imm})"},
      {TG_OP_BUFFER, any,
       "__global {const}{type}* {self} = (__global {const}{type}*)(buffer{imm} + offset{imm});",
       statement},
      {TG_OP_PRIVATE, any, "{type} {self}[{imm}] __attribute__((aligned(64)));", statement},
      {TG_OP_SHARED, any, "__local {type} {self}[{imm}] __attribute__((aligned(16)));", statement},
      {TG_OP_BARRIER, any, "barrier(CLK_LOCAL_MEM_FENCE);", statement},
      {TG_OP_SUBGROUP_XOR, any, "sub_group_shuffle_xor({a}, {imm}u)"},
      {TG_OP_CAST, integers, "({type})convert_int_sat({a})", value, floats},
      {TG_OP_CAST, dtype_set(TG_U32, TG_I64), "({type})convert_long_sat({a})", value, floats},
      {TG_OP_CAST, dtype_set(TG_U64),
       "{a} < 0 ? (ulong)convert_long_sat({a}) : convert_ulong_sat({a})", value, floats},
      {TG_OP_CAST, f32, "from_half({a})", value, f16, from_half},
      {TG_OP_CAST, f16, "to_half({a})", value, f32, to_half},
      {TG_OP_BITCAST, any, "as_{type}({a})"},
  };
}

/// A comparison of vectors yields -1 for true, in integers as wide as its operands.
std::string as_bool(const std::string& comparison) {
  return "as_{type}(-convert_char{lanes}(" + comparison + "))";
}

/// Signed overflow is undefined.
std::string wrapping(const std::string& sign) {
  return "as_{type}(as_{unsigned}({a}) " + sign + " as_{unsigned}({b}))";
}

/// Integer division is left to single lanes, as the hardware would leave it.
std::vector<sdk::Rule> vector_rules() {
  constexpr const char* from_half = R"({type} from_half{lanes}({from} bits) {
  return vload_half{lanes}(0, (const half*)&bits);
})";
  constexpr const char* to_half = R"({type} to_half{lanes}({from} numbers) {
  {type} bits;
  vstore_half{lanes}_rte(numbers, 0, (half*)&bits);
  return bits;
})";
  constexpr unsigned buffers = sdk::read_only_buffers | sdk::written_buffers;
  return {
      {TG_OP_LOAD, any, "vload{lanes}(0, {a} + {b})"},
      {TG_OP_STORE, any, "vstore{lanes}({c}, 0, {a} + {b});", statement},
      // Some drivers split vload and vstore, which promise no alignment.
      {TG_OP_LOAD, any, "*(__global const {type}*)({a} + {b})", value, any, "", buffers, true},
      {TG_OP_STORE, any, "*(__global {type}*)({a} + {b}) = {c};", statement, any, "", buffers,
       true},
      {TG_OP_VAR, any, "{type} {self} = {a};", statement},
      {TG_OP_GET, any, "{a}"},
      {TG_OP_SET, any, "{a} = {b};", statement},

      {TG_OP_CAST, floats, "convert_{type}({a})"},
      {TG_OP_CAST, integers, "convert_{type}({a})", value, integers | boolean},
      {TG_OP_CAST, integers & ~dtype_set(TG_U32, TG_I64, TG_U64),
       "convert_{type}(convert_int{lanes}_sat({a}))", value, floats},
      {TG_OP_CAST, boolean, as_bool("{a} != ({from})0")},
      {TG_OP_CAST, f32, "from_half{lanes}({a})", value, f16, from_half},
      {TG_OP_CAST, f16, "to_half{lanes}({a})", value, f32, to_half},
      {TG_OP_BITCAST, any, "as_{type}({a})"},

      {TG_OP_NEG, integers, "as_{type}(-as_{unsigned}({a}))"},
      {TG_OP_ADD, integers, wrapping("+")},
      {TG_OP_SUB, integers, wrapping("-")},
      {TG_OP_MUL, integers, wrapping("*")},
      {TG_OP_SHL, integers, wrapping("<<")},
      {TG_OP_SHR, integers, "{a} >> {b}"},
      {TG_OP_MAX, integers, "max({a}, {b})"},
      {TG_OP_MIN, integers, "min({a}, {b})"},
      {TG_OP_NOT, integers, "~{a}"},
      {TG_OP_NOT, boolean, "{a} ^ ({type})1"},
      {TG_OP_AND, any, "{a} & {b}"},
      {TG_OP_OR, any, "{a} | {b}"},
      {TG_OP_XOR, any, "{a} ^ {b}"},

      {TG_OP_EQ, any, as_bool("{a} == {b}")},
      {TG_OP_NE, any, as_bool("{a} != {b}")},
      {TG_OP_LT, any, as_bool("{a} < {b}")},
      {TG_OP_LE, any, as_bool("{a} <= {b}")},
      {TG_OP_SELECT, any, "convert_{unsigned}({a}) != ({unsigned})0 ? {b} : {c}"},

      {TG_OP_NEG, floats, "-{a}"},
      {TG_OP_ABS, floats, "fabs({a})"},
      {TG_OP_ADD, floats, "{a} + {b}"},
      {TG_OP_SUB, floats, "{a} - {b}"},
      {TG_OP_MUL, floats, "{a} * {b}"},
      {TG_OP_DIV, floats, "{a} / {b}"},
      {TG_OP_MULADD, floats, "{a} * {b} + {c}"},
      {TG_OP_MAX, floats, "({a} > {b}) | ({a} != {a}) ? {a} : {b}"},
      {TG_OP_MIN, floats, "({a} < {b}) | ({a} != {a}) ? {a} : {b}"},
      {TG_OP_SQRT, floats, "sqrt({a})"},
      {TG_OP_FLOOR, floats, "floor({a})"},
      {TG_OP_CEIL, floats, "ceil({a})"},
      {TG_OP_TRUNC, floats, "trunc({a})"},
      {TG_OP_RINT, floats, "rint({a})"},
  };
}

}  // namespace

sdk::Dialect dialect() {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types = {"uchar", "uchar", "char",   "ushort", "short", "uint",  "int",
                   "ulong", "long",  "ushort", "",       "float", "double"};
  dialect.widened = f16;
  // The core's own exp, tanh and so on give the same results on every driver.
  std::erase_if(dialect.rules, [](const sdk::Rule& rule) { return sdk::is_optional(rule.op); });
  for (sdk::Rule& rule : scalar_rules()) dialect.rules.push_back(std::move(rule));
  dialect.vectors = {.most_lanes = 16,
                     .lane = "{a}.s{hex}",
                     .pack = "({type})({elements})",
                     .splat = "(({type}){a})",
                     .all = "all({a} != ({type})0)",
                     .rules = vector_rules()};
  for (int dtype = 0; dtype < sdk::dtype_count; ++dtype) {
    if (!dialect.types[dtype].empty())
      dialect.vectors.types[dtype] = dialect.types[dtype] + "{lanes}";
  }
  return dialect;
}

}  // namespace tg::opencl
