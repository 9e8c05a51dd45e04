// LLVM 22's back end for SPIR-V keeps a module's tables in a global, and does not clear them all.
// One maps a function's address to the ids of its blocks, so a later function at the same address
// would get ids that are taken.
#pragma once

#include <mutex>

namespace tg::level_zero {

/// While it lives, one thread may use the back end, whose tables start as in a new process.
class FreshModuleTables {
 public:
  FreshModuleTables();

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace tg::level_zero
