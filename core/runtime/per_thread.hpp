#pragma once

#include <utility>

#ifdef __MINGW32__
#include <cxxabi.h>
extern "C" void* __dso_handle;
#endif

namespace tg::runtime {

/// This thread's T. A plain thread_local would be gone when the destructor of a global uses tg;
/// this one is then made again.
template <typename T>
T& of_this_thread() {
  static thread_local T* object = nullptr;
  if (object != nullptr) return *object;
  object = new T;
#ifdef __MINGW32__
  // It frees a thread's variables before it runs their destructors, so those cannot read them.
  const auto destroy = [](void* dead) {
    object = nullptr;
    delete static_cast<T*>(dead);
  };
  abi::__cxa_thread_atexit(destroy, object, &__dso_handle);
#else
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  static thread_local const Owner owner;
#endif
  return *object;
}

}  // namespace tg::runtime
