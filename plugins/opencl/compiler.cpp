#include "compiler.hpp"

#include "tg/sdk/blob.hpp"

namespace tg::opencl {
namespace {

sdk::Dialect make_dialect() {
  constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                          integers = sdk::integer_dtypes;
  constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement;
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types = {"uchar", "uchar", "char", "ushort", "short", "uint",  "int",
                   "ulong", "long",  "",     "",       "float", "double"};
  // The core's own exp, tanh and so on give the same results on every driver.
  std::erase_if(dialect.rules, [](const sdk::Rule& rule) { return sdk::is_optional(rule.op); });
  dialect.rules.insert(
      dialect.rules.end(),
      {{TG_OP_CONST, any, "({type}){imm}ul"},
       {TG_OP_CONST, floats, "as_{type}(({unsigned})0x{hex}ul) /* {number} */"},
       {TG_OP_SCALAR, integers, "({type})scalar{imm}"},
       {TG_OP_SCALAR, sdk::dtype_set(TG_BOOL), "scalar{imm} & 1"},
       {TG_OP_SCALAR, floats, "as_{type}(({unsigned})scalar{imm})"},
       {TG_OP_GROUP_ID, any, "get_group_id({imm})"},
       {TG_OP_LOCAL_ID, any, "get_local_id({imm})"},
       {TG_OP_BUFFER, any,
        "__global {const}{type}* {self} = (__global {const}{type}*)(buffer{imm} + offset{imm});",
        statement},
       {TG_OP_SHARED, any, "__local {type} {self}[{imm}];", statement},
       {TG_OP_BARRIER, any, "barrier(CLK_LOCAL_MEM_FENCE);", statement},
       {TG_OP_CAST, integers, "({type})convert_int_sat({a})", value, floats},
       {TG_OP_CAST, sdk::dtype_set(TG_U32, TG_I64), "({type})convert_long_sat({a})", value, floats},
       {TG_OP_CAST, sdk::dtype_set(TG_U64),
        "{a} < 0 ? (ulong)convert_long_sat({a}) : convert_ulong_sat({a})", value, floats},
       {TG_OP_BITCAST, any, "as_{type}({a})"}});
  return dialect;
}

std::string parameters_of(const tg_kernel& kernel) {
  std::string text;
  const auto add = [&](const char* declaration, std::uint32_t number) {
    text += (text.empty() ? "\n    " : ",\n    ") + (declaration + std::to_string(number));
  };
  for (std::uint32_t i = 0; i < kernel.binding_count; ++i) {
    add((kernel.binding_access[i] & TG_WRITE) != 0 ? "__global uchar* restrict buffer"
                                                   : "__global const uchar* restrict buffer",
        i);
    add("ulong offset", i);
  }
  for (std::uint32_t i = 0; i < kernel.scalar_count; ++i) add("ulong scalar", i);
  return text.empty() ? "void" : text;
}

}  // namespace

const sdk::Dialect& dialect() {
  // Never destroyed: a kernel may be compiled from the destructor of a global.
  static const sdk::Dialect& dialect = *new sdk::Dialect(make_dialect());
  return dialect;
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  sdk::Dialect language = dialect();
  if ((target->flags & TG_TARGET_FMA) != 0)
    language.rules.push_back({TG_OP_MULADD, sdk::float_dtypes, "fma({a}, {b}, {c})"});
  // The prefix keeps a kernel's name apart from OpenCL's own functions.
  const std::string entry = std::string("tg_") + kernel->name;
  language.frame = std::string(sdk::has_dtype(*target, TG_F64)
                                   ? "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                                   : "") +
                   "#pragma OPENCL FP_CONTRACT OFF\n{globals}\n"
                   "__kernel __attribute__((reqd_work_group_size({size_x}, {size_y}, {size_z})))\n"
                   "void tg_{name}(" +
                   parameters_of(*kernel) + ") {\n{body}}\n";
  const std::string source = sdk::emit_source(*kernel, language);

  Signature signature{kernel->binding_count, kernel->scalar_count,
                      std::to_array(kernel->group_size)};
  entry.copy(signature.entry.data(), signature.entry.size() - 1);
  std::string blob;
  sdk::append_bytes(blob, signature);
  sdk::write(output->blob, blob + source);
  sdk::write(output->source, source);
}

}  // namespace tg::opencl
