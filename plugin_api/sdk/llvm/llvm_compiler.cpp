#include "tg/sdk/llvm_compiler.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Support/ErrorHandling.h>

#include <memory>
#include <mutex>

#include "tg/sdk/entry.hpp"

/// The linker sends the registration of the plugin's static destructors here, so that none runs.
/// LLVM has to work in the destructor of a global, and in a thread that compiles during `exit`.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}

namespace tg::sdk {
namespace {

/// The core has vectorised and unrolled. What is left is to put variables in registers, and to
/// simplify and hoist index arithmetic; the code generator then reduces its strength.
constexpr const char* passes =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),"
    "early-cse<memssa>)";

/// An exception from inside LLVM skips its cleanups, and leaves objects that cannot be destroyed.
thread_local bool llvm_gave_up = false;

template <auto Dispose>
struct Disposer {
  void operator()(auto* object) const {
    if (!llvm_gave_up) Dispose(object);
  }
};

template <typename Handle, auto Dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Disposer<Dispose>>;
using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;
using Module = Owned<LLVMModuleRef, LLVMDisposeModule>;
using Buffer = Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer>;
using Message = Owned<char*, LLVMDisposeMessage>;

[[noreturn]] void fail(const std::string& cause) { throw Failure(TG_ERROR, "LLVM: " + cause); }

/// Runs a call that takes a place for its message, and returns true if it has failed.
void check(const auto& call) {
  char* text = nullptr;
  const bool failed = call(&text) != 0;
  const Message message(text);
  if (failed) fail(text != nullptr ? text : "no reason was given");
}

void collect_error(LLVMDiagnosticInfoRef diagnostic, void* errors) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError) return;
  *static_cast<std::string*>(errors) += Message(LLVMGetDiagInfoDescription(diagnostic)).get();
}

Machine create(const LlvmMachine& machine) {
  LLVMTargetRef target = nullptr;
  check(
      [&](char** text) { return LLVMGetTargetFromTriple(machine.triple.c_str(), &target, text); });
  return Machine(LLVMCreateTargetMachine(
      target, machine.triple.c_str(), machine.cpu.c_str(), machine.features.c_str(),
      machine.only_passes != nullptr ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault, LLVMRelocPIC,
      LLVMCodeModelDefault));
}

Module parse(LLVMContextRef context, const std::string& text, LLVMTargetMachineRef machine) {
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(LLVMCreateTargetDataLayout(machine));
  const std::string whole =
      std::string("target triple = \"") + Message(LLVMGetTargetMachineTriple(machine)).get() +
      "\"\ntarget datalayout = \"" + Message(LLVMCopyStringRepOfTargetData(layout.get())).get() +
      "\"\n" + text;
  const Buffer buffer(LLVMCreateMemoryBufferWithMemoryRange(whole.data(), whole.size(), "tg", 1));
  LLVMModuleRef parsed = nullptr;
  check([&](char** why) { return LLVMParseIRInContext2(context, buffer.get(), &parsed, why); });
  Module module(parsed);
  check([&](char** why) { return LLVMVerifyModule(parsed, LLVMReturnStatusAction, why); });
  return module;
}

void optimize(LLVMModuleRef module, const char* pipeline, LLVMTargetMachineRef machine) {
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options.get())) {
    fail(Owned<char*, LLVMDisposeErrorMessage>(LLVMGetErrorMessage(error)).get());
  }
}

void embed_bitcode(LLVMModuleRef module, const Buffer& bitcode) {
  LLVMValueRef bytes =
      LLVMConstStringInContext2(LLVMGetModuleContext(module), LLVMGetBufferStart(bitcode.get()),
                                LLVMGetBufferSize(bitcode.get()), 1);
  LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(bytes), "bitcode");
  LLVMSetInitializer(global, bytes);
  LLVMSetGlobalConstant(global, 1);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetSection(global, ".llvmbc");
}

/// It changes the module.
std::string generate(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type) {
  LLVMMemoryBufferRef written = nullptr;
  check([&](char** text) {
    return LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, text, &written);
  });
  const Buffer buffer(written);
  return {LLVMGetBufferStart(written), LLVMGetBufferSize(written)};
}

}  // namespace

void catch_llvm_errors() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
      llvm_gave_up = true;
      fail(reason);
    });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) {
      llvm_gave_up = true;
      throw std::bad_alloc();
    });
  });
}

std::string compile_llvm(const LlvmMachine& machine, const std::string& module_text,
                         const tg_compile_output& output) {
  llvm_gave_up = false;
  std::string errors;
  const Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
  LLVMContextSetDiagnosticHandler(context.get(), collect_error, &errors);
  const Machine generator = create(machine);
  const Module module = parse(context.get(), module_text, generator.get());
  optimize(module.get(), machine.only_passes != nullptr ? machine.only_passes : passes,
           generator.get());
  // Printing the assembly leaves marks in the context, which would get into the bitcode.
  const Buffer bitcode(machine.embeds_bitcode ? LLVMWriteBitcodeToMemoryBuffer(module.get())
                                              : nullptr);
  if (output.source != nullptr) {
    write(output.source, Message(LLVMPrintModuleToString(module.get())).get());
  }
  if (output.assembly != nullptr && !machine.is_textual) {
    const Machine printer = create(machine);
    LLVMSetTargetMachineAsmVerbosity(printer.get(), 1);
    const Module copy(LLVMCloneModule(module.get()));
    write(output.assembly, generate(copy.get(), printer.get(), LLVMAssemblyFile));
  }
  if (bitcode) embed_bitcode(module.get(), bitcode);
  std::string code = generate(module.get(), generator.get(),
                              machine.is_textual ? LLVMAssemblyFile : LLVMObjectFile);
  if (!errors.empty()) fail(errors);
  if (machine.is_textual) write(output.assembly, code);
  return code;
}

}  // namespace tg::sdk
