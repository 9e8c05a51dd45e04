#pragma once

#include <utility>

namespace tg::runtime {

/// This thread's T. A plain thread_local would be gone when the destructor of a global uses tg;
/// this one is then made again.
template <typename T>
T& of_this_thread() {
  static thread_local T* object = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  if (object == nullptr) {
    static thread_local const Owner owner;
    object = new T;
  }
  return *object;
}

}  // namespace tg::runtime
