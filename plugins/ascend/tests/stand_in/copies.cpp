#include <cstring>

#include "core.hpp"
#include "tg/sdk/host_memory.hpp"

namespace model {
namespace {

/// A copy between global and local memory, in bytes.
struct Transfer {
  Transfer(const Runs& runs, bool is_padded, bool is_inward)
      : count(runs.count),
        length(is_padded ? runs.length : std::size_t{runs.length} * block),
        global_step(length + std::size_t{is_inward ? runs.source_gap : runs.target_gap} *
                                 (is_padded ? 1 : block)),
        local_step(tg::sdk::round_up(length, block) +
                   std::size_t{is_inward ? runs.target_gap : runs.source_gap} * block),
        spare(is_padded ? 0 : block) {
    require(!is_padded || core().soc.is_split, "{} lacks DataCopyPad", core().soc.core);
    require(count >= 1 && count <= 4095, "a copy has {} runs", count);
    require(length >= 1 && length < 1 << 21, "a copy is empty, too long, or not of whole blocks");
  }

  std::size_t local_bytes() const {
    return (count - 1) * local_step + tg::sdk::round_up(length, block);
  }

  void count_for(const Local& tensor) const {
    Counters& counters = core().counters;
    (core().queue_of(tensor).count > 1 ? counters.double_buffered_bytes
                                       : counters.single_buffered_bytes) += count * length;
  }

  std::size_t count, length, global_step, local_step;
  unsigned spare;
};

}  // namespace

void copy_in(const Local& to, const void* from, const Runs& runs, bool is_padded) {
  const Transfer transfer(runs, is_padded, true);
  Core& own = core();
  own.issue(mte2);
  std::byte* target = own.touch(to, transfer.local_bytes(), true,
                                is_padded ? unified_buffer : unified_buffer | at(a1, b1));
  transfer.count_for(to);
  if (!own.has_waited(mte2, vector_pipe) || !own.has_waited(mte2, cube_pipe))
    ++own.counters.overlapped_copies;
  own.touch_global(from, (transfer.count - 1) * transfer.global_step + transfer.length, false,
                   transfer.spare);
  for (std::size_t i = 0; i < transfer.count; ++i, target += transfer.local_step) {
    std::memcpy(target, static_cast<const std::byte*>(from) + i * transfer.global_step,
                transfer.length);
    std::memset(target + transfer.length, 0xFF, -transfer.length % block);
  }
}

void copy_out(void* to, const Local& from, const Runs& runs, bool is_padded) {
  const Transfer transfer(runs, is_padded, false);
  core().issue(mte3);
  const std::byte* source = core().touch(from, transfer.local_bytes(), false, unified_buffer);
  transfer.count_for(from);
  for (std::size_t i = 0; i < transfer.count; ++i) {
    std::byte* target = static_cast<std::byte*>(to) + i * transfer.global_step;
    core().touch_global(target, transfer.length, true, transfer.spare);
    std::memcpy(target, source + i * transfer.local_step, transfer.length);
  }
}

void copy_local(const Local& to, const Local& from, const Runs& runs, bool by_fractals) {
  require_modelled(runs.count == 1);
  require(runs.length > 0, "a copy is empty, or not of whole blocks");
  require(!by_fractals || !core().soc.is_split, "the cube cannot reach the unified buffer");
  const std::size_t bytes = std::size_t{runs.length} * (by_fractals ? 256 * sizeof(float) : block);
  core().issue(vector_pipe);
  const std::byte* source =
      core().touch(from, bytes, false, by_fractals ? at(co1) : unified_buffer);
  std::memmove(core().touch(to, bytes, true, by_fractals ? at(co2) : unified_buffer), source,
               bytes);
}

}  // namespace model
