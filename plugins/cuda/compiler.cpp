#include "compiler.hpp"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>

#include <mutex>

#include "nvrtc.hpp"
#include "target.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/dtype.hpp"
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

}  // namespace

std::uint32_t padded_bytes(const tg_inst& array) {
  const std::uint64_t bytes = array.imm * sdk::byte_size(array.dtype);
  return (bytes + memory_alignment - 1) / memory_alignment * memory_alignment;
}

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const Chip& chip = chip_named(target->arch);
  Signature signature{kernel->binding_count, kernel->scalar_count,
                      std::to_array(kernel->group_size)};
  for (const tg_inst& inst : sdk::instructions(*kernel)) {
    if (inst.op == TG_OP_SHARED) signature.shared_bytes += padded_bytes(inst);
  }
  // The prefix keeps a kernel's name apart from the words of PTX and of CUDA C.
  const std::string entry = std::string("tg_") + kernel->name;
  entry.copy(signature.entry.data(), signature.entry.size() - 1);

  std::string ptx;
  if (target->renderer == source_renderer) {
    const std::string source = cuda_source(*target, *kernel, entry);
    sdk::write(output->source, source);
    ptx = compile_with_nvrtc(chip, source);
    sdk::write(output->assembly, ptx);
  } else {
    ptx = compile_with_llvm(chip, llvm_module(*target, *kernel, entry), *output);
  }
  std::string blob;
  sdk::append_bytes(blob, signature);
  sdk::write(output->blob, blob + ptx);
}

}  // namespace tg::cuda
