#include "compiler.hpp"

#include <llvm-c/Target.h>

#include <mutex>

#include "tg/sdk/blob.hpp"
#include "tg/sdk/llvm_compiler.hpp"

namespace tg::amd {

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  static std::once_flag once;
  std::call_once(once, [] {
    sdk::catch_llvm_errors();
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  });
  const auto signature = sdk::Signature::of(*target, *kernel);
  std::string blob = link(sdk::compile_llvm(
      {.triple = "amdgcn-amd-amdhsa", .cpu = target->arch, .embeds_bitcode = true},
      llvm_module(*target, *kernel, signature), *output));
  sdk::append_bytes(blob, signature);
  sdk::write(output->blob, blob);
}

}  // namespace tg::amd
