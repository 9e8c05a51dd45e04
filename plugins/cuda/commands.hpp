// Buffers and programs, and the commands on them as the driver takes them. The caller has entered
// the device's context.
#pragma once

#include <string_view>
#include <vector>

#include "compiler.hpp"
#include "driver.hpp"

struct tg_buffer {
  tg::cuda::Address address = 0;
  std::uint64_t bytes = 0;
  bool is_imported = false;
};

struct tg_program {
  tg::cuda::Signature signature;
  tg::cuda::Owned module;
  tg::cuda::Handle function = nullptr;
};

namespace tg::cuda {

/// `shared_bytes` is the most that the device has for a block.
tg_program load_program(std::string_view blob, std::uint32_t shared_bytes);

/// Throws if the binding reaches outside its buffer.
Address address_of(const tg_binding& binding);

/// A newer core's commands are longer.
const tg_command& command_at(const tg_command* commands, std::uint32_t position);

/// What may differ between two dispatches of a program.
struct Arguments {
  std::array<unsigned, 3> grid{};
  std::vector<std::uint64_t> words;

  bool operator==(const Arguments&) const = default;
};

class Launch {
 public:
  explicit Launch(const tg_command& dispatch);

  const Arguments& arguments() const { return arguments_; }
  /// It points into this.
  KernelNode node();
  void enqueue(Handle stream);

 private:
  const tg_program& program_;
  Arguments arguments_;
  std::vector<void*> pointers_;
};

}  // namespace tg::cuda
