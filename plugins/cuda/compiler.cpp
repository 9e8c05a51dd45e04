#include "compiler.hpp"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>

#include <mutex>

#include "nvrtc.hpp"
#include "target.hpp"
#include "tg/sdk/addresses.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/llvm_compiler.hpp"

namespace tg::cuda {
namespace {

std::string compile_with_llvm(const Chip& chip, const std::string& module,
                              const tg_compile_output& output) {
  static std::once_flag once;
  std::call_once(once, [] {
    sdk::catch_llvm_errors();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // Shared addresses of 32 bits save registers. The option reaches only this plugin's own LLVM.
    constexpr std::array options{"tg", "--nvptx-short-ptr"};
    LLVMParseCommandLineOptions(options.size(), options.data(), "");
  });
  return sdk::compile_llvm(
      {"nvptx64-nvidia-cuda", chip.name(), "+ptx" + std::to_string(chip.ptx_version), true}, module,
      output);
}

void write_blob(const sdk::Signature& signature, const std::string& ptx,
                const tg_compile_output& output) {
  std::string blob;
  sdk::append_bytes(blob, signature);
  sdk::write(output.blob, blob + ptx);
}

std::string compile_cuda_c(const Chip& chip, const std::string& source,
                           const tg_compile_output& output) {
  sdk::write(output.source, source);
  std::string ptx = compile_with_nvrtc(chip, source);
  sdk::write(output.assembly, ptx);
  return ptx;
}

}  // namespace

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const Chip chip = chip_named(target->arch);
  const auto signature = sdk::Signature::of(*target, *kernel);
  const std::string entry = signature.entry.data();
  const std::string ptx =
      target->renderer == source_renderer
          ? compile_cuda_c(chip, cuda_source(*target, *kernel, entry), *output)
          : compile_with_llvm(chip, llvm_module(*target, *kernel, entry), *output);
  write_blob(signature, ptx, *output);
}

void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output) try {
  if (std::string_view(language) != "cuda") throw sdk::Failure(TG_DECLINED, "it is not CUDA C");
  write_blob(sdk::Signature::of(*target, *signature, ""),
             compile_cuda_c(chip_named(target->arch), source, *output), *output);
} catch (const sdk::Failure& failure) {
  if (failure.status() != TG_NO_DEVICE) throw;
  throw sdk::Failure(TG_DECLINED, failure.what());
}

}  // namespace tg::cuda
