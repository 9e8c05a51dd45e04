// Kernels as PTX. A blob is an sdk::Signature followed by the PTX, which the driver assembles.
// All shared memory is dynamic, since static memory ends at 48 KiB.
#pragma once

#include <string>

#include "tg/plugin.h"

namespace tg::cuda {

/// The two renderers.
std::string llvm_module(const tg_target& target, const tg_kernel& kernel, const std::string& entry);
std::string cuda_source(const tg_target& target, const tg_kernel& kernel, const std::string& entry);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);
/// Takes CUDA C, and declines if there is no NVRTC.
void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output);

}  // namespace tg::cuda
