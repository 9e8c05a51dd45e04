// Programs, and their dispatches as the driver takes them. The caller has entered the context.
#pragma once

#include <string_view>
#include <vector>

#include "driver.hpp"
#include "tg/sdk/addresses.hpp"

struct tg_program {
  tg::sdk::Signature signature;
  tg::cuda::Owned module;
  tg::cuda::Handle function = nullptr;
};

namespace tg::cuda {

/// `shared_bytes` is the most that the device has for a block.
tg_program load_program(std::string_view blob, std::uint32_t shared_bytes);

class Launch {
 public:
  explicit Launch(const tg_command& dispatch);

  /// It points into this.
  KernelNode node();
  void enqueue(Handle stream);

 private:
  const tg_program& program_;
  sdk::Arguments arguments_;
  std::vector<void*> pointers_;
};

}  // namespace tg::cuda
