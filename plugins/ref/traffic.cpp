#include "traffic.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

namespace tg::ref {
namespace {

constexpr std::uint64_t sector_bytes = 32;
constexpr std::uint64_t bank_count = 32;
constexpr std::uint64_t bank_bytes = 4;

std::mutex totals_mutex;
constinit tg_ref_counts totals{};

/// The distinct blocks of this size that the touches reach.
std::vector<std::uint64_t> blocks_of(const std::vector<Touch>& touches, std::uint64_t size) {
  std::vector<std::uint64_t> blocks;
  for (const Touch& touch : touches) {
    for (auto block = touch.offset / size; block * size < touch.offset + touch.bytes; ++block)
      blocks.push_back(block);
  }
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

/// A pass serves as many neighbours as fill the banks once. Those that want one word share it.
void count_shared(const std::vector<Touch>& touches, tg_ref_counts& counts) {
  const std::uint64_t width = std::max<std::uint64_t>(touches.front().bytes, bank_bytes);
  std::map<std::uint64_t, std::vector<Touch>> passes;
  for (const Touch& touch : touches)
    passes[touch.member * width / (bank_count * bank_bytes)].push_back(touch);
  ++counts.shared_requests;
  for (const auto& [number, pass] : passes) {
    std::array<std::uint64_t, bank_count> words{};
    for (const std::uint64_t word : blocks_of(pass, bank_bytes)) ++words[word % bank_count];
    const std::uint64_t ways = std::ranges::max(words);
    counts.bank_conflicts += ways - 1;
    counts.worst_conflict = std::max(counts.worst_conflict, ways);
  }
}

void add_flow(tg_ref_flow& sum, const tg_ref_flow& more) {
  sum.requests += more.requests;
  sum.transactions += more.transactions;
  sum.bytes += more.bytes;
}

std::string describe_flow(const tg_ref_flow& flow) {
  return std::to_string(flow.bytes) + " bytes in " + std::to_string(flow.requests) +
         " requests and " + std::to_string(flow.transactions) + " transactions";
}

}  // namespace

void Traffic::settle() {
  for (const auto& [request, touches] : open_) {
    if (request.is_shared) {
      count_shared(touches, counts);
    } else {
      const std::uint64_t size = touches.front().bytes;
      add_flow(
          request.writes ? counts.global_writes : counts.global_reads,
          {1, blocks_of(touches, sector_bytes).size(), blocks_of(touches, size).size() * size});
    }
  }
  open_.clear();
}

std::string describe_counts(const tg_ref_counts& counts) {
  using std::to_string;
  return to_string(counts.groups_run) + " of " + to_string(counts.groups) + " groups read " +
         describe_flow(counts.global_reads) + ", wrote " + describe_flow(counts.global_writes) +
         "; " + to_string(counts.shared_requests) + " shared requests with " +
         to_string(counts.bank_conflicts) + " bank conflicts, at worst " +
         to_string(counts.worst_conflict) + "-way; " + to_string(counts.fragment_products) +
         " fragment products";
}

void add_to_totals(const tg_ref_counts& counts) {
  const std::scoped_lock lock(totals_mutex);
  totals.groups += counts.groups;
  totals.projected_read_transactions += counts.projected_read_transactions;
  totals.groups_run += counts.groups_run;
  add_flow(totals.global_reads, counts.global_reads);
  add_flow(totals.global_writes, counts.global_writes);
  totals.shared_requests += counts.shared_requests;
  totals.bank_conflicts += counts.bank_conflicts;
  totals.worst_conflict = std::max(totals.worst_conflict, counts.worst_conflict);
  totals.fragment_products += counts.fragment_products;
}

constinit const tg_ref_counts_api counts_api{[](tg_ref_counts* counts) {
  const std::scoped_lock lock(totals_mutex);
  *counts = std::exchange(totals, {});
}};

}  // namespace tg::ref
