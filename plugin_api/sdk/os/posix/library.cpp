#include "os/library.hpp"

#include <dlfcn.h>
#ifdef __APPLE__
#include <mach-o/loader.h>
#else
#include <link.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace tg::os {

void* load_library(const std::string& file) {
  if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  throw SystemError(dlerror());
}

void* loaded_library(const std::string& file) {
  return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
}

void unload_library(void* library) { dlclose(library); }
void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

#ifdef __APPLE__

std::vector<unsigned char> own_build_id() {
  Dl_info image{};
  dladdr(reinterpret_cast<const void*>(&own_build_id), &image);
  const auto* header = static_cast<const mach_header_64*>(image.dli_fbase);
  const auto* next = reinterpret_cast<const char*>(header + 1);
  for (std::uint32_t i = 0; i < header->ncmds; ++i) {
    const auto* command = reinterpret_cast<const uuid_command*>(next);
    if (command->cmd == LC_UUID) return {std::begin(command->uuid), std::end(command->uuid)};
    next += command->cmdsize;
  }
  return {};
}

#else

namespace {

std::span<const unsigned char> find_build_note(const unsigned char* notes, std::size_t size) {
  const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + at, sizeof note);
    at += sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return {notes + at, note.n_descsz};
    at += padded(note.n_descsz);
  }
  return {};
}

int read_own_build_id(dl_phdr_info* module, std::size_t /*size*/, void* result) {
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto own_code = reinterpret_cast<std::uintptr_t>(&read_own_build_id) - module->dlpi_addr;
  const auto holds_own_code = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && own_code - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_own_code)) return 0;
  auto& id = *static_cast<std::span<const unsigned char>*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the dynamic linker gives addresses as integers
    const auto* notes = reinterpret_cast<const unsigned char*>(module->dlpi_addr + segment.p_vaddr);
    id = find_build_note(notes, segment.p_memsz);
  }
  return 1;
}

}  // namespace

std::vector<unsigned char> own_build_id() {
  std::span<const unsigned char> id;
  dl_iterate_phdr(read_own_build_id, &id);
  return {id.begin(), id.end()};
}

#endif

}  // namespace tg::os
