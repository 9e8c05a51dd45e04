// The ELF file and its metadata, after LLVM's "User Guide for AMDGPU Backend".
#include <elf.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>

#include <cstring>

#include "kernel.hpp"

namespace stand_in {
namespace {

constexpr unsigned char hsa_abi = 64;
constexpr std::uint32_t metadata_note = 32;

class ElfFile {
 public:
  explicit ElfFile(const void* image) : start_(static_cast<const char*>(image)) {}

  const Elf64_Ehdr& header() const { return *reinterpret_cast<const Elf64_Ehdr*>(start_); }
  std::string_view whole() const {
    return {start_, header().e_shoff + header().e_shnum * sizeof(Elf64_Shdr)};
  }

  std::string_view section(std::string_view name) const {
    const std::span all(reinterpret_cast<const Elf64_Shdr*>(start_ + header().e_shoff),
                        header().e_shnum);
    for (const Elf64_Shdr& each : all) {
      if (start_ + all[header().e_shstrndx].sh_offset + each.sh_name == name)
        return {start_ + each.sh_offset, each.sh_size};
    }
    return {};
  }

  template <typename Entry>
  std::span<const Entry> table(std::string_view name) const {
    const std::string_view bytes = section(name);
    return {reinterpret_cast<const Entry*>(bytes.data()), bytes.size() / sizeof(Entry)};
  }

 private:
  const char* start_;
};

std::string_view metadata_of(const ElfFile& file) {
  const std::string_view note = file.section(".note");
  require(note.size() > sizeof(Elf64_Nhdr) &&
              file.table<Elf64_Nhdr>(".note")[0].n_type == metadata_note,
          "a code object has metadata");
  const Elf64_Nhdr& header = file.table<Elf64_Nhdr>(".note")[0];
  return note.substr(sizeof header + (header.n_namesz + 3) / 4 * 4, header.n_descsz);
}

void check_symbols(const ElfFile& file, const std::string& descriptor) {
  bool has_descriptor = false;
  for (const Elf64_Sym& symbol : file.table<Elf64_Sym>(".dynsym").subspan(1)) {
    require(symbol.st_shndx != SHN_UNDEF, "a code object has no undefined symbol");
    if (&file.section(".dynstr")[symbol.st_name] == descriptor)
      has_descriptor = symbol.st_size == 64;
  }
  require(has_descriptor, "the kernel's descriptor is exported");
  require(file.section(".rela.dyn").empty(), "a code object needs no relocation");
}

}  // namespace

CodeObject CodeObject::read(const void* image) {
  const ElfFile file(image);
  const Elf64_Ehdr& header = file.header();
  require(std::memcmp(image, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
              header.e_machine == EM_AMDGPU && header.e_ident[EI_OSABI] == hsa_abi,
          "an image is a linked code object");
  llvm::msgpack::Document document;
  require(document.readFromBlob(metadata_of(file), false), "the metadata is MessagePack");
  auto& root = document.getRoot().getMap();
  require(root["amdhsa.kernels"].getArray(true).size() == 1, "a code object has one kernel");
  auto& kernel = root["amdhsa.kernels"].getArray()[0].getMap();

  constexpr std::string_view triple = "amdgcn-amd-amdhsa--";
  const std::string target = root["amdhsa.target"].getString().str();
  require(target.starts_with(triple) && target.find(':') == std::string::npos,
          "the code suits either setting of xnack and sramecc");
  CodeObject code{.version = header.e_ident[EI_ABIVERSION] + 2,
                  .arch = target.substr(triple.size()),
                  .name = kernel[".name"].getString().str(),
                  .bitcode = std::string(file.section(".llvmbc"))};
  check_symbols(file, kernel[".symbol"].getString().str());
  for (auto& node : kernel[".args"].getArray(true)) {
    auto& argument = node.getMap();
    const llvm::StringRef kind = argument[".value_kind"].getString();
    require((kind == "global_buffer" || kind == "by_value") && argument[".size"].getUInt() == 8 &&
                argument[".offset"].getUInt() == 8 * code.is_address.size(),
            "each argument is the next word, and none is hidden");
    code.is_address.push_back(kind == "global_buffer");
  }
  require(kernel[".kernarg_segment_size"].getUInt() == 8 * code.is_address.size(),
          "the arguments fill their segment");
  auto& size = kernel[".reqd_workgroup_size"].getArray(true);
  require(size.size() == 3, "the kernel states its group's size");
  for (int axis = 0; axis < 3; ++axis) code.group_size[axis] = size[axis].getUInt();
  require(code.group_size[0] * code.group_size[1] * code.group_size[2] <=
              kernel[".max_flat_workgroup_size"].getUInt(),
          "the kernel has registers for its group");
  auto& dynamic_stack = kernel[".uses_dynamic_stack"];
  require(dynamic_stack.isEmpty() || !dynamic_stack.getBool(), "the stack's size is known");
  code.wave_size = kernel[".wavefront_size"].getUInt();
  code.shared_bytes = kernel[".group_segment_fixed_size"].getUInt();
  gather(code.name, ".hsaco", file.whole());
  return code;
}

}  // namespace stand_in
