#include "runtime/checks/validation.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <vector>

#include "graph/check.hpp"

namespace tg::runtime {
namespace {

/// Several of the widest vectors.
constexpr std::uint64_t least_guard_bytes = 1024;
constexpr std::uint64_t longest_fill = 4 << 20;

/// NaNs in every float type, but other NaNs for each seed: a kernel that runs past two buffers
/// copies one's guard to the other's.
std::vector<std::byte> guard_pattern(std::uint64_t bytes, std::uint32_t seed) {
  std::minstd_rand random(seed);
  std::vector<std::uint16_t> words(bytes / 2);
  for (std::uint16_t& word : words) word = 0xFFF8 + random() % 7;
  const auto view = std::as_bytes(std::span(words));
  return {view.begin(), view.end()};
}

bool overlap(const tg_binding& a, const tg_binding& b) {
  return a.buffer == b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
}

class ValidatedDriver final : public Driver {
 public:
  ValidatedDriver(const loader::Candidate& candidate, std::uint32_t threads)
      : Driver(candidate, threads),
        alignment_(std::max(info().target.binding_alignment, 1U)),
        guard_bytes_((least_guard_bytes + alignment_ - 1) / alignment_ * alignment_) {}

  tg_buffer* allocate(std::uint64_t bytes) override {
    tg_buffer* buffer = Driver::allocate(bytes + 2 * guard_bytes_);
    require(buffer != nullptr && buffers_.try_emplace(buffer).second, "alloc",
            "returned a handle that is null or in use");
    return buffer;
  }

  void free(tg_buffer* buffer) override {
    require(buffers_.erase(buffer) == 1, "free", "was given a buffer that does not exist");
    Driver::free(buffer);
  }

  std::byte* host_pointer(tg_buffer* buffer) override {
    std::byte* start = Driver::host_pointer(buffer);
    return start == nullptr ? nullptr : start + guard_bytes_;
  }

  // Others' memory has no guards, so it is copied.
  tg_buffer* import_memory(const tg_native_memory& /*memory*/) override { return nullptr; }
  std::optional<tg_native_memory> export_memory(tg_buffer* /*buffer*/) override { return {}; }

  void renew(tg_buffer* buffer, std::uint64_t bytes) override {
    Guarded& guarded = buffers_.at(buffer) = {bytes, guard_pattern(guard_bytes_, ++renewals_)};
    std::vector nans(std::min(bytes, longest_fill), std::byte{0xFF});
    for (std::uint64_t done = 0; done < bytes; done += nans.size()) {
      nans.resize(std::min<std::uint64_t>(nans.size(), bytes - done));
      transfer(TG_COMMAND_UPLOAD, buffer, guard_bytes_ + done, nans);
    }
    transfer(TG_COMMAND_UPLOAD, buffer, 0, guarded.pattern);
    transfer(TG_COMMAND_UPLOAD, buffer, guard_bytes_ + bytes, guarded.pattern);
    check_guards(buffer, "an upload or download", "its buffer");
  }

  tg_program* load(std::string_view blob, const lower::Step& step) override {
    const ir::Kernel& kernel = step.kernel;
    // The blob may be from the disk, so this is the one place that every kernel passes.
    (step.language.empty() ? ir::verify : ir::verify_source_signature)(kernel, info().target);
    tg_program* program = Driver::load(blob, step);
    const Signature signature{kernel.name, kernel.binding_access, kernel.scalar_count};
    require(program != nullptr && programs_.emplace(program, signature).second,
            "loading the kernel " + kernel.name, "returned a handle that is null or in use");
    return program;
  }

  void unload(tg_program* program) override {
    require(programs_.erase(program) == 1, "unload", "was given a program that does not exist");
    Driver::unload(program);
  }

  tg_ticket submit(std::span<const tg_command> commands, std::uint32_t flags) override {
    tg_ticket ticket = last_ticket();
    for (const tg_command& command : commands) ticket = run_checked(command, flags);
    return ticket;
  }

  bool has_peers() const override { return false; }
  tg_graph* create_graph(std::span<const tg_command> /*commands*/) override { return nullptr; }

 private:
  /// The plugin's buffer holds the pattern, `bytes` for the runtime, and the pattern again.
  struct Guarded {
    std::uint64_t bytes = 0;
    std::vector<std::byte> pattern;
  };
  struct Signature {
    std::string name;
    std::vector<std::uint32_t> access;
    std::uint32_t scalar_count = 0;
  };

  void require(bool holds, std::string_view culprit, std::string_view fault) const {
    if (!holds) fail("validation failed on {}: {} {}", name(), culprit, fault);
  }

  tg_ticket run_alone(const tg_command& command, std::uint32_t flags) {
    const tg_ticket before = last_ticket();
    const tg_ticket ticket = Driver::submit({&command, 1}, flags);
    if (ticket <= before) {
      loader::Sink ignored;
      ask_to_wait(before, TG_WAIT_FOREVER, ignored);  // The command may use memory of the caller's.
      fail("submit returned the ticket {} after {}, but tickets must rise", ticket, before);
    }
    wait(ticket);
    return ticket;
  }

