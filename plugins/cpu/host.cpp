#include "host.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

#include <array>
#include <map>

#include "caches.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::cpu {
namespace {

/// A bit of CPUID, with the registers that the system has to save; or on AArch64 a bit of a HWCAP.
struct FeatureBit {
  std::string_view family, name;
  unsigned leaf, subleaf, word, bit, state = 0;
};

constexpr unsigned eax = 0, ebx = 1, ecx = 2, edx = 3, extended = 0x80000001;
constexpr unsigned ymm = 0x6, zmm = 0xE6, apx = 1U << 19, hwcap = 16, hwcap2 = 26;

// clang-format off
constexpr auto feature_bits = std::to_array<FeatureBit>({
    {x86, "sse3", 1, 0, ecx, 0}, {x86, "ssse3", 1, 0, ecx, 9}, {x86, "fma", 1, 0, ecx, 12, ymm},
    {x86, "sse4.1", 1, 0, ecx, 19}, {x86, "sse4.2", 1, 0, ecx, 20}, {x86, "movbe", 1, 0, ecx, 22},
    {x86, "popcnt", 1, 0, ecx, 23}, {x86, "avx", 1, 0, ecx, 28, ymm},
    {x86, "f16c", 1, 0, ecx, 29, ymm}, {x86, "bmi", 7, 0, ebx, 3}, {x86, "avx2", 7, 0, ebx, 5, ymm},
    {x86, "bmi2", 7, 0, ebx, 8}, {x86, "avx512f", 7, 0, ebx, 16, zmm},
    {x86, "avx512dq", 7, 0, ebx, 17, zmm}, {x86, "avx512ifma", 7, 0, ebx, 21, zmm},
    {x86, "avx512cd", 7, 0, ebx, 28, zmm}, {x86, "avx512bw", 7, 0, ebx, 30, zmm},
    {x86, "avx512vl", 7, 0, ebx, 31, zmm}, {x86, "avx512vbmi", 7, 0, ecx, 1, zmm},
    {x86, "avx512vbmi2", 7, 0, ecx, 6, zmm}, {x86, "gfni", 7, 0, ecx, 8},
    {x86, "avx512vnni", 7, 0, ecx, 11, zmm}, {x86, "avx512bitalg", 7, 0, ecx, 12, zmm},
    {x86, "avx512vpopcntdq", 7, 0, ecx, 14, zmm}, {x86, "avx512fp16", 7, 0, edx, 23, zmm},
    {x86, "avxvnni", 7, 1, eax, 4, ymm}, {x86, "avx512bf16", 7, 1, eax, 5, zmm},
    {x86, "avxifma", 7, 1, eax, 23, ymm}, {x86, "avxvnniint8", 7, 1, edx, 4, ymm},
    {x86, "avxneconvert", 7, 1, edx, 5, ymm}, {x86, "avxvnniint16", 7, 1, edx, 10, ymm},
    {x86, "avx10.2", 7, 1, edx, 19, zmm}, {x86, "egpr", 7, 1, edx, 21, apx},
    {x86, "lzcnt", extended, 0, ecx, 5}, {x86, "sse4a", extended, 0, ecx, 6},
    {x86, "xop", extended, 0, ecx, 11, ymm}, {x86, "fma4", extended, 0, ecx, 16, ymm},
    {x86, "tbm", extended, 0, ecx, 21},
    {arm, "fullfp16", hwcap, 0, 0, 10}, {arm, "rdm", hwcap, 0, 0, 12},
    {arm, "complxnum", hwcap, 0, 0, 14}, {arm, "sha3", hwcap, 0, 0, 17},
    {arm, "dotprod", hwcap, 0, 0, 20}, {arm, "sve", hwcap, 0, 0, 22},
    {arm, "fp16fml", hwcap, 0, 0, 23}, {arm, "sve2", hwcap2, 0, 0, 1},
    {arm, "fptoint", hwcap2, 0, 0, 8}, {arm, "i8mm", hwcap2, 0, 0, 13},
    {arm, "bf16", hwcap2, 0, 0, 14}, {arm, "cssc", hwcap2, 0, 0, 34}, {arm, "sve2p1", hwcap2, 0, 0, 36},
    {arm, "mops", hwcap2, 0, 0, 43}, {arm, "faminmax", hwcap2, 0, 0, 50}});
// clang-format on

#ifdef __x86_64__

bool host_has(const FeatureBit& feature) {
  // Asking is slow in a virtual machine.
  static auto& answers = *new std::map<std::pair<unsigned, unsigned>, std::array<unsigned, 4>>;
  const auto ask = [](unsigned leaf, unsigned subleaf) {
    const auto [place, is_new] = answers.try_emplace({leaf, subleaf});
    auto& [a, b, c, d] = place->second;
    if (is_new) __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
    return place->second;
  };
  constexpr unsigned has_xgetbv = 1U << 27;
  unsigned saved = 0;
  if ((ask(1, 0)[ecx] & has_xgetbv) != 0) __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  // AVX10 has one bit, and a number for its version.
  if (feature.name == "avx10.2" && (ask(0x24, 0)[ebx] & 0xFF) < 2) return false;
  return (ask(feature.leaf, feature.subleaf)[feature.word] >> feature.bit & 1) != 0 &&
         (saved & feature.state) == feature.state;
}

#elif defined(__linux__)

bool host_has(const FeatureBit& feature) {
  return (getauxval(feature.leaf) >> feature.bit & 1) != 0;
}

#else

/// What all of Apple's chips have.
bool host_has(const FeatureBit& feature) {
  return feature.leaf == hwcap ? feature.name != "sve" : feature.name == "fptoint";
}

#endif

const std::set<std::string_view>& host_features() {
  static const auto* const found = [] {
    auto* names = new std::set{host_family};
    for (const FeatureBit& feature : feature_bits) {
      if (feature.family == host_family && host_has(feature)) names->insert(feature.name);
    }
    return names;
  }();
  return *found;
}

}  // namespace

std::string needs_of(std::string_view family, const std::set<std::string>& features) {
  std::string needs(family);
  for (const FeatureBit& feature : feature_bits) {
    if (feature.family == family && features.contains(std::string(feature.name)))
      needs.append(",").append(feature.name);
  }
  return needs;
}

void require_on_host(std::string_view needs) {
  std::string missing;
  for (const std::string& need : sdk::split(needs)) {
    if (host_features().contains(need)) continue;
    missing += (missing.empty() ? "" : ", ") + need;
    if (need == x86 || need == arm) break;
  }
  if (missing.empty()) return;
  throw sdk::Failure(TG_NO_DEVICE, "this processor cannot run code that needs " + missing);
}

tg_target plain_target(std::uint32_t cores) {
  constexpr std::uint32_t largest_grid = 0x7FFFFFFF;
  tg_target target{.size = sizeof(tg_target),
                   .dtypes = sdk::all_dtypes & ~sdk::half_dtypes,
                   .index_bits = 64,
                   .cores = cores,
                   .vector_bytes = 16,
                   .vector_registers = 16,
                   .max_group_invocations = 1,
                   .max_group_size = {1, 1, 1},
                   .max_grid = {largest_grid, largest_grid, largest_grid},
                   .binding_alignment = 1,
                   .max_private_bytes = 16 << 20};
  describe_caches(target);
  return target;
}

}  // namespace tg::cpu
