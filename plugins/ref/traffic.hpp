// Counts what a GPU's memory would have to do for a kernel.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "counts.h"

namespace tg::ref {

/// Tells apart the instructions that a subgroup runs together.
struct Request {
  std::uint32_t subgroup = 0;
  std::uint32_t position = 0;
  /// Which of the machine's instructions it is, where the access takes several.
  std::uint32_t piece = 0;
  /// The counts of the enclosing loops, hashed.
  std::uint64_t iteration = 0;
  bool is_shared = false;
  bool writes = false;

  auto operator<=>(const Request&) const = default;
};

/// One invocation's part in a request.
struct Touch {
  /// The invocation's position in its subgroup.
  std::uint32_t member = 0;
  /// From the memory's start, which is taken to be aligned.
  std::uint64_t offset = 0;
  std::uint32_t bytes = 0;
};

class Traffic {
 public:
  void add(const Request& request, const Touch& touch) { open_[request].push_back(touch); }
  /// Counts the requests so far, which no invocation may add to any more.
  void settle();

  tg_ref_counts counts{};

 private:
  std::map<Request, std::vector<Touch>> open_;
};

std::string describe_counts(const tg_ref_counts& counts);
void add_to_totals(const tg_ref_counts& counts);
extern const tg_ref_counts_api counts_api;

}  // namespace tg::ref
