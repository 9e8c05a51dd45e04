// MSL, built for the host.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "include/shim.h"
#include "tg/sdk/toolchain.hpp"

namespace stand_in {

struct Kernel {
  void (*entry)(const shim::Thread*) = nullptr;
  /// Bit n: it has a parameter for buffer n.
  std::uint32_t buffers = 0;
  /// Whether its threads ever wait for each other.
  bool meets = false;
  std::shared_ptr<tg::sdk::SharedObject> code;
};

/// The source's kernels, by name. Throws a std::runtime_error with the compiler's messages.
std::map<std::string, Kernel> compile_msl(const std::string& source);

using Size = std::array<unsigned long, 3>;

/// Runs the groups one after another. It is a misuse if threads part ways where they must meet.
void run_grid(const Kernel& kernel, void* const* buffers, Size groups, Size threads);

}  // namespace stand_in
