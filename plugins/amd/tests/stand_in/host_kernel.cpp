// From AMDGPU's IR to a function of the host.
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

#include <bit>

#include "kernel.hpp"

namespace stand_in {
namespace {

void require_success(LLVMErrorRef error) {
  if (error != nullptr) require(false, LLVMGetErrorMessage(error));
}

/// x86 returns a bfloat16 in the low bits of a float's register. GCC 12's library lacks this.
float round_to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::bit_cast<float>(value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

LLVMOrcLLJITRef start_jit() {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  const char* triple = LLVMGetDefaultTargetTriple();
  LLVMTargetRef target = nullptr;
  LLVMGetTargetFromTriple(triple, &target, nullptr);
  // The host's own conversions to bfloat16 would flush denormals.
  const std::string features = LLVMGetHostCPUFeatures() + std::string(",-avx512f,-avxneconvert");
  LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
  LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
      builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(LLVMCreateTargetMachine(
                   target, triple, "", features.c_str(), LLVMCodeGenLevelNone, LLVMRelocPIC,
                   LLVMCodeModelSmall)));
  LLVMOrcLLJITRef jit = nullptr;
  require_success(LLVMOrcCreateLLJIT(&jit, builder));
  LLVMOrcCSymbolMapPair symbol{LLVMOrcLLJITMangleAndIntern(jit, "__truncsfbf2"),
                               {reinterpret_cast<std::uintptr_t>(&round_to_bfloat), {}}};
  require_success(
      LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit), LLVMOrcAbsoluteSymbols(&symbol, 1)));
  return jit;
}

std::string_view name_of(LLVMValueRef value) {
  std::size_t length = 0;
  const char* name = LLVMGetValueName2(value, &length);
  return {name, length};
}

class Translator {
 public:
  Translator(LLVMModuleRef module, const CodeObject& code)
      : module_(module),
        code_(code),
        context_(LLVMGetModuleContext(module)),
        builder_(LLVMCreateBuilderInContext(context_), LLVMDisposeBuilder),
        word_(LLVMInt64TypeInContext(context_)),
        pointer_(LLVMPointerTypeInContext(context_, 0)),
        kernel_(LLVMGetNamedFunction(module, code.name.c_str())) {
    require(kernel_ != nullptr && LLVMCountParams(kernel_) == code.is_address.size(),
            "the IR is that of the kernel");
  }

  void translate(const std::string& entry) {
    LLVMSetFunctionCallConv(kernel_, LLVMCCallConv);
    LLVMSetVisibility(kernel_, LLVMDefaultVisibility);
    LLVMSetLinkage(kernel_, LLVMInternalLinkage);
    if (LLVMValueRef shared = LLVMGetFirstGlobal(module_)) {
      LLVMReplaceAllUsesWith(shared, LLVMConstIntToPtr(number(shared_base), LLVMTypeOf(shared)));
      LLVMDeleteGlobal(shared);
    }
    std::vector<LLVMValueRef> instructions;
    for (auto* block = LLVMGetFirstBasicBlock(kernel_); block;
         block = LLVMGetNextBasicBlock(block)) {
      for (auto* each = LLVMGetFirstInstruction(block); each; each = LLVMGetNextInstruction(each))
        instructions.push_back(each);
    }
    LLVMPositionBuilderBefore(b(), instructions[0]);
    slots_ = LLVMBuildAlloca(b(), LLVMArrayType2(word_, sizeof(Slots) / 8), "");
    LLVMSetAlignment(slots_, sizeof(Slot));
    for (LLVMValueRef each : instructions) {
      LLVMPositionBuilderBefore(b(), each);
      if (LLVMIsALoadInst(each) != nullptr) redirect_access(each, 0, LLVMTypeOf(each));
      if (LLVMIsAStoreInst(each) != nullptr)
        redirect_access(each, 1, LLVMTypeOf(LLVMGetOperand(each, 0)));
      if (LLVMIsACallInst(each) != nullptr) redirect_call(each);
    }
    add_entry(entry);
  }

 private:
  LLVMBuilderRef b() const { return builder_.get(); }
  LLVMValueRef number(std::uint64_t value) const { return LLVMConstInt(word_, value, 0); }

  LLVMValueRef call_host(auto* function, std::vector<LLVMValueRef> arguments) const {
    std::vector<LLVMTypeRef> types;
    for (LLVMValueRef argument : arguments) types.push_back(LLVMTypeOf(argument));
    return LLVMBuildCall2(
        b(), LLVMFunctionType(pointer_, types.data(), types.size(), 0),
        LLVMConstIntToPtr(number(reinterpret_cast<std::uintptr_t>(function)), pointer_),
        arguments.data(), arguments.size(), "");
  }

  LLVMValueRef at_offset(LLVMValueRef start, std::uint64_t bytes) const {
    LLVMValueRef offset = number(bytes);
    return LLVMBuildGEP2(b(), LLVMInt8TypeInContext(context_), start, &offset, 1, "");
  }

