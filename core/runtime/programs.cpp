#include "runtime/programs.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "runtime/debug.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/parallel.hpp"
#include "runtime/profile/profile.hpp"
#include "runtime/settings.hpp"
#include "runtime/unlocked.hpp"
#include "tg/error.hpp"

namespace tg::runtime {
namespace {

/// Programs that may be loaded before those of evicted plans are looked for.
constexpr std::size_t sweep_period = 1024;
/// Past these, all are forgotten, and each costs one more compile.
constexpr std::size_t most_refusals = 4096;

bool wants_source() { return logs(Level::Source) || profile::shows_plans(); }

/// A file of the disk cache holds the claim, and then the blob.
std::string to_file(const Compiled& compiled) {
  return std::string(bytes_of(&compiled.claim)) + compiled.blob;
}

std::optional<Compiled> from_file(std::string_view file) {
  if (file.size() < sizeof(tg_claim)) return std::nullopt;
  Compiled compiled{.blob = std::string(file.substr(sizeof(tg_claim)))};
  std::memcpy(&compiled.claim, file.data(), sizeof(tg_claim));
  return compiled;
}

}  // namespace

/// A kernel that is not loaded yet.
struct ProgramCache::Job {
  const lower::Step* step = nullptr;
  Digest key;
  /// Nothing if the plugin declined, or refused.
  std::optional<Compiled> compiled;
  /// Empty unless the device has too few resources.
  std::string refusal;
  bool from_disk = false;
  double seconds = 0;
};

ProgramCache::ProgramCache(Driver& driver, Statistics& counts)
    : driver_(driver),
      counts_(counts),
      compiler_(digest_all({driver.plugin().name, driver.plugin().version, driver.plugin().build_id,
                            bytes_of(&driver.info().target)})),
      next_sweep_(sweep_period) {}

std::vector<ProgramRef> ProgramCache::get(std::span<const lower::Step> steps,
                                          std::unique_lock<std::mutex>& lock) {
  if (programs_.size() >= next_sweep_) unload_unused();
  std::vector<Digest> keys;
  std::map<Digest, ProgramRef> needed;
  std::vector<Job> jobs;
  for (const lower::Step& step : steps) {
    const Digest key = keys.emplace_back(digest_step(step, compiler_));
    if (const auto refused = refusals_.find(key); refused != refusals_.end())
      throw Refusal(refused->second, step.kernel);
    if (const auto known = programs_.find(key); known != programs_.end()) {
      needed.insert(*known);
    } else if (needed.try_emplace(key).second) {
      jobs.push_back({&step, key});
    }
  }
  if (!jobs.empty()) {
    const Unlocked unlocked(lock);
    // The disk keeps no source or assembly.
    const bool may_read_disk = !wants_source();
    in_parallel(jobs.size(), [&](std::size_t i) { build(jobs[i], may_read_disk); });
  }
  for (Job& job : jobs) needed[job.key] = load(job, lock);

  std::vector<ProgramRef> programs;
  programs.reserve(keys.size());
  for (const Digest& key : keys) programs.push_back(needed[key]);
  return programs;
}

ProgramRef ProgramCache::adopt(const lower::Step& step, std::string_view blob) {
  if (programs_.size() >= next_sweep_) unload_unused();
  const Digest key = digest(blob);
  if (!programs_.contains(key)) {
    programs_.emplace(
        key, std::make_shared<const Program>(Program{driver_.load(blob, step), step.kernel.name}));
  }
  return programs_.at(key);
}

void ProgramCache::close() {
  for (const auto& [key, program] : programs_) driver_.unload(program->handle);
  programs_.clear();
  refusals_.clear();
}

Digest digest_step(const lower::Step& step, const Digest& seed) {
  const ir::Kernel& kernel = step.kernel;
  const auto all = [](const auto& values) { return bytes_of(values.data(), values.size()); };
  return digest_all({bytes_of(&seed), kernel.name, all(kernel.insts), all(kernel.table),
                     all(kernel.binding_access), bytes_of(&kernel.scalar_count),
                     all(kernel.group_size), bytes_of(&kernel.form), step.language, step.source});
}

void ProgramCache::build(Job& job, bool may_read_disk) const {
  const auto start = std::chrono::steady_clock::now();
  const profile::Span span("compile", job.step->kernel.name);
  std::optional<DiskCache> disk;
  if (const auto folder = settings::cache_dir()) disk.emplace(*folder);
  const auto file = disk && may_read_disk ? disk->read(job.key) : std::nullopt;
  job.compiled = file ? from_file(*file) : std::nullopt;
  job.from_disk = job.compiled.has_value();
  if (!job.from_disk) {
    try {
      job.compiled = driver_.compiler().compile(*job.step, wants_source(), logs(Level::Assembly));
    } catch (const TooFewResources& error) {
      job.refusal = error.what();
    }
    if (disk && job.compiled) disk->write(job.key, to_file(*job.compiled));
  }
  job.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

ProgramRef ProgramCache::load(Job& job, std::unique_lock<std::mutex>& lock) {
  while (!programs_.contains(job.key)) {  // Another thread may have been quicker.
    if (!job.refusal.empty() && job.step->kernel.form == TG_KERNEL_SCHEDULED) {
      if (refusals_.size() == most_refusals) refusals_.clear();
      refusals_.emplace(job.key, job.refusal);
      throw Refusal(job.refusal, job.step->kernel);
    }
    if (!job.compiled) return nullptr;
    const Compiled& compiled = *job.compiled;
    try {
      const Program program{driver_.load(compiled.blob, *job.step), job.step->kernel.name,
                            compiled.claim, compiled.source};
      programs_.emplace(job.key, std::make_shared<const Program>(program));
    } catch (const TooFewResources& error) {
      job.refusal = error.what();
      job.compiled.reset();
      continue;
    } catch (const Error&) {
      if (!job.from_disk) throw;
      // The driver may have changed since the blob was written.
      const Unlocked unlocked(lock);
      build(job, false);
      continue;
    }
    ++(job.from_disk ? counts_.disk_cache_hits : counts_.kernels_compiled);
    log_new_kernel(*job.step, compiled, job.from_disk, job.seconds);
  }
  return programs_.at(job.key);
}

void ProgramCache::unload_unused() {
  driver_.wait(driver_.last_ticket());
  std::erase_if(programs_, [&](const auto& entry) {
    const bool unused = entry.second.use_count() == 1;
    if (unused) driver_.unload(entry.second->handle);
    return unused;
  });
  next_sweep_ = programs_.size() + sweep_period;
}

}  // namespace tg::runtime
