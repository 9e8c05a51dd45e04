#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "lower/plan.hpp"
#include "runtime/digest.hpp"
#include "runtime/driver.hpp"
#include "tg/runtime.hpp"

namespace tg::runtime {

/// A kernel that is loaded on a device. It stays so while anything refers to it.
struct Program {
  tg_program* handle = nullptr;
  std::string name;
  /// Of a structured kernel.
  tg_claim claim{};
  /// Only if it was asked for.
  std::string source;
};
using ProgramRef = std::shared_ptr<const Program>;

/// Stands for the step's kernel, and for all that `seed` does.
Digest digest_step(const lower::Step& step, const Digest& seed);

/// The device has too few resources for a scheduled kernel.
class Refusal : public Error {
 public:
  Refusal(const std::string& cause, const ir::Kernel& kernel)
      : Error(cause), kernel(std::make_shared<const ir::Kernel>(kernel)) {}

  std::shared_ptr<const ir::Kernel> kernel;
};

/// A device's programs by content, so that plans share them. Its calls need the device's lock.
class ProgramCache {
 public:
  ProgramCache(Driver& driver, Statistics& counts);

  /// The program of each step: from memory, from the disk, or else compiled, in parallel. `lock`
  /// is the device's, and is let go meanwhile. Null for a structured kernel or a source that
  /// the plugin declines. After a Refusal, the same kernel is refused without asking the plugin.
  std::vector<ProgramRef> get(std::span<const lower::Step> steps,
                              std::unique_lock<std::mutex>& lock);
  /// Loads a kernel that was compiled ahead of time.
  ProgramRef adopt(const lower::Step& step, std::string_view blob);
  /// Unloads every program. No command may be unfinished.
  void close();

 private:
  struct Job;

  void build(Job& job, bool may_read_disk) const;
  ProgramRef load(Job& job, std::unique_lock<std::mutex>& lock);
  void unload_unused();

  Driver& driver_;
  Statistics& counts_;
  /// Stands for all that a blob depends on besides its kernel.
  Digest compiler_;
  std::map<Digest, ProgramRef> programs_;
  /// The cause of each Refusal.
  std::map<Digest, std::string> refusals_;
  std::size_t next_sweep_;
};

}  // namespace tg::runtime
