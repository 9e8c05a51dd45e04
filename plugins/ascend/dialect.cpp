// The scalar unit has no double, no arithmetic on half types, no rounding functions, and no cast
// between a float and an unsigned integer. The tg_ functions are in source.cpp.
#include "source.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::ascend {
namespace {

std::vector<sdk::Rule> scalar_rules() {
  using sdk::dtype_set;
  constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                          integers = sdk::integer_dtypes, boolean = dtype_set(TG_BOOL),
                          f32 = dtype_set(TG_F32), bf16 = dtype_set(TG_BF16);
  constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement;
  constexpr unsigned buffers = sdk::read_only_buffers | sdk::written_buffers;
  return {
      {TG_OP_CONST, floats, "tg_bits<{type}>(({unsigned})0x{hex}u) /* {number} */"},
      {TG_OP_SCALAR, integers, "({type})s{imm}"},
      {TG_OP_SCALAR, boolean, "s{imm} & 1"},
      {TG_OP_SCALAR, floats, "tg_bits<{type}>(({unsigned})s{imm})"},
      {TG_OP_GROUP_ID, any, "group{imm}"},

      {TG_OP_BUFFER, any,
       "GlobalTensor<{type}> {self};\n{self}.SetGlobalBuffer((__gm__ {type}*)b{imm});", statement},
      {TG_OP_LOAD, any, "{a}.GetValue({b})", value, any, "", buffers},
      {TG_OP_STORE, any, "{a}.SetValue({b}, {c});", statement, any, "", buffers},

      {TG_OP_BITCAST, any, "tg_bits<{type}>({a})"},
      {TG_OP_CAST, f32, "(float)(int64_t){a}", value, (integers & ~sdk::signed_dtypes) | boolean},
      {TG_OP_CAST, f32, "tg_from_u64({a})", value, dtype_set(TG_U64)},
      {TG_OP_CAST, integers, "({type})tg_truncate({a})", value, f32},
      {TG_OP_CAST, f32, "tg_bits<float>((uint32_t){a} << 16)", value, bf16},
      {TG_OP_CAST, bf16, "tg_to_bf16({a})", value, f32},
      {TG_OP_ABS, f32, "tg_abs({a})"},
      {TG_OP_RINT, f32, "tg_rint({a})"},
      {TG_OP_FLOOR, f32, "tg_floor({a})"},
      {TG_OP_CEIL, f32, "-tg_floor(-{a})"},
      {TG_OP_TRUNC, f32, "{a} < 0 ? -tg_floor(-{a}) : tg_floor({a})"},
  };
}

sdk::Dialect make_dialect() {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types[TG_F16] = "half";
  dialect.types[TG_BF16] = "uint16_t";
  dialect.types[TG_F64].clear();
  dialect.widened = sdk::half_dtypes;
  for (sdk::Rule& rule : scalar_rules()) dialect.rules.push_back(std::move(rule));
  return dialect;
}

}  // namespace

const sdk::Dialect& scalar_dialect() {
  // Never destroyed: a kernel may be compiled from the destructor of a global.
  static const sdk::Dialect& table = *new sdk::Dialect(make_dialect());
  return table;
}

std::string_view element_type(int dtype) {
  if (dtype == TG_BF16) return "bfloat16_t";
  return scalar_dialect().types[dtype];
}

Phase scalar_phase(const tg_kernel& kernel, const Chip& chip) {
  const std::vector<std::string> statements = sdk::emit_statements(kernel, scalar_dialect());
  std::string memories, work;
  for (std::uint32_t i = 0; i < kernel.inst_count; ++i)
    (sdk::is_memory(kernel.insts[i].op) ? memories : work) += statements[i];
  Phase phase{fmt::format("tg_{}", kernel.name), Unit::Vector, 1, memories};
  for (const int axis : {2, 1, 0})
    add_line(phase.body, "for (int64_t group{0} = 0; group{0} < groups{0}; ++group{0}) {{", axis);
  phase.body += work + "}\n}\n}\n";
  if (chip.core.flushes_scalar_cache) {
    phase.body +=
        "GlobalTensor<uint8_t> all;\n"
        "DataCacheCleanAndInvalid<uint8_t, CacheLine::ENTIRE_DATA_CACHE>(all);\n";
  }
  return phase;
}

}  // namespace tg::ascend
