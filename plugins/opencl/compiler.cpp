#include "compiler.hpp"

#include <algorithm>

#include "tg/sdk/blob.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::opencl {
namespace {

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

std::string frame_of(const tg_target& target, const tg_kernel& kernel, const Signature& signature) {
  std::string frame = "#pragma OPENCL FP_CONTRACT OFF\n";
  if (sdk::has_dtype(target, TG_F64)) frame += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  frame +=
      "{globals}\n__kernel __attribute__((reqd_work_group_size({size_x}, {size_y}, {size_z})))\n";
  if (signature.subgroup_size > 0) {
    frame += "#ifdef cl_intel_required_subgroup_size\n__attribute__((intel_reqd_sub_group_size(" +
             std::to_string(signature.subgroup_size) + ")))\n#endif\n";
  }
  // The prefix keeps a kernel's name apart from OpenCL's own functions.
  return frame + "void tg_{name}(" + parameters_of(kernel) + ") {\n{body}}\n";
}

void write_blob(Signature signature, const std::string& entry, const std::string& source,
                const tg_compile_output& output) {
  entry.copy(signature.entry.data(), signature.entry.size() - 1);
  std::string blob;
  sdk::append_bytes(blob, signature);
  sdk::write(output.blob, blob + source);
  sdk::write(output.source, source);
}

}  // namespace

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const bool shuffles =
      std::ranges::count(sdk::instructions(*kernel), TG_OP_SUBGROUP_XOR, &tg_inst::op) > 0;
  Signature signature{kernel->binding_count, kernel->scalar_count,
                      std::to_array(kernel->group_size), shuffles ? target->subgroup_size : 0};
  sdk::Dialect language = dialect();
  if ((target->flags & TG_TARGET_FMA) != 0) {
    const sdk::Rule fused{TG_OP_MULADD, sdk::float_dtypes, "fma({a}, {b}, {c})"};
    language.rules.push_back(fused);
    language.vectors.rules.push_back(fused);
  }
  language.frame = frame_of(*target, *kernel, signature);
  write_blob(signature, std::string("tg_") + kernel->name, sdk::emit_source(*kernel, language),
             *output);
}

void compile_source(const tg_target* /*target*/, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output) {
  if (std::string_view(language) != "opencl") throw sdk::Failure(TG_DECLINED, "it is not OpenCL C");
  write_blob({.bindings = signature->binding_count,
              .scalars = signature->scalar_count,
              .group_size = std::to_array(signature->group_size),
              .takes_offsets = 0},
             signature->name, source, *output);
}

}  // namespace tg::opencl
