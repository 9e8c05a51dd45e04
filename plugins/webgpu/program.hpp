// A compute pipeline.
#pragma once

#include "compiler.hpp"
#include "connection.hpp"

struct tg_program {
  tg_program(tg::webgpu::Connection& connection, tg::webgpu::Signature signature,
             std::string_view source);

  tg::webgpu::Signature signature;
  tg::webgpu::Owned<WGPUBindGroupLayout, &tg::webgpu::Driver::wgpuBindGroupLayoutRelease> layout;
  tg::webgpu::Owned<WGPUComputePipeline, &tg::webgpu::Driver::wgpuComputePipelineRelease> pipeline;
};
