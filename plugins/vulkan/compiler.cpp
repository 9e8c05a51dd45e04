#include "compiler.hpp"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include <algorithm>
#include <glslang/SPIRV/spirv.hpp>
#include <memory>
#include <mutex>

#include "tg/sdk/blob.hpp"

namespace tg::vulkan {
namespace {

using Words = std::vector<std::uint32_t>;

std::string frame_of(const tg_kernel& kernel, const Signature& signature) {
  std::string frame = R"(#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
// {name}
layout(local_size_x = {size_x}, local_size_y = {size_y}, local_size_z = {size_z}) in;
)";
  const auto insts = sdk::instructions(kernel);
  for (const int dtype : {TG_F32, TG_F64}) {
    if (std::ranges::count(insts, dtype, &tg_inst::dtype) == 0) continue;
    frame += "spirv_execution_mode(capabilities = [" +
             std::to_string(spv::CapabilitySignedZeroInfNanPreserve) + "], " +
             std::to_string(spv::ExecutionModeSignedZeroInfNanPreserve) + ", " +
             std::to_string(sdk::bit_size(dtype)) + ");  // keeps NaN, infinity and signed zero\n";
  }
  const std::string scalars =
      " Scalars { uint64_t scalars[" + std::to_string(signature.scalars) + "]; };\n";
  if (signature.pushes_scalars()) frame += "layout(push_constant) uniform" + scalars;
  if (signature.binds_scalars())
    frame +=
        "layout(binding = " + std::to_string(signature.bindings) + ") readonly buffer" + scalars;
  return frame + "{globals}\nvoid main() {\n{body}}\n";
}

Words to_spirv(const std::string& source, const tg_target& target, const std::string& name) {
  static std::once_flag started;
  std::call_once(started, glslang_initialize_process);
  glslang_resource_t limits = *glslang_default_resource();
  limits.max_compute_work_group_size_x = static_cast<int>(target.max_group_size[0]);
  limits.max_compute_work_group_size_y = static_cast<int>(target.max_group_size[1]);
  limits.max_compute_work_group_size_z = static_cast<int>(target.max_group_size[2]);
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 450,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .resource = &limits};
  const std::unique_ptr<glslang_shader_t, void (*)(glslang_shader_t*)> shader(
      glslang_shader_create(&input), glslang_shader_delete);
  if (glslang_shader_preprocess(shader.get(), &input) == 0 ||
      glslang_shader_parse(shader.get(), &input) == 0) {
    throw sdk::Failure(TG_ERROR, "glslang cannot compile " + name + ":\n" +
                                     glslang_shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, void (*)(glslang_program_t*)> program(
      glslang_program_create(), glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(),
                           GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT) == 0) {
    throw sdk::Failure(TG_ERROR, "glslang cannot link " + name + ":\n" +
                                     glslang_program_get_info_log(program.get()));
  }
  glslang_program_SPIRV_generate(program.get(), GLSLANG_STAGE_COMPUTE);
  Words words(glslang_program_SPIRV_get_size(program.get()));
  glslang_program_SPIRV_get(program.get(), words.data());
  return words;
}

/// Forbids the driver to fuse or reorder float arithmetic. GLSL's `precise` would say the same, but
/// glslang spreads it over expressions in time that grows much faster than the kernel.
void forbid_contraction(Words& words) {
  constexpr std::size_t header_words = 5;
  Words decorations;
  std::size_t first_type = 0;
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> spv::WordCountShift) {
    const std::uint32_t op = words[at] & spv::OpCodeMask;
    if (first_type == 0 && op >= spv::OpTypeVoid && op <= spv::OpTypeFunction) first_type = at;
    if (op == spv::OpFAdd || op == spv::OpFSub || op == spv::OpFMul || op == spv::OpFDiv ||
        op == spv::OpFNegate) {
      decorations.insert(decorations.end(), {3U << spv::WordCountShift | spv::OpDecorate,
                                             words[at + 2], spv::DecorationNoContraction});
    }
  }
  words.insert(words.begin() + static_cast<std::ptrdiff_t>(first_type), decorations.begin(),
               decorations.end());
}

}  // namespace

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const Signature signature{kernel->binding_count, kernel->scalar_count};
  sdk::Dialect language = dialect();
  language.frame = frame_of(*kernel, signature);
  const std::string source = sdk::emit_source(*kernel, language);
  sdk::write(output->source, source);

  Words words = to_spirv(source, *target, kernel->name);
  forbid_contraction(words);
  std::string blob;
  sdk::append_bytes(blob, signature);
  blob.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
  sdk::write(output->blob, blob);
}

}  // namespace tg::vulkan