  void redirect_access(LLVMValueRef access, unsigned slot, LLVMTypeRef type) const {
    LLVMValueRef address = LLVMGetOperand(access, slot);
    const unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(address));
    if (space != global_space && space != shared_space) return;
    const std::uint64_t bytes = LLVMStoreSizeOfType(LLVMGetModuleDataLayout(module_), type);
    LLVMSetOperand(access, slot,
                   call_host(locate, {number(space), LLVMBuildPtrToInt(b(), address, word_, ""),
                                      number(bytes), number(LLVMGetAlignment(access))}));
    LLVMSetAlignment(access, 1);
  }

  static bool is_fence(LLVMValueRef instruction, LLVMAtomicOrdering ordering) {
    return LLVMIsAFenceInst(instruction) != nullptr && LLVMGetOrdering(instruction) == ordering;
  }

  void redirect_call(LLVMValueRef call) const {
    constexpr std::string_view prefix = "llvm.amdgcn.";
    const std::string_view name = name_of(LLVMGetCalledValue(call));
    if (!name.starts_with(prefix)) return;
    require(!name.ends_with("s.barrier") ||
                (is_fence(LLVMGetPreviousInstruction(call), LLVMAtomicOrderingRelease) &&
                 is_fence(LLVMGetNextInstruction(call), LLVMAtomicOrderingAcquire)),
            "a barrier lies between fences");
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); ++i)
      LLVMBuildStore(b(), LLVMGetOperand(call, i), at_offset(slots_, i * sizeof(Slot)));
    call_host(call_intrinsic,
              {number(intrinsic_number(name.substr(prefix.size()), code_.arch)), slots_});
    if (LLVMGetTypeKind(LLVMTypeOf(call)) != LLVMVoidTypeKind) {
      LLVMReplaceAllUsesWith(call,
                             LLVMBuildLoad2(b(), LLVMTypeOf(call),
                                            at_offset(slots_, sizeof(Slots) - sizeof(Slot)), ""));
    }
    LLVMInstructionEraseFromParent(call);
  }

  void add_entry(const std::string& name) {
    LLVMValueRef entry = LLVMAddFunction(
        module_, name.c_str(), LLVMFunctionType(LLVMVoidTypeInContext(context_), &pointer_, 1, 0));
    LLVMPositionBuilderAtEnd(b(), LLVMAppendBasicBlockInContext(context_, entry, ""));
    std::vector<LLVMValueRef> arguments(LLVMCountParams(kernel_));
    for (unsigned i = 0; i < arguments.size(); ++i) {
      arguments[i] = LLVMBuildLoad2(b(), LLVMTypeOf(LLVMGetParam(kernel_, i)),
                                    at_offset(LLVMGetParam(entry, 0), 8 * i), "");
    }
    LLVMBuildCall2(b(), LLVMGlobalGetValueType(kernel_), kernel_, arguments.data(),
                   arguments.size(), "");
    LLVMBuildRetVoid(b());
  }

  LLVMModuleRef module_;
  const CodeObject& code_;
  LLVMContextRef context_;
  std::unique_ptr<LLVMOpaqueBuilder, void (*)(LLVMBuilderRef)> builder_;
  LLVMTypeRef word_;
  LLVMTypeRef pointer_;
  LLVMValueRef kernel_;
  LLVMValueRef slots_ = nullptr;
};

}  // namespace

HostKernel::HostKernel(const CodeObject& code) {
  static LLVMOrcLLJITRef jit = start_jit();
  static int count = 0;
  LLVMContextRef context = LLVMContextCreate();
  const std::shared_ptr<LLVMOrcOpaqueThreadSafeContext> owner(
      LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context), LLVMOrcDisposeThreadSafeContext);
  const std::shared_ptr<LLVMOpaqueMemoryBuffer> bitcode(
      LLVMCreateMemoryBufferWithMemoryRange(code.bitcode.data(), code.bitcode.size(), "", 0),
      LLVMDisposeMemoryBuffer);
  LLVMModuleRef module = nullptr;
  require(!code.bitcode.empty() && LLVMParseBitcodeInContext2(context, bitcode.get(), &module) == 0,
          "a code object holds its IR");
  LLVMSetTarget(module, LLVMOrcLLJITGetTripleString(jit));
  LLVMSetDataLayout(module, LLVMOrcLLJITGetDataLayoutStr(jit));
  const std::string entry = "entry" + std::to_string(count++);
  Translator(module, code).translate(entry);

  LLVMOrcResourceTrackerRef tracker =
      LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
  memory_.reset(tracker, [](LLVMOrcResourceTrackerRef dead) {
    LLVMConsumeError(LLVMOrcResourceTrackerRemove(dead));
    LLVMOrcReleaseResourceTracker(dead);
  });
  require_success(LLVMOrcLLJITAddLLVMIRModuleWithRT(
      jit, tracker, LLVMOrcCreateNewThreadSafeModule(module, owner.get())));
  LLVMOrcExecutorAddress address = 0;
  require_success(LLVMOrcLLJITLookup(jit, &address, entry.c_str()));
  entry_ = std::bit_cast<decltype(entry_)>(address);
}

}  // namespace stand_in
