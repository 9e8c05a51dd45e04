// What the host's cores and memory can do, measured with loops that share nothing with tg.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <thread>

#include "tg/sdk/host_memory.hpp"
#include "tg/sdk/system.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr std::size_t fma_chains = 12;
constexpr std::size_t fma_rounds = 1 << 24;
constexpr std::size_t swept_bytes = std::size_t{1} << 30;
constexpr std::size_t prefetched_bytes = 8192;

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

/// Keeps the loops from being optimised away.
std::atomic<float> sink = 0.5F;

/// Sums all of the memory, or with none, multiplies and adds in registers.
template <typename Floats>
[[gnu::always_inline]] inline void strain(std::span<const std::byte> memory) {
  std::array<Floats, fma_chains> sums{};
  if (memory.empty()) {
    const Floats half = Floats{} + sink.load();
    for (Floats& sum : sums) sum += sink.load();
    for (std::size_t round = 0; round < fma_rounds; ++round) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = sum * half + half;
    }
  }
  constexpr std::size_t step = 4 * sizeof(Floats);
  for (std::size_t at = 0; at + step <= memory.size(); at += step) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) {
      Floats read;
      std::memcpy(&read, &memory[at + i * sizeof read], sizeof read);
      __builtin_prefetch(
          &memory[std::min(at + i * sizeof read + prefetched_bytes, memory.size() - 1)]);
      sums[i] += read;
    }
  }
  Floats total{};
#pragma GCC unroll 12
  for (const Floats& sum : sums) total += sum;
  if (total[0] + total[1] < 0) sink = total[sizeof(Floats) / sizeof(float) - 1];
}

struct Strain {
  void (*run)(std::span<const std::byte>);
  int lanes;
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] void strain_avx512(std::span<const std::byte> memory) {
  strain<Floats16>(memory);
}
[[gnu::target("avx2,fma")]] void strain_avx2(std::span<const std::byte> memory) {
  strain<Floats8>(memory);
}
#endif

Strain widest_strain() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return {strain_avx512, 16};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return {strain_avx2, 8};
#endif
  return {[](std::span<const std::byte> memory) { strain<Floats4>(memory); }, 4};
}

void strain_all_cores(std::span<const std::byte> memory) {
  const std::size_t cores = tg::sdk::usable_cores();
  const std::size_t share = memory.size() / cores / 64 * 64;
  std::vector<std::thread> threads;
  for (std::size_t core = 0; core < cores; ++core)
    threads.emplace_back(widest_strain().run, memory.subspan(core * share, share));
  for (std::thread& thread : threads) thread.join();
}

Run prepare_sweep_of_memory() {
  const auto memory = std::make_shared<tg::sdk::HostMemory>(swept_bytes);
  std::memset(memory->data(), 1, swept_bytes);
  return [memory] { strain_all_cores({memory->data(), swept_bytes}); };
}

}  // namespace

std::vector<Workload> limit_workloads() {
  const double operations =
      2.0 * fma_chains * fma_rounds * widest_strain().lanes * tg::sdk::usable_cores();
  return {{"fma_limit", [] { return [] { strain_all_cores({}); }; }, operations, 0, "limits"},
          {"bandwidth_limit", prepare_sweep_of_memory, 0, swept_bytes, "limits"}};
}

}  // namespace bench
