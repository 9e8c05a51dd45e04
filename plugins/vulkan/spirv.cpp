#include "spirv.hpp"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <spirv-tools/libspirv.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>

#include "tg/sdk/entry.hpp"

namespace tg::vulkan {
namespace {

/// Forbids the driver to fuse or reorder float arithmetic. GLSL's `precise` would say the same, but
/// glslang spreads it over expressions in time that grows much faster than the kernel.
void forbid_contraction(Words& words) {
  constexpr std::size_t header_words = 5;
  constexpr std::uint32_t type_void = 19, type_function = 33, decorate = 71, no_contraction = 42;
  // OpFNegate, OpFAdd, OpFSub, OpFMul and OpFDiv.
  constexpr std::array<std::uint32_t, 5> arithmetic{127, 129, 131, 133, 136};
  Words decorations;
  std::size_t first_type = 0;
  for (std::size_t at = header_words; at < words.size(); at += words[at] >> 16) {
    const std::uint32_t op = words[at] & 0xFFFF;
    if (first_type == 0 && op >= type_void && op <= type_function) first_type = at;
    if (std::ranges::count(arithmetic, op) > 0)
      decorations.insert(decorations.end(), {3U << 16 | decorate, words[at + 2], no_contraction});
  }
  words.insert(words.begin() + static_cast<std::ptrdiff_t>(first_type), decorations.begin(),
               decorations.end());
}

}  // namespace

Words to_spirv(const std::string& source, const tg_target& target) {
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
    throw sdk::Failure(TG_ERROR, "glslang cannot compile it:\n" +
                                     std::string(glslang_shader_get_info_log(shader.get())));
  }
  const std::unique_ptr<glslang_program_t, void (*)(glslang_program_t*)> program(
      glslang_program_create(), glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(),
                           GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT) == 0) {
    throw sdk::Failure(TG_ERROR, "glslang cannot link it:\n" +
                                     std::string(glslang_program_get_info_log(program.get())));
  }
  glslang_spv_options_t options{.disable_optimizer = true};
  glslang_program_SPIRV_generate_with_options(program.get(), GLSLANG_STAGE_COMPUTE, &options);
  Words words(glslang_program_SPIRV_get_size(program.get()));
  glslang_program_SPIRV_get(program.get(), words.data());
  forbid_contraction(words);
  return words;
}

std::string disassemble(const Words& words) {
  const std::unique_ptr<spv_context_t, void (*)(spv_context)> context(
      spvContextCreate(SPV_ENV_VULKAN_1_2), spvContextDestroy);
  spv_text text = nullptr;
  if (spvBinaryToText(context.get(), words.data(), words.size(),
                      SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES, &text, nullptr) != SPV_SUCCESS) {
    throw sdk::Failure(TG_ERROR, "SPIRV-Tools cannot read what glslang made");
  }
  const std::unique_ptr<spv_text_t, void (*)(spv_text)> owned(text, spvTextDestroy);
  return {text->str, text->length};
}

}  // namespace tg::vulkan
