// MSL 3.1. A Bool is a uchar that holds 0 or 1. Vectors only move memory, since the GPU computes
// one lane at a time.
#include "compiler.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::metal {
namespace {

using sdk::dtype_set;
constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                        integers = sdk::integer_dtypes;
constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement;

constexpr const char* frame = R"(#include <metal_stdlib>
#pragma METAL fp contract(off)
using namespace metal;

[[max_total_threads_per_threadgroup({size_x} * {size_y} * {size_z})]]
kernel void tg_{name}({parameters}) {
{body}}
)";

std::vector<sdk::Rule> scalar_rules() {
  constexpr const char* load_fragment = "{type} {self};\n  simdgroup_load({self}, {a} + {b}, {c});";
  return {
      {TG_OP_CONST, any, "({type}){imm}ul"},
      {TG_OP_CONST, floats, "as_type<{type}>(({unsigned})0x{hex}u) /* {number} */"},
      {TG_OP_SCALAR, floats, "as_type<{type}>(({unsigned})scalars[{imm}])"},
      {TG_OP_GROUP_ID, any, "group.{axis}"},
      {TG_OP_LOCAL_ID, any, "local.{axis}"},
      {TG_OP_BUFFER, any, "device {const}{type}* {self} [[buffer({imm})]]", sdk::Place::Parameter},
      {TG_OP_SHARED, any, "alignas(32) threadgroup {type} {self}[{imm}];", statement},
      {TG_OP_BARRIER, any, "threadgroup_barrier(mem_flags::mem_threadgroup);", statement},

      {TG_OP_BITCAST, any, "as_type<{type}>({a})"},
      {TG_OP_CAST, integers, "({type})(int){a}", value, floats},
      {TG_OP_CAST, dtype_set(TG_U32, TG_I64), "({type})(long){a}", value, floats},
      {TG_OP_CAST, dtype_set(TG_U64), "{a} < 0 ? (ulong)(long){a} : (ulong){a}", value, floats},
      {TG_OP_MULADD, floats, "fma({a}, {b}, {c})"},
      {TG_OP_SQRT, floats, "precise::sqrt({a})"},

      // A shuffle takes neither bfloat nor 64 bits.
      {TG_OP_SUBGROUP_XOR, any, "simd_shuffle_xor({a}, {imm})"},
      {TG_OP_SUBGROUP_XOR, dtype_set(TG_BF16),
       "as_type<bfloat>(simd_shuffle_xor(as_type<ushort>({a}), {imm}))"},
      {TG_OP_SUBGROUP_XOR, dtype_set(TG_U64, TG_I64),
       "as_type<{type}>(simd_shuffle_xor(as_type<uint2>({a}), {imm}))"},
      {TG_OP_FRAGMENT_FILL, any, "make_filled_simdgroup_matrix<{element}, {m}, {n}>({a})"},
      {TG_OP_FRAGMENT_LEFT, any, load_fragment, statement},
      {TG_OP_FRAGMENT_RIGHT, any, load_fragment, statement},
      {TG_OP_FRAGMENT_MMA, any,
       "{type} {self};\n  simdgroup_multiply_accumulate({self}, {a}, {b}, {c});", statement},
      {TG_OP_FRAGMENT_STORE, any, "simdgroup_store({c}, {a} + {b}, {d});", statement},
  };
}

std::vector<sdk::Rule> vector_rules() {
  std::vector<sdk::Rule> rules;
  for (const auto& [space, memories] :
       {std::pair{"device", sdk::read_only_buffers | sdk::written_buffers},
        {"threadgroup", sdk::shared_memory}}) {
    const std::string cast = std::string("*reinterpret_cast<") + space;
    rules.push_back(
        {TG_OP_LOAD, any, cast + " const {type}*>({a} + {b})", value, any, "", memories, true});
    rules.push_back({TG_OP_STORE, any, cast + " {type}*>({a} + {b}) = {c};", statement, any, "",
                     memories, true});
  }
  return rules;
}

}  // namespace

sdk::Dialect dialect() {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types = {"uchar", "uchar", "char", "ushort", "short", "uint", "int",
                   "ulong", "long",  "half", "bfloat", "float", ""};
  dialect.frame = frame;
  dialect.widened = sdk::half_dtypes;
  // Metal's own exp, sin and so on are allowed larger errors than the core's.
  std::erase_if(dialect.rules, [](const sdk::Rule& rule) { return sdk::is_optional(rule.op); });
  for (sdk::Rule& rule : scalar_rules()) dialect.rules.push_back(std::move(rule));
  dialect.vectors = {
      .most_lanes = 4, .lane = "{a}.{axis}", .pack = "{type}{{elements}}", .rules = vector_rules()};
  for (int dtype = 0; dtype <= TG_F32; ++dtype)
    dialect.vectors.types[dtype] = dialect.types[dtype] + "{lanes}";
  dialect.fragment_types.fill("simdgroup_matrix<{element}, 8, 8>");
  return dialect;
}

}  // namespace tg::metal
