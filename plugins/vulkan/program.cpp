#include "program.hpp"

#include "spirv.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::vulkan {

tg_program load_program(VkDevice device, std::string_view blob) {
  tg_program program{sdk::take<Signature>(blob)};
  const Signature& signature = program.signature;
  if (blob.size() % 4 != 0 || sdk::read_at<std::uint32_t>(blob, 0) != spirv::magic_number) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a compiled kernel is not SPIR-V");
  }
  Words words(blob.size() / 4);
  std::memcpy(words.data(), blob.data(), blob.size());
  const Owned<VkShaderModule, &Driver::vkDestroyShaderModule> shader(
      device, "vkCreateShaderModule", vk().vkCreateShaderModule,
      VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                               .codeSize = blob.size(),
                               .pCode = words.data()});

  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (std::uint32_t i = 0; i < signature.descriptors(); ++i)
    bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  program.set_layout = {
      device, "vkCreateDescriptorSetLayout", vk().vkCreateDescriptorSetLayout,
      VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                      .bindingCount = signature.descriptors(),
                                      .pBindings = bindings.data()}};
  const VkPushConstantRange scalars{VK_SHADER_STAGE_COMPUTE_BIT, 0, signature.scalars * 8};
  program.layout = {
      device, "vkCreatePipelineLayout", vk().vkCreatePipelineLayout,
      VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                 .setLayoutCount = 1,
                                 .pSetLayouts = &program.set_layout.get(),
                                 .pushConstantRangeCount = signature.pushes_scalars() ? 1U : 0U,
                                 .pPushConstantRanges = &scalars}};
  const auto create_one = [](VkDevice owner, const VkComputePipelineCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
    return vk().vkCreateComputePipelines(owner, VK_NULL_HANDLE, 1, info, allocator, pipeline);
  };
  VkPipelineShaderStageCreateFlags flags = 0;
  if (signature.has_subgroups()) flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  program.pipeline = {device, "vkCreateComputePipelines", create_one,
                      VkComputePipelineCreateInfo{
                          .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                          .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                    .flags = flags,
                                    .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                    .module = shader.get(),
                                    .pName = "main"},
                          .layout = program.layout.get()}};
  return program;
}

}  // namespace tg::vulkan
