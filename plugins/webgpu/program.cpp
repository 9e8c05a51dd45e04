#include "program.hpp"

namespace tg::webgpu {
namespace {

/// One that the driver derived would leave out the bindings that the kernel does not use.
WGPUBindGroupLayout new_layout(WGPUDevice device, const Signature& signature) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](std::uint32_t binding, WGPUBufferBindingType type) {
    entries.push_back(
        {.binding = binding, .visibility = WGPUShaderStage_Compute, .buffer = {.type = type}});
  };
  for (std::uint32_t i = 0; i < signature.bindings; ++i)
    add(i, signature.writes(i) ? WGPUBufferBindingType_Storage
                               : WGPUBufferBindingType_ReadOnlyStorage);
  if (signature.scalars > 0) add(scalars_binding, WGPUBufferBindingType_Uniform);
  add(zero_binding, WGPUBufferBindingType_Uniform);
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(),
                                                 .entries = entries.data()};
  return gpu().wgpuDeviceCreateBindGroupLayout(device, &descriptor);
}

WGPUComputePipeline new_pipeline(WGPUDevice device, WGPUBindGroupLayout bindings,
                                 std::string_view source) {
  const WGPUShaderSourceWGSL wgsl{{.sType = WGPUSType_ShaderSourceWGSL}, to_view(source)};
  const WGPUShaderModuleDescriptor text{.nextInChain = &wgsl.chain};
  const Owned<WGPUShaderModule, &Driver::wgpuShaderModuleRelease> shader(
      gpu().wgpuDeviceCreateShaderModule(device, &text));
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1,
                                            .bindGroupLayouts = &bindings};
  const Owned<WGPUPipelineLayout, &Driver::wgpuPipelineLayoutRelease> layout(
      gpu().wgpuDeviceCreatePipelineLayout(device, &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = shader.get(), .entryPoint = to_view("main")}};
  return gpu().wgpuDeviceCreateComputePipeline(device, &descriptor);
}

}  // namespace
}  // namespace tg::webgpu

tg_program::tg_program(tg::webgpu::Connection& connection, tg::webgpu::Signature signature,
                       std::string_view source)
    : signature(signature),
      layout(tg::webgpu::new_layout(connection.device(), signature)),
      pipeline(tg::webgpu::new_pipeline(connection.device(), layout.get(), source)) {
  connection.check();
}
