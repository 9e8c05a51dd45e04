#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace tg::cpu {

/// An object file, linked into executable memory of its own.
class NativeCode {
 public:
  NativeCode(std::string_view object, const char* entry_name);

  void* entry() const { return entry_; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* pages) const;
  };

  std::unique_ptr<void, Unmap> pages_{nullptr, Unmap{0}};
  void* entry_ = nullptr;
};

}  // namespace tg::cpu
