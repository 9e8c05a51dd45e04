#include "tg/sdk/entry.hpp"

#ifdef __APPLE__
#include <dlfcn.h>
#include <mach-o/loader.h>
#else
#include <link.h>
#endif

#include <algorithm>
#include <cstring>
#include <span>

namespace tg::sdk {
namespace {

std::string hexadecimal(std::span<const unsigned char> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

#ifdef __APPLE__
std::string own_build_id() {
  Dl_info image{};
  dladdr(reinterpret_cast<const void*>(&own_build_id), &image);
  const auto* header = static_cast<const mach_header_64*>(image.dli_fbase);
  const auto* next = reinterpret_cast<const char*>(header + 1);
  for (std::uint32_t i = 0; i < header->ncmds; ++i) {
    const auto* command = reinterpret_cast<const uuid_command*>(next);
    if (command->cmd == LC_UUID) return hexadecimal(command->uuid);
    next += command->cmdsize;
  }
  return {};
}
#else
std::string find_build_note(const unsigned char* notes, std::size_t size) {
  const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + at, sizeof note);
    at += sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return hexadecimal({notes + at, note.n_descsz});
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
  std::string& id = *static_cast<std::string*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the dynamic linker gives addresses as integers
    const auto* notes = reinterpret_cast<const unsigned char*>(module->dlpi_addr + segment.p_vaddr);
    id += find_build_note(notes, segment.p_memsz);
  }
  return 1;
}

std::string own_build_id() {
  std::string id;
  dl_iterate_phdr(read_own_build_id, &id);
  return id;
}
#endif

void copy_name(std::span<char> field, std::string_view name) {
  if (name.size() >= field.size()) {
    throw Failure(TG_INVALID_ARGUMENT, "a device's RENDERER or ARCH is longer than " +
                                           std::to_string(field.size() - 1) + " characters");
  }
  std::fill(std::ranges::copy(name, field.begin()).out, field.end(), '\0');
}

}  // namespace

tg_status report_exception(const tg_sink* error) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    write(error, failure.what());
    return failure.status();
  } catch (const std::bad_alloc&) {
    write(error, "the host is out of memory");
    return TG_OUT_OF_MEMORY;
  } catch (const std::exception& exception) {
    write(error, exception.what());
  } catch (...) {
    write(error, "an unknown exception was thrown");
  }
  return TG_ERROR;
}

const char* build_id() {
  static const std::string* const id = new std::string(own_build_id());
  return id->c_str();
}

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find(separator, begin), list.size());
    if (end > begin) parts.emplace_back(list.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

void require_renderer(const tg_request& request, std::string_view renderer) {
  const std::string wanted = request.renderer;
  if (wanted.empty() || wanted == renderer) return;
  throw Failure(TG_INVALID_ARGUMENT,
                "unknown renderer '" + wanted + "': the only one is " + std::string(renderer));
}

void name_target(tg_target& target, std::string_view renderer, std::string_view arch) {
  copy_name(target.renderer, renderer);
  copy_name(target.arch, arch);
}

}  // namespace tg::sdk
