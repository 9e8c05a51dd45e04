#include "chip.hpp"

#include <llvm-c/Target.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "host.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::cpu {
namespace {

/// The features that a Target shows.
constexpr std::array<std::string_view, 5> shaping_features{"avx", "avx2", "avx512f", "fma", "f16c"};

void start_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    sdk::catch_llvm_errors();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86TargetMC();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
  });
}

std::string triple_of(const std::string& family) { return family + "-unknown-linux-gnu"; }

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ",") {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const sdk::LlvmMachine& machine) {
  const llvm::Triple triple(machine.triple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw sdk::Failure(TG_ERROR, error);
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      target->createMCSubtargetInfo(triple, machine.cpu, machine.features));
}

std::set<std::string> features_of(const sdk::LlvmMachine& machine) {
  std::set<std::string> features;
  for (const auto& feature : subtarget(machine)->getEnabledProcessorFeatures()) {
    features.insert(feature.Key);
  }
  return features;
}

struct Host {
  std::string model;
  /// Whether it has each feature that the system reports on.
  std::map<std::string, bool> features;
};

/// Asking is slow in a virtual machine, so it is done once.
const Host& host() {
  static const Host* const found = [] {
    auto* host = new Host{llvm::sys::getHostCPUName().str(), {}};
    for (const auto& entry : llvm::sys::getHostCPUFeatures()) {
      host->features[entry.first().str()] = entry.second;
    }
    return host;
  }();
  return *found;
}

bool is_feature(const llvm::MCSubtargetInfo& info, const std::string& name) {
  return std::ranges::any_of(info.getAllProcessorFeatures(),
                             [&](const auto& feature) { return feature.Key == name; });
}

[[noreturn]] void refuse(const std::string& cause) {
  throw sdk::Failure(TG_INVALID_ARGUMENT, cause);
}

}  // namespace

Chip::Chip(std::string_view arch) : family_(host_family) {
  start_llvm();
  const std::vector<std::string> parts = sdk::split(arch);
  auto part = parts.begin();
  const auto takes = [&](std::string_view name) {
    const bool matches = part != parts.end() && *part == name;
    if (matches) ++part;
    return matches;
  };
  if (takes(x86) || takes("amd64")) {
    family_ = x86;
  } else if (takes(arm) || takes("arm64")) {
    family_ = arm;
  }
  const auto info = subtarget({triple_of(family_), "", ""});
  if (!takes("native") && part != parts.end() && info->isCPUStringValid(*part)) {
    model_ = *part++;
  } else if (family_ == host_family) {
    adopt_host_features();
  } else {
    model_ = is_x86() ? "x86-64" : "generic";
  }
  features_ = features_of(machine());
  for (; part != parts.end(); ++part) {
    const std::string feature =
        part->starts_with('-') || part->starts_with('+') ? *part : "+" + *part;
    // LLVM has switches beside the instruction sets, and some of them break the code.
    const bool is_known = is_x86() && host_family == x86
                              ? host().features.contains(feature.substr(1))
                              : is_feature(*info, feature.substr(1));
    if (!is_known) {
      refuse("ARCH has '" + *part + "', which is no " + family_ + " model or feature in its " +
             "place. The form is FAMILY,MODEL,FEATURE,-FEATURE, as in x86_64,znver2,avx2,-avx512f");
    }
    change(feature);
  }
  if (is_x86() ? !has("64bit") || !has("sse2") : !has("neon")) {
    refuse("ARCH " + name() + " is not a 64-bit chip with SSE2 or NEON");
  }
}

void Chip::adopt_host_features() {
  model_ = host().model;
  features_ = features_of(machine());
  for (const bool present : {true, false}) {
    for (const auto& [feature, on_host] : host().features) {
      if (on_host == present && has(feature) != present) change((present ? "+" : "-") + feature);
    }
  }
}

void Chip::change(const std::string& signed_feature) {
  std::erase(changes_, signed_feature);
  changes_.push_back(signed_feature);
  features_ = features_of(machine());
}

std::vector<std::string> Chip::missing_on_host() const {
  if (family_ != host_family) return {family_};
  // x86 reports on every instruction set. Elsewhere only what the host's model has is safe.
  const std::set<std::string> safe = is_x86() ? features_ : Chip("").features_;
  std::vector<std::string> missing;
  for (const std::string& feature : features_) {
    const auto report = host().features.find(feature);
    if (report != host().features.end() ? !report->second : !safe.contains(feature)) {
      missing.push_back(feature);
    }
  }
  return missing;
}

void Chip::fit_to_host() {
  if (family_ == host_family) {
    const auto is_needed = [&](const std::string& feature) {
      return std::ranges::count(shaping_features, feature) > 0 ||
             std::ranges::count(changes_, "+" + feature) > 0;
    };
    const std::vector<std::string> missing = missing_on_host();
    if (std::ranges::none_of(missing, is_needed)) {
      for (const std::string& feature : missing) change("-" + feature);
    }
  }
  const std::vector<std::string> missing = missing_on_host();
  if (missing.empty()) return;
  throw sdk::Failure(TG_NO_DEVICE, "this processor (" + std::string(host_family) + "," +
                                       host().model + ") cannot run code for " + family_ + "," +
                                       model_ + ": it lacks " + joined(missing, ", "));
}

std::string Chip::name() const {
  return family_ + "," + model_ + (changes_.empty() ? "" : "," + joined(changes_));
}

std::string Chip::needs() const { return needs_of(family_, features_); }

bool Chip::is_x86() const { return family_ == x86; }

sdk::LlvmMachine Chip::machine() const {
  std::vector<std::string> features = changes_;
#ifdef __APPLE__
  // Kernels are ELF objects here too, which the plugin links itself. But macOS may clear x18.
  if (!is_x86()) features.emplace_back("+reserve-x18");
#endif
  return {triple_of(family_), model_, joined(features)};
}

tg_target Chip::target(std::uint32_t cores) const {
  tg_target target = plain_target(cores);
  if (has("avx")) target.vector_bytes = has("avx512f") ? 64 : 32;
  if (has("avx512f") || !is_x86()) target.vector_registers = 32;
  sdk::name_target(target, "LLVM", name());
  if (has("fma") || !is_x86()) target.flags |= TG_TARGET_FMA;
  if (has("f16c") || !is_x86()) target.dtypes |= 1U << TG_F16;
  if (has("avx512f")) sdk::add_op(target, TG_OP_SCALE);
  return target;
}

}  // namespace tg::cpu
