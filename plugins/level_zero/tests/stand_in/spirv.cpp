// What a driver reads in SPIR-V before it compiles it.
#include <cstring>
#include <spirv/unified1/spirv.hpp>

#include "state.hpp"

namespace stand_in {

Entry Entry::read(std::string_view spirv) {
  std::vector<std::uint32_t> words(spirv.size() / 4);
  std::memcpy(words.data(), spirv.data(), 4 * words.size());
  require(spirv.size() % 4 == 0 && words.size() > 5 && words[0] == spv::MagicNumber &&
              words[1] <= 0x10200,
          "a module is SPIR-V, of a version that the device has");
  Entry entry;
  // By id: a constant's value, or the bytes of a type, or of what it points to.
  std::map<std::uint32_t, std::uint64_t> numbers;
  std::map<std::uint32_t, std::uint32_t> storage_of_pointers;
  for (std::span rest = std::span(words).subspan(5); !rest.empty();
       rest = rest.subspan(rest[0] >> 16)) {
    require(rest[0] >> 16 > 0 && rest[0] >> 16 <= rest.size(), "an instruction is whole");
    switch (rest[0] & spv::OpCodeMask) {
      case spv::OpCapability: entry.has_f64 |= rest[1] == spv::CapabilityFloat64; break;
      case spv::OpMemoryModel:
        require(rest[1] == spv::AddressingModelPhysical64 && rest[2] == spv::MemoryModelOpenCL,
                "addresses have 64 bits");
        break;
      case spv::OpEntryPoint:
        require(rest[1] == spv::ExecutionModelKernel && entry.name.empty(), "there is one kernel");
        entry.name = reinterpret_cast<const char*>(&rest[3]);
        break;
      case spv::OpExecutionMode:
        if (rest[2] == spv::ExecutionModeLocalSize) entry.group_size = {rest[3], rest[4], rest[5]};
        if (rest[2] == spv::ExecutionModeSubgroupSize) entry.subgroup_size = rest[3];
        break;
      case spv::OpTypeInt: numbers[rest[1]] = rest[2] / 8; break;
      case spv::OpConstant: numbers[rest[2]] = rest[3]; break;
      case spv::OpTypeArray: numbers[rest[1]] = numbers[rest[2]] * numbers[rest[3]]; break;
      case spv::OpTypePointer:
        storage_of_pointers[rest[1]] = rest[2];
        numbers[rest[1]] = numbers[rest[3]];
        break;
      case spv::OpVariable:
        if (rest[3] == spv::StorageClassWorkgroup) entry.shared_bytes += numbers[rest[1]];
        break;
      case spv::OpFunctionParameter:
        entry.is_address.push_back(storage_of_pointers.contains(rest[1]));
        require(entry.is_address.back()
                    ? storage_of_pointers[rest[1]] == spv::StorageClassCrossWorkgroup
                    : numbers[rest[1]] == 8,
                "an argument is a buffer's address, or an integer of 64 bits");
        break;
    }
  }
  return entry;
}

}  // namespace stand_in
