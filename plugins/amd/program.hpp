// A loaded kernel, and its dispatch as HIP takes it. The caller has made the device current.
#pragma once

#include "driver.hpp"
#include "tg/sdk/addresses.hpp"

struct tg_program {
  /// `shared_bytes` is the most that the device has for a group.
  tg_program(std::string_view blob, std::uint32_t shared_bytes);

  tg::sdk::Signature signature;
  /// HIP may read it for as long as the module lives.
  std::string code_object;
  tg::amd::Owned module;
  tg::amd::Handle function = nullptr;
};

namespace tg::amd {

class Launch {
 public:
  explicit Launch(const tg_command& dispatch);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  /// It points into this.
  const KernelNode& node() const { return node_; }

 private:
  sdk::Arguments arguments_;
  std::size_t argument_bytes_;
  /// Early runtimes take arguments only in this way, as one block.
  std::array<void*, 5> extra_;
  KernelNode node_;
};

}  // namespace tg::amd
