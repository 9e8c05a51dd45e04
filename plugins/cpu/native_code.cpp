#include "native_code.hpp"

#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <sys/mman.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <system_error>

#include "tg/sdk/entry.hpp"
#include "tg/sdk/host_memory.hpp"

namespace tg::cpu {
namespace {

/// Room for alignment and for stubs, beyond the size of the file. Unused pages cost nothing.
constexpr std::size_t slack_bytes = 4096;

/// Lays sections one after another. A kernel has no writable data, so they can share their pages.
class Sections : public llvm::RuntimeDyld::MemoryManager {
 public:
  Sections(void* start, std::size_t bytes) : next_(start), bytes_left_(bytes) {}

  std::uint8_t* allocateCodeSection(std::uintptr_t bytes, unsigned alignment, unsigned /*id*/,
                                    llvm::StringRef /*name*/) override {
    auto* section = static_cast<std::uint8_t*>(std::align(alignment, bytes, next_, bytes_left_));
    if (section == nullptr) return nullptr;
    next_ = section + bytes;
    bytes_left_ -= bytes;
    return section;
  }
  std::uint8_t* allocateDataSection(std::uintptr_t bytes, unsigned alignment, unsigned id,
                                    llvm::StringRef name, bool /*read_only*/) override {
    return allocateCodeSection(bytes, alignment, id, name);
  }
  void registerEHFrames(std::uint8_t* /*at*/, std::uint64_t /*to*/, std::size_t /*size*/) override {
  }
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string* /*error*/) override { return false; }

 private:
  void* next_;
  std::size_t bytes_left_;
};

/// What LLVM calls where a chip has no instruction, such as for rounding before SSE4.1.
class Library : public llvm::LegacyJITSymbolResolver {
  template <typename Function>
  static std::uint64_t address(Function* function) {
    return reinterpret_cast<std::uintptr_t>(function);
  }

  llvm::JITSymbol findSymbol(const std::string& name) override {
    using Double = double(double);
    for (const auto& [known, function] : {std::pair{"floorf", address(floorf)},
                                          {"floor", address<Double>(floor)},
                                          {"ceilf", address(ceilf)},
                                          {"ceil", address<Double>(ceil)},
                                          {"truncf", address(truncf)},
                                          {"trunc", address<Double>(trunc)},
                                          {"rintf", address(rintf)},
                                          {"rint", address<Double>(rint)},
                                          {"memcpy", address(memcpy)},
                                          {"memset", address(memset)}}) {
      if (name == known) return {function, llvm::JITSymbolFlags::Exported};
    }
    return nullptr;
  }
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string& /*name*/) override { return nullptr; }
};

[[noreturn]] void fail(tg_status status, const std::string& cause) {
  throw sdk::Failure(status, "cannot load a compiled kernel: " + cause);
}

}  // namespace

void NativeCode::Unmap::operator()(void* pages) const { munmap(pages, bytes); }

NativeCode::NativeCode(std::string_view object, const char* entry_name) {
  // LLVM reads the file's tables in place, so they must be aligned.
  const sdk::HostMemory aligned(object.size());
  if (!object.empty()) std::memcpy(aligned.data(), object.data(), object.size());
  auto file = llvm::object::ObjectFile::createObjectFile(
      {{reinterpret_cast<const char*>(aligned.data()), object.size()}, "kernel"});
  if (!file) fail(TG_INVALID_ARGUMENT, llvm::toString(file.takeError()));

  const std::size_t bytes = object.size() + slack_bytes;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(TG_OUT_OF_MEMORY, std::generic_category().message(errno));
  pages_ = {start, Unmap{bytes}};

  Sections sections(start, bytes);
  Library library;
  llvm::RuntimeDyld linker(sections, library);
  linker.loadObject(**file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) fail(TG_INVALID_ARGUMENT, linker.getErrorString().str());
  entry_ = linker.getSymbolLocalAddress(entry_name);
  if (entry_ == nullptr) fail(TG_INVALID_ARGUMENT, "it has no entry");

  if (mprotect(start, bytes, PROT_READ | PROT_EXEC) != 0) {
    fail(TG_ERROR,
         "the system refuses executable memory: " + std::generic_category().message(errno));
  }
  __builtin___clear_cache(static_cast<char*>(start), static_cast<char*>(start) + bytes);
}

}  // namespace tg::cpu
