// Metal's objects that commands use.
#pragma once

#include "library.hpp"
#include "runtime.hpp"

namespace stand_in {

/// What one of the devices holds.
struct Gpu {
  std::size_t allocated_bytes = 0;
};

struct Buffer : Object {
  Buffer(Gpu& owner, std::size_t size);
  ~Buffer() override { gpu.allocated_bytes -= bytes; }
  void* contents() { return memory.get(); }
  static const Class& type();

  Gpu& gpu;
  std::size_t bytes;
  std::unique_ptr<std::byte, void (*)(void*)> memory;
};

struct Pipeline : Object {
  Pipeline(const Gpu& owner, Kernel code) : gpu(owner), kernel(std::move(code)) {}
  unsigned long most_threads() { return threads; }
  static const Class& type();

  const Gpu& gpu;
  Kernel kernel;
  unsigned long threads = controls().most_threads;
};

/// The caller owns it.
Id new_command_queue(const Gpu& gpu);

}  // namespace stand_in
