#include "native_code.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "elf_image.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::cpu {
namespace {

[[noreturn]] void fail(tg_status status, const std::string& cause) {
  throw sdk::Failure(status, "cannot load a compiled kernel: " + cause);
}

}  // namespace

void NativeCode::Unmap::operator()(void* pages) const { munmap(pages, bytes); }

NativeCode::NativeCode(std::string_view object, const char* entry_name) {
  const ElfImage image(object);
  const std::size_t bytes = image.bytes();
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(TG_OUT_OF_MEMORY, std::generic_category().message(errno));
  pages_ = {start, Unmap{bytes}};
  entry_ = image.link_into({static_cast<std::byte*>(start), bytes}, entry_name);

  if (mprotect(start, bytes, PROT_READ | PROT_EXEC) != 0) {
    fail(TG_ERROR,
         "the system refuses executable memory: " + std::generic_category().message(errno));
  }
  __builtin___clear_cache(static_cast<char*>(start), static_cast<char*>(start) + bytes);
}

}  // namespace tg::cpu
