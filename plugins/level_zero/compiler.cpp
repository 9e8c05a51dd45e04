#include "compiler.hpp"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "module_tables.hpp"
#include "program.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"
#include "tg/sdk/llvm_compiler.hpp"

namespace tg::level_zero {
namespace {

/// SPIR-V's vectors end at 16 lanes. And Intel's compiler, as of 22.43, crashes on OpLogicalEqual
/// and OpLogicalNotEqual of vectors, which the emitter may also use within another opcode.
bool needs_single_lanes(const tg_kernel& kernel, const std::string& module) {
  return std::ranges::any_of(sdk::instructions(kernel),
                             [](const tg_inst& inst) { return inst.lanes > 16; }) ||
         llvm::Regex("(xor|icmp [a-z]+) <[0-9]+ x i1>").match(module);
}

std::string spirv_of(const tg_target& target, const tg_kernel& kernel,
                     const tg_compile_output& output) {
  static std::once_flag once;
  std::call_once(once, [] {
    sdk::catch_llvm_errors();
    LLVMInitializeSPIRVTargetInfo();
    LLVMInitializeSPIRVTarget();
    LLVMInitializeSPIRVTargetMC();
    LLVMInitializeSPIRVAsmPrinter();
    // The option reaches only this plugin's own LLVM.
    constexpr std::array options{"tg", "--spirv-ext=+SPV_INTEL_subgroups"};
    LLVMParseCommandLineOptions(options.size(), options.data(), "");
  });
  const std::string module = llvm_module(target, kernel);
  const char* const passes = needs_single_lanes(kernel, module)
                                 ? "function(sroa,scalarizer,early-cse,adce)"
                                 : "function(sroa,early-cse,adce)";
  const auto generate = [&](const tg_compile_output& wanted, bool as_text) {
    const FreshModuleTables tables;
    return sdk::compile_llvm(
        {.triple = "spirv64v1.2-unknown-unknown", .is_textual = as_text, .only_passes = passes},
        module, wanted);
  };
  if (output.assembly != nullptr) generate({.assembly = output.assembly}, true);
  return generate({.source = output.source}, false);
}

}  // namespace

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const std::string spirv = spirv_of(*target, *kernel, *output);
  const std::optional<Found> found = device_of(*target);
  sdk::write(output->blob, found ? native_binary(*found, spirv) : spirv);
}

}  // namespace tg::level_zero
