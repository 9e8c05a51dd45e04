// Commands, as the contents of one command buffer.
#pragma once

#include "objc.hpp"
#include "tg/sdk/addresses.hpp"

struct tg_buffer {
  tg::metal::Strong object;
  std::byte* contents;
  std::uint64_t bytes;
};

struct tg_program {
  tg::sdk::Signature signature;
  tg::metal::Strong pipeline;
};

namespace tg::metal {

/// Whether a command buffer can hold it. The host does the others.
bool can_encode(const tg_command& command);
/// For an upload, a download or a copy, while the device is idle.
void run_on_host(const tg_command& command);

/// It lives within an AutoreleasePool. Metal orders the commands, since it tracks each buffer.
class Recording {
 public:
  explicit Recording(const Strong& queue);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { end_encoder(); }

  void add(const tg_command& command);
  /// Returns the command buffer.
  Strong commit();

 private:
  void add_dispatch(const tg_command& dispatch);
  void end_encoder();

  Strong buffer_;
  Id encoder_ = nullptr;
  bool is_computing_ = false;
};

}  // namespace tg::metal
