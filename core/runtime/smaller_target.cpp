#include "runtime/smaller_target.hpp"

#include <algorithm>

#include "tg/sdk/dtype.hpp"

namespace tg::runtime {
namespace {

/// With less than these, the schedules get no smaller.
constexpr std::uint64_t least_memory_bytes = 1024;
constexpr std::uint32_t least_registers = 8;

std::uint64_t declared_bytes(const ir::Kernel& kernel, int op) {
  std::uint64_t bytes = 0;
  for (const tg_inst& inst : kernel.insts) {
    if (inst.op == op) bytes += inst.imm * sdk::byte_size(inst.dtype);
  }
  return bytes;
}

/// Sets the limit to half of the amount, if that is more than the least.
template <typename Number>
bool halve(Number& limit, Number amount, Number least) {
  if (amount <= least) return false;
  limit = std::max(amount / 2, least);
  return true;
}

/// A schedule takes only a share of the limit, so half of what it used would be too great a step.
bool halve_memory(std::uint64_t& limit, std::uint64_t used) {
  return used > 0 && halve(limit, limit != 0 ? limit : used, least_memory_bytes);
}

}  // namespace

bool shrink(tg_target& target, const ir::Kernel& refused) {
  const auto& [x, y, z] = refused.group_size;
  const bool fewer_threads = halve(target.max_group_invocations, x * y * z, 1U);
  const bool less_shared = halve_memory(target.shared_bytes, declared_bytes(refused, TG_OP_SHARED));
  const bool less_private =
      halve_memory(target.max_private_bytes, declared_bytes(refused, TG_OP_PRIVATE));
  const bool fewer_registers =
      halve(target.vector_registers, target.vector_registers, least_registers);
  if (fewer_threads && target.max_group_invocations < target.subgroup_size)
    target.subgroup_size = target.fragment_count = 0;
  return fewer_threads || less_shared || less_private || fewer_registers;
}

}  // namespace tg::runtime
