// Kernels as code objects. A blob is one of those, followed by its sdk::Signature.
#pragma once

#include "tg/sdk/addresses.hpp"

namespace tg::amd {

std::string llvm_module(const tg_target& target, const tg_kernel& kernel,
                        const sdk::Signature& signature);

/// Makes a shared object of an object file, with lld. Throws if a symbol is undefined.
std::string link(std::string_view object);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);

}  // namespace tg::amd
