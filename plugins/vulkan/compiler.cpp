#include "compiler.hpp"

#include <glslang/build_info.h>

#include <algorithm>

#include "spirv.hpp"
#include "target.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::vulkan {
namespace {

bool has_opcodes(const tg_kernel& kernel, int first, int last) {
  return std::ranges::any_of(sdk::instructions(kernel), [&](const tg_inst& inst) {
    return inst.op >= first && inst.op <= last;
  });
}

std::string extensions_of(const tg_kernel& kernel) {
  std::string text;
  const auto add = [&](const char* name) {
    text += std::string("#extension ") + name + " : require\n";
  };
  add("GL_EXT_shader_explicit_arithmetic_types");
  add("GL_EXT_shader_8bit_storage");
  add("GL_EXT_shader_16bit_storage");
  add("GL_EXT_spirv_intrinsics");
  if (has_opcodes(kernel, TG_OP_SUBGROUP_XOR, TG_OP_FRAGMENT_STORE))
    add("GL_KHR_shader_subgroup_shuffle");
  if (!has_opcodes(kernel, TG_OP_FRAGMENT_FILL, TG_OP_FRAGMENT_STORE)) return text;
  add("GL_KHR_cooperative_matrix");
  add("GL_KHR_memory_scope_semantics");
  return text + "#pragma use_vulkan_memory_model\n";
}

/// Vulkan does not say which invocations make a subgroup, so a kernel with subgroups takes its ids
/// from them. Full subgroups need a group of one axis.
std::string group_of(const Signature& signature) {
  if (!signature.has_subgroups()) {
    return R"(layout(local_size_x = {size_x}, local_size_y = {size_y}, local_size_z = {size_z}) in;
#define LOCAL_ID gl_LocalInvocationID
)";
  }
  return R"(layout(local_size_x = {size_x} * {size_y} * {size_z}) in;
#define POSITION (gl_SubgroupID * )" +
         std::to_string(signature.subgroup_size) + R"( + gl_SubgroupInvocationID)
#define LOCAL_ID (POSITION / uvec3(1, {size_x}, {size_x} * {size_y}) % uvec3({size_x}, {size_y}, {size_z}))
)";
}

std::string float_modes_of(const tg_target& target, const tg_kernel& kernel) {
  std::string text;
  const auto add = [&](spirv::FloatMode mode, int dtype, const char* effect) {
    text += "spirv_execution_mode(capabilities = [" + std::to_string(mode.capability) + "], " +
            std::to_string(mode.mode) + ", " + std::to_string(sdk::bit_size(dtype)) + ");  // " +
            effect + "\n";
  };
  const auto uses = [&](int dtype) {
    return std::ranges::count(sdk::instructions(kernel), dtype, &tg_inst::dtype) > 0;
  };
  const bool halves = uses(TG_F16);
  for (const int dtype : {TG_F16, TG_F32, TG_F64}) {
    // Float16 is computed in Float32.
    if (uses(dtype) || (halves && dtype == TG_F32))
      add(spirv::signed_zero_inf_nan_preserve, dtype, "keeps NaN, infinity and signed zero");
    // Some devices allow only one way of rounding for all widths.
    if (halves && sdk::has_dtype(target, dtype))
      add(spirv::rounding_mode_rte, dtype, "rounds to the nearest");
  }
  if (halves && keeps_float16_denormals(target))
    add(spirv::denorm_preserve, TG_F16, "keeps denormals");
  return text;
}

std::string scalars_of(const Signature& signature) {
  const std::string block =
      " Scalars { uint64_t scalars[" + std::to_string(signature.scalars) + "]; };\n";
  if (signature.pushes_scalars()) return "layout(push_constant) uniform" + block;
  if (!signature.binds_scalars()) return "";
  return "layout(binding = " + std::to_string(signature.bindings) + ") readonly buffer" + block;
}

}  // namespace

bool compiles_matrices() { return GLSLANG_VERSION_MAJOR >= 13; }

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const bool has_subgroups = has_opcodes(*kernel, TG_OP_SUBGROUP_XOR, TG_OP_FRAGMENT_STORE);
  const Signature signature{kernel->binding_count, kernel->scalar_count,
                            has_subgroups ? target->subgroup_size : 0};
  sdk::Dialect language = dialect();
  language.frame = "#version 450\n" + extensions_of(*kernel) + "// {name}\n" + group_of(signature) +
                   float_modes_of(*target, *kernel) + scalars_of(signature) +
                   "{globals}\nvoid main() {\n{body}}\n";
  const std::string source =
      sdk::emit_source(*kernel, language, {target->fragments, target->fragment_count});
  sdk::write(output->source, source);

  const Words words = to_spirv(source, *target);
  if (output->assembly != nullptr) sdk::write(output->assembly, disassemble(words));
  std::string blob;
  sdk::append_bytes(blob, signature);
  blob.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
  sdk::write(output->blob, blob);
}

}  // namespace tg::vulkan
