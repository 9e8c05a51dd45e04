// Records what TG_TRACE and VIZ show. Any thread may call it, under a device's lock or not.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/debug.hpp"
#include "runtime/programs.hpp"

namespace tg::runtime::profile {

/// A stretch of the timeline, in microseconds.
struct Event {
  std::string track;
  std::string name;
  double start = 0;
  double duration = 0;
  std::int64_t flops = 0;
  std::int64_t bytes = 0;
};

struct ShownKernel {
  std::string name, schedule, structured, source;
  std::vector<int> nodes;
  std::int64_t flops = 0, bytes = 0;
  std::int64_t launches = 0;
  double seconds = 0;
};

struct ShownPlan {
  std::string device;
  std::size_t node_count = 0;
  /// Empty if it is too large to draw.
  graph::FlatGraph graph;
  std::vector<ShownKernel> kernels;
};

/// Whether kernels have to be timed one by one.
bool is_on();
bool shows_plans();

/// Null if no page is wanted, or it is full.
std::shared_ptr<ShownPlan> show(const std::string& device, const graph::FlatGraph& graph,
                                std::span<const lower::Step> steps,
                                std::span<const ProgramRef> programs);
/// The launch has just ended. It was this `kernel` of the plan, which may be null.
void add_launch(const std::string& device, const Launch& launch, ShownPlan* plan, int kernel);

/// Work of this thread's, until the end of the scope. It refers to the texts.
class Span {
 public:
  explicit Span(std::string_view action, std::string_view subject = {});
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

 private:
  std::string_view action_, subject_;
  bool is_traced_;
  double start_;
};

// `omitted` counts those that came past the limits.
std::string trace_json(std::span<const Event> events, std::size_t omitted);
std::string viz_page(std::span<const std::shared_ptr<ShownPlan>> plans, std::size_t omitted);

}  // namespace tg::runtime::profile
