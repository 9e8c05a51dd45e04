// From the text of LLVM IR to an object file.
#pragma once

#include <string>

#include "tg/plugin.h"

namespace tg::sdk {

struct LlvmMachine {
  std::string triple;
  std::string cpu;
  /// Such as "+avx2,-avx512f".
  std::string features;
  /// Whether its code is assembly text, as PTX is, and has no object file.
  bool is_textual = false;
  /// Whether the optimised IR goes into the section .llvmbc, as with clang's -fembed-bitcode.
  bool embeds_bitcode = false;
  /// For code that another compiler optimises, as SPIR-V is: the only passes to run. The usual ones
  /// would bring in types that it lacks, such as integers of 4 bits.
  const char* only_passes = nullptr;
};

/// Makes LLVM throw a Failure where it would end the process. Call it before any other use of LLVM.
void catch_llvm_errors();

/// Returns the object file or the text, and writes the output's source and assembly. The plugin has
/// registered the machine's target with LLVM. Any thread may call it.
std::string compile_llvm(const LlvmMachine& machine, const std::string& module_text,
                         const tg_compile_output& output);

}  // namespace tg::sdk
