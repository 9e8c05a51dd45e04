#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tg/plugin.h"
#include "tg/sdk/llvm_compiler.hpp"

namespace tg::cpu {

/// A processor to generate code for.
class Chip {
 public:
  /// Reads `[FAMILY][,MODEL][,FEATURE...][,-FEATURE...]`, in LLVM's names. The host stands in for
  /// a family or model that is left out.
  explicit Chip(std::string_view arch);

  /// Gives up what the model has and the host lacks, unless it was asked for by name or shapes the
  /// kernels. So one vendor's model can be named on another's chip. Throws if it lacks more.
  void fit_to_host();

  /// An ARCH that means the same on every host.
  std::string name() const;
  /// For a blob.
  std::string needs() const;
  bool is_x86() const;
  sdk::LlvmMachine machine() const;
  /// With the host's caches.
  tg_target target(std::uint32_t cores) const;

 private:
  bool has(const std::string& feature) const { return features_.contains(feature); }
  void change(const std::string& signed_feature);
  void adopt_host_features();
  std::vector<std::string> missing_on_host() const;

  std::string family_;
  std::string model_;
  /// To the model's features, in order, each with its sign.
  std::vector<std::string> changes_;
  /// What results.
  std::set<std::string> features_;
};

}  // namespace tg::cpu
