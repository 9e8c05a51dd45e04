#include "runtime/profile/profile.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include "os/path.hpp"
#include "runtime/fork.hpp"
#include "runtime/settings.hpp"
#include "tg/detail/whole_file.hpp"

namespace tg::runtime::profile {
namespace {

constexpr std::size_t most_events = 1'000'000;
constexpr std::size_t most_plans = 200;
constexpr std::size_t most_drawn_nodes = 10'000;

double microseconds_now() {
  static const auto origin = std::chrono::steady_clock::now();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - origin)
      .count();
}

/// What will be written to one file.
template <typename Item>
class Record {
 public:
  using Format = std::string (*)(std::span<const Item>, std::size_t);
  Record(const std::string& path, std::size_t most, Format format) : most_(most), format_(format) {
    restart(path);
  }

  bool add(Item item) {
    const std::scoped_lock lock(mutex);
    if (items_.size() == most_) ++omitted_;
    if (!is_on || items_.size() == most_) return false;
    items_.push_back(std::move(item));
    return true;
  }

  /// Writes what there is, and begins again for another file, or none. The path is made absolute
  /// now, since the process may be in another folder when it ends.
  void restart(const std::string& path) {
    const std::scoped_lock lock(mutex);
    const std::string text = is_on ? format_(items_, omitted_) : "";
    const std::string earlier =
        std::exchange(path_, path.empty() ? "" : os::to_utf8(os::absolute_path(os::to_path(path))));
    items_.clear();
    omitted_ = 0;
    is_on = !path.empty();
    if (earlier.empty()) return;
    detail::write_whole_file(earlier, {std::as_bytes(std::span(text))});
    log(Level::Devices, "wrote " + earlier);
  }

  std::atomic<bool> is_on = false;
  ForkAwareMutex mutex;

 private:
  std::size_t most_;
  Format format_;
  std::string path_;
  std::vector<Item> items_;
  std::size_t omitted_ = 0;
};

struct Records {
  Record<Event> trace{settings::trace(), most_events, trace_json};
  Record<std::shared_ptr<ShownPlan>> page{settings::viz(), most_plans, viz_page};
};

Records& records();

void write_at_exit() {
  const auto finish = [](auto& record) {
    try {
      if (record.is_on && !forked()) record.restart("");
    } catch (const std::exception& error) {
      log(Level::Warning, error.what());
    }
  };
  finish(records().trace);
  finish(records().page);
}

/// Never destroyed, so that tg works in the destructor of a global.
Records& records() {
  static Records& instance = *[] {
    auto* made = new Records;
    std::atexit(write_at_exit);
    return made;
  }();
  return instance;
}

}  // namespace

bool is_on() { return records().trace.is_on || shows_plans(); }
bool shows_plans() { return records().page.is_on; }

std::shared_ptr<ShownPlan> show(const std::string& device, const graph::FlatGraph& graph,
                                std::span<const lower::Step> steps,
                                std::span<const ProgramRef> programs) {
  if (!shows_plans()) return nullptr;
  auto plan = std::make_shared<ShownPlan>(ShownPlan{device, graph.size()});
  if (graph.size() <= most_drawn_nodes) plan->graph = graph;
  for (const lower::Step& step : steps) {
    plan->kernels.push_back({step.kernel.name, step.schedule, step.structured_text,
                             programs[plan->kernels.size()]->source, step.nodes, step.flops,
                             step.bytes});
  }
  return records().page.add(plan) ? plan : nullptr;
}

void add_launch(const std::string& device, const Launch& launch, ShownPlan* plan, int kernel) {
  if (records().trace.is_on) {
    const double duration = launch.seconds * 1e6;
    records().trace.add({device, std::string(launch.name), microseconds_now() - duration, duration,
                         launch.flops, launch.bytes});
  }
  if (plan == nullptr) return;
  const std::scoped_lock lock(records().page.mutex);
  ++plan->kernels[kernel].launches;
  plan->kernels[kernel].seconds += launch.seconds;
}

Span::Span(std::string_view action, std::string_view subject)
    : action_(action),
      subject_(subject),
      is_traced_(records().trace.is_on),
      start_(microseconds_now()) {}

Span::~Span() {
  if (!is_traced_) return;
  static std::atomic<int> threads = 0;
  static thread_local const int thread = threads++;
  try {
    records().trace.add({"host thread " + std::to_string(thread),
                         std::string(action_).append(subject_.empty() ? "" : " ").append(subject_),
                         start_, microseconds_now() - start_});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the timeline lacks one event
  }
}

}  // namespace tg::runtime::profile

namespace tg {

void set_trace(const std::string& path) { runtime::profile::records().trace.restart(path); }
void set_viz(const std::string& path) { runtime::profile::records().page.restart(path); }

}  // namespace tg
