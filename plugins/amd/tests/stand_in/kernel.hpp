// A code object, as the stand-in reads it and runs it.
//
// The machine code is not run. The LLVM IR that it was made from, which is in the same file, is
// compiled for the host, with calls to the stand-in for memory and for AMD's intrinsics.
#pragma once

#include <array>

#include "ledger.hpp"

namespace stand_in {

using Extent = std::array<std::uint32_t, 3>;

/// What the runtime would read in the file.
struct CodeObject {
  /// It is a misuse if a runtime could not load it, or would have to supply anything.
  static CodeObject read(const void* image);

  int version = 0;
  std::string arch;
  std::string name;
  /// Of each argument, which is a word: whether it is a buffer's address.
  std::vector<bool> is_address;
  Extent group_size{};
  std::uint32_t wave_size = 0;
  std::uint32_t shared_bytes = 0;
  std::string bitcode;
};

struct Dispatch {
  Extent grid{};
  std::vector<std::uint64_t> words;
};

/// The kernel as a function of the host, which runs one lane.
class HostKernel {
 public:
  explicit HostKernel(const CodeObject& code);

  void operator()(const std::uint64_t* words) const { entry_(words); }

 private:
  std::shared_ptr<void> memory_;
  void (*entry_)(const std::uint64_t*) = nullptr;
};

/// Runs every lane of every group. A bad access, or lanes that fail to meet, are a misuse.
void run(const CodeObject& code, const HostKernel& kernel, const Dispatch& dispatch,
         Memory& memory);

// ---- What a HostKernel calls ----

constexpr std::uint64_t global_space = 1, shared_space = 3;
/// Where the shared array seems to be.
constexpr std::uint64_t shared_base = 1 << 20;

/// The host's address for an access.
std::byte* locate(std::uint64_t space, std::uint64_t address, std::uint64_t bytes,
                  std::uint64_t alignment);

/// The operands of an intrinsic, and last its result.
using Slot = std::array<std::uint32_t, 8>;
using Slots = std::array<Slot, 7>;
/// The number of an intrinsic such as "s.barrier". It is a misuse if the chip lacks it.
std::uint64_t intrinsic_number(std::string_view name, std::string_view arch);
void call_intrinsic(std::uint64_t number, Slots* slots);

/// A matrix instruction, for the lanes of a wave.
void multiply_in_wave(std::string_view arch, bool is_bfloat, std::span<Slots* const> lanes);

}  // namespace stand_in
