// Buffers and arguments of a device whose memory has addresses, as with CUDA, HIP and Level Zero.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tg/plugin.h"

namespace tg::sdk {

/// What a tg_buffer of such a device is.
struct AddressedBuffer {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  /// It frees the memory. Imported memory has none.
  std::shared_ptr<void> owner;
};

tg_buffer* new_buffer(AddressedBuffer buffer);
void delete_buffer(tg_buffer* buffer);
void export_buffer(tg_buffer* buffer, std::int32_t dlpack_device_type, tg_native_memory& memory);

/// Throws if the binding reaches outside its buffer.
std::uint64_t address_of(const tg_binding& binding);

/// What a SHARED or PRIVATE array takes, up to the start of the next.
std::uint32_t padded_bytes(const tg_inst& array, std::uint32_t alignment);

/// A kernel whose parameters are 64-bit words: the bindings' addresses, and then the scalars.
struct Signature {
  std::uint32_t bindings = 0;
  std::uint32_t scalars = 0;
  std::array<std::uint32_t, 3> group_size{};
  std::uint32_t shared_bytes = 0;
  /// Ends in NUL.
  std::array<char, 68> entry{};

  /// The prefix keeps the entry apart from the words of the vendor's languages.
  static Signature of(const tg_target& target, const tg_kernel& kernel,
                      const std::string& prefix = "tg_");
  /// Drops one from the end of a blob, whose start is thus code that the vendor's tools can read.
  static Signature take_last(std::string_view& blob);

  std::uint64_t threads() const {
    return std::uint64_t{group_size[0]} * group_size[1] * group_size[2];
  }
  /// Throws TG_TOO_FEW_RESOURCES if the kernel needs more `what`, such as "threads", than there is.
  void require(std::uint64_t needed, std::uint64_t most, std::string_view what) const;
};

/// All that may differ between two dispatches of a program, or between two copies.
struct Arguments {
  std::array<std::uint32_t, 3> grid{};
  /// A dispatch's parameters, or a copy's source, destination and size.
  std::vector<std::uint64_t> words;

  static Arguments of(const tg_command& command);
  bool operator==(const Arguments&) const = default;
};

}  // namespace tg::sdk
