#include "elf_image.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "host.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_memory.hpp"

namespace tg::cpu {
namespace {

struct Symbol {
  std::uint32_t name;
  std::uint8_t info, other;
  std::uint16_t section;
  std::uint64_t value, size;
};

struct Relocation {
  std::uint64_t offset;
  std::uint32_t type, symbol;
  std::int64_t addend;
};

constexpr std::uint32_t symbol_table = 2, relocation_table = 4;
constexpr std::uint64_t is_loaded = 2;
constexpr std::size_t stub_bytes = 16;

[[noreturn]] void refuse_object(const std::string& cause) {
  throw sdk::Failure(TG_INVALID_ARGUMENT, "cannot load a compiled kernel: " + cause);
}

/// What LLVM calls where a chip has no instruction, such as for rounding before SSE4.1.
auto library_functions() {
  const auto of = [](auto* function) { return reinterpret_cast<std::uint64_t>(function); };
  const auto of_double = [&](double (*function)(double)) { return of(function); };
  return std::to_array<std::pair<std::string_view, std::uint64_t>>({{"floorf", of(floorf)},
                                                                    {"floor", of_double(floor)},
                                                                    {"ceilf", of(ceilf)},
                                                                    {"ceil", of_double(ceil)},
                                                                    {"truncf", of(truncf)},
                                                                    {"trunc", of_double(trunc)},
                                                                    {"rintf", of(rintf)},
                                                                    {"rint", of_double(rint)},
                                                                    {"memcpy", of(memcpy)},
                                                                    {"memset", of(memset)}});
}

/// A jump to the address that follows it, which may be any distance away.
void write_stub(std::byte* stub, std::uint64_t address) {
  constexpr std::uint64_t jmp_rip_plus_2 = 0xCCCC0000000225FF, ldr_x16_br_x16 = 0xD61F020058000050;
  const std::array words{host_family == x86 ? jmp_rip_plus_2 : ldr_x16_br_x16, address};
  std::memcpy(stub, words.data(), stub_bytes);
}

/// Sets the 32 bits at `place`.
void relocate(std::byte* place, std::uint32_t type, std::uint64_t target) {
  const auto here = std::bit_cast<std::uint64_t>(place);
  std::uint32_t word = 0;
  std::memcpy(&word, place, sizeof word);
  const auto low_12_bits = [&](int scale) { return word | (target & 0xFFF) >> scale << 10; };
  const std::uint64_t pages = (target >> 12) - (here >> 12);
  switch (type) {
    case 2:                                                                    // R_X86_64_PC32
    case 4:                                                                    // R_X86_64_PLT32
    case 261: word = target - here; break;                                     // R_AARCH64_PREL32
    case 275: word |= (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5; break;  // ADR_PREL_PG_HI21
    case 277:                                                                  // ADD_ABS_LO12_NC
    case 278: word = low_12_bits(0); break;                                    // LDST8_ABS_LO12_NC
    case 282:                                                                  // JUMP26
    case 283: word |= (target - here) >> 2 & 0x3FFFFFF; break;                 // CALL26
    case 284: word = low_12_bits(1); break;  // LDST16_ABS_LO12_NC, and so on
    case 285: word = low_12_bits(2); break;
    case 286: word = low_12_bits(3); break;
    case 299: word = low_12_bits(4); break;
    default: refuse_object("it has a relocation of type " + std::to_string(type));
  }
  std::memcpy(place, &word, sizeof word);
}

}  // namespace

ElfImage::ElfImage(std::string_view object) : object_(object) {
  if (!object.starts_with("\177ELF\2\1")) refuse_object("it is not a 64-bit ELF file");
  const auto table = sdk::read_at<std::uint64_t>(object, 40);
  sections_.resize(sdk::read_at<std::uint16_t>(object, 60));
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    Section& section = sections_[i] = sdk::read_at<Section>(object, table + i * sizeof(Section));
    if (section.type == symbol_table) symbols_ = i;
    if ((section.flags & is_loaded) == 0) continue;
    section.address = sdk::round_up(bytes_, std::clamp<std::uint64_t>(section.alignment, 1, 4096));
    bytes_ = section.address + contents(i).size();
  }
  stubs_ = sdk::round_up(bytes_, stub_bytes);
  bytes_ = stubs_ + library_functions().size() * stub_bytes;
}

std::string_view ElfImage::contents(std::size_t section) const {
  if (section >= sections_.size()) refuse_object("a section is missing");
  return sdk::bytes_at(object_, sections_[section].offset, sections_[section].size);
}

std::uint64_t ElfImage::offset_of(std::size_t section) const {
  if (section >= sections_.size() || (sections_[section].flags & is_loaded) == 0)
    refuse_object("it refers to a section that is not loaded");
  return sections_[section].address;
}

void* ElfImage::link_into(std::span<std::byte> memory, std::string_view entry) const {
  const std::string_view symbols = contents(symbols_);
  const std::string_view names = contents(sections_[symbols_].link);
  const auto name_of = [&](const Symbol& symbol) {
    const std::string_view rest = names.substr(std::min<std::size_t>(symbol.name, names.size()));
    return rest.substr(0, rest.find('\0'));
  };
  const auto address_of = [&](const Symbol& symbol) -> std::byte* {
    if (symbol.section != 0) return memory.data() + offset_of(symbol.section) + symbol.value;
    std::byte* stub = &memory[stubs_];
    for (const auto& [name, address] : library_functions()) {
      write_stub(stub, address);
      if (name == name_of(symbol)) return stub;
      stub += stub_bytes;
    }
    refuse_object("it calls " + std::string(name_of(symbol)));
  };
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    if ((sections_[i].flags & is_loaded) == 0) continue;
    std::ranges::copy(std::as_bytes(std::span(contents(i))), &memory[offset_of(i)]);
  }
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    if (sections_[i].type != relocation_table) continue;
    const std::uint32_t patched = sections_[i].info;
    for (std::string_view rest = contents(i); !rest.empty();) {
      const auto [offset, type, number, addend] = sdk::take<Relocation>(rest);
      sdk::bytes_at(contents(patched), offset, sizeof(std::uint32_t));
      const auto symbol = sdk::read_at<Symbol>(symbols, number * sizeof(Symbol));
      relocate(&memory[offset_of(patched) + offset], type,
               std::bit_cast<std::uint64_t>(address_of(symbol)) + addend);
    }
  }
  for (std::string_view rest = symbols; !rest.empty();) {
    if (const auto symbol = sdk::take<Symbol>(rest); name_of(symbol) == entry)
      return address_of(symbol);
  }
  refuse_object("it has no entry");
}

}  // namespace tg::cpu