  tg_ticket run(const tg_command& command, std::uint32_t flags, std::string_view culprit) try {
    return run_alone(command, flags);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail("validation failed on {}: {} failed: {}", name(), culprit, error.what());
  }

  void transfer(std::uint32_t kind, tg_buffer* buffer, std::uint64_t offset,
                std::span<std::byte> host) {
    const bool uploads = kind == TG_COMMAND_UPLOAD;
    const tg_binding binding{buffer, offset, host.size(), uploads ? 0U + TG_WRITE : 0U + TG_READ};
    run({.size = sizeof(tg_command),
         .kind = kind,
         .bindings = &binding,
         .binding_count = 1,
         .host = host.data()},
        0, uploads ? "an upload" : "a download");
  }

  void check_guards(tg_buffer* buffer, std::string_view culprit, std::string_view place) {
    Guarded& guarded = buffers_.at(buffer);
    std::vector<std::byte> found(guard_bytes_);
    for (const std::uint64_t start : {guard_bytes_ + guarded.bytes, std::uint64_t{0}}) {
      transfer(TG_COMMAND_DOWNLOAD, buffer, start, found);
      if (found == guarded.pattern) continue;
      const auto at = std::ranges::mismatch(found, guarded.pattern).in1 - found.begin();
      // Or the next kernel on this buffer would be blamed too.
      transfer(TG_COMMAND_UPLOAD, buffer, start, guarded.pattern);
      require(false, culprit,
              fmt::format("wrote {} of {}, at byte {} of {}",
                          start == 0 ? "before the start" : "past the end", place,
                          static_cast<std::int64_t>(start - guard_bytes_) + at, guarded.bytes));
    }
  }

  void check_dispatch(const tg_command& command, std::string_view culprit) const {
    const Signature& signature = programs_.at(command.program);
    const std::span bindings(command.bindings, command.binding_count);
    require(std::ranges::equal(bindings, signature.access, {}, &tg_binding::access) &&
                command.scalar_count == signature.scalar_count,
            culprit, "was given other bindings or scalars than it has");
    const tg_target& target = info().target;
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint32_t limit = target.max_grid[axis];
      require(command.grid[axis] > 0 && (limit == 0 || command.grid[axis] <= limit), culprit,
              "has a grid that the Target does not allow");
    }
    for (const tg_binding& binding : bindings) {
      require(binding.offset % alignment_ == 0 &&
                  (target.max_binding_bytes == 0 || binding.bytes <= target.max_binding_bytes),
              culprit, "has a binding whose offset or size the Target does not allow");
    }
  }

  void check_bindings(std::span<const tg_binding> bindings, std::string_view culprit) const {
    for (const tg_binding& binding : bindings) {
      const auto found = buffers_.find(binding.buffer);
      require(found != buffers_.end(), culprit, "was given a buffer that does not exist");
      const std::uint64_t bytes = found->second.bytes;
      require(
          binding.bytes > 0 && binding.bytes <= bytes && binding.offset <= bytes - binding.bytes,
          culprit, "has a binding that is empty, or lies outside its buffer");
      const auto clashes = [&](const tg_binding& other) {
        return &other != &binding && overlap(binding, other);
      };
      require((binding.access & TG_WRITE) == 0 || std::ranges::none_of(bindings, clashes), culprit,
              "writes a binding that overlaps another");
    }
  }

  tg_ticket run_checked(tg_command command, std::uint32_t flags) {
    constexpr std::array kinds{"a dispatch", "an upload", "a download", "a copy"};
    std::string culprit = kinds.at(command.kind);
    if (command.kind == TG_COMMAND_DISPATCH) {
      require(programs_.contains(command.program), culprit, "has a program that is not loaded");
      culprit = "the kernel " + programs_.at(command.program).name;
      check_dispatch(command, culprit);
    }
    std::vector bindings(command.bindings, command.bindings + command.binding_count);
    if (command.workspace.bytes > 0) bindings.push_back(command.workspace);
    check_bindings(bindings, culprit);

    for (tg_binding& binding : bindings) binding.offset += guard_bytes_;
    command.bindings = bindings.data();
    if (command.workspace.bytes > 0) command.workspace = bindings.back();
    const tg_ticket ticket = run(command, flags, culprit);
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      check_guards(bindings[i].buffer, culprit,
                   i < command.binding_count ? fmt::format("binding {}", i) : "its workspace");
    }
    return ticket;
  }

  std::uint64_t alignment_;
  std::uint64_t guard_bytes_;
  std::uint32_t renewals_ = 0;
  std::map<tg_buffer*, Guarded> buffers_;
  std::map<tg_program*, Signature> programs_;
};

}  // namespace

std::unique_ptr<Driver> open_validated(const loader::Candidate& candidate, std::uint32_t threads) {
  return std::make_unique<ValidatedDriver>(candidate, threads);
}

}  // namespace tg::runtime
