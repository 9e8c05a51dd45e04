#include "runtime/search/beam.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <set>

#include "runtime/checks/difference.hpp"
#include "runtime/lone_command.hpp"
#include "runtime/open_device.hpp"
#include "runtime/settings.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::runtime {
namespace {

/// Below this, the clock says more of the launch than of the kernel.
constexpr double shortest_searched_seconds = 10e-6;
/// A smaller gain may be noise, or owed to the warm caches of a kernel that runs alone.
constexpr double clear_gain = 0.93;
constexpr int timings_of_a_candidate = 5;
constexpr int timings_of_a_winner = 15;

/// Floats from -1 to 1. Integers are 0 or 1, which are good indices and masks.
std::vector<std::byte> made_up(const lower::Operand& operand, std::minstd_rand& random) {
  if (!operand.read && !operand.compared) return {};
  const auto dtype = static_cast<int>(operand.dtype);
  const std::size_t size = sdk::byte_size(dtype);
  std::vector<std::byte> bytes(operand.bytes);
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const double number = std::ldexp(static_cast<double>(random()), -30) - 1;
    const std::uint64_t bits =
        sdk::is_float(dtype) ? sdk::float_to_bits(dtype, number) : std::uint64_t{number > 0};
    std::memcpy(&bytes[at], &bits, size);
  }
  return bytes;
}

class BeamSearch {
 public:
  BeamSearch(const lower::Trial& trial, const lower::Twin& usual, OpenDevice& device,
             std::span<const std::uint64_t> parameters, std::unique_lock<std::mutex>& lock)
      : trial_(trial), device_(device), parameters_(parameters), lock_(lock), usual_{{}, usual} {}
  BeamSearch(const BeamSearch&) = delete;
  BeamSearch& operator=(const BeamSearch&) = delete;
  ~BeamSearch() {
    if (has_drawn_) std::fputs("\r\033[K", stderr);
  }

  lower::Tuning run(int width) {
    std::minstd_rand random;  // NOLINT(cert-msc51-cpp): each search has the same data
    for (const lower::Operand& operand : usual_.twin.operands) {
      inputs_.push_back(made_up(operand, random));
      if (operand.read || operand.compared) shared_.push_back(device_.pool.acquire(operand.bytes));
    }
    seen_.insert(digest_steps(usual_.twin, {}));
    usual_.programs = device_.programs.get(usual_.twin.steps, lock_);
    results_of(usual_, inputs_);
    usual_.seconds = least_seconds(usual_);
    if (usual_.seconds < shortest_searched_seconds) return {};

    std::vector<Candidate> beam{usual_};
    for (auto next = beam.begin(); next != beam.end() && !is_late();
         next = std::ranges::find(beam, false, &Candidate::is_expanded)) {
      next->is_expanded = true;
      add_neighbours(lower::Tuning(next->tuning), beam);
      std::ranges::stable_sort(beam, {}, &Candidate::seconds);
      beam.resize(std::min<std::size_t>(beam.size(), width));
    }
    const auto winner =
        std::ranges::find_if(beam, [&](const Candidate& c) { return is_better(c); });
    const Candidate& chosen = winner != beam.end() ? *winner : usual_;
    log(Level::Devices,
        fmt::format("searched {} schedules of {}: {:.1f} us by default, and now {:.1f}",
                    seen_.size(), usual_.twin.name, usual_.seconds * 1e6, chosen.seconds * 1e6));
    return chosen.tuning;
  }

 private:
  struct Candidate {
    lower::Tuning tuning{};
    lower::Twin twin;
    std::vector<ProgramRef> programs;
    double seconds = 0;
    bool is_expanded = false;
  };
  using Buffers = std::vector<std::shared_ptr<Buffer>>;

  double spent() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count() /
           budget_;
  }
  bool is_late() const { return spent() >= 1; }

  void draw_progress() {
    if (!settings::shows_progress()) return;
    has_drawn_ = true;
    const std::string bar(static_cast<std::size_t>(20 * std::min(spent(), 1.0)), '#');
    std::fputs(fmt::format("\r[{:<20}] {:>3} schedules of {:.40}\033[K", bar, seen_.size(),
                           usual_.twin.name)
                   .c_str(),
               stderr);
  }

  void add_neighbours(const lower::Tuning& from, std::vector<Candidate>& beam) {
    for (std::size_t knob = 0; knob < from.size(); ++knob) {
      lower::Tuning tuning = from;
      for (tuning[knob] = lower::knobs[knob].low;
           tuning[knob] <= lower::knobs[knob].high && !is_late(); ++tuning[knob]) {
        draw_progress();
        if (std::optional<Candidate> candidate = try_out(tuning))
          beam.push_back(std::move(*candidate));
      }
    }
  }

  /// Nothing for a schedule that was tried, or that the Target or the device does not take.
  std::optional<Candidate> try_out(const lower::Tuning& tuning) {
    try {
      Candidate candidate{tuning, trial_(tuning)};
      if (!seen_.insert(digest_steps(candidate.twin, {})).second) return std::nullopt;
      candidate.programs = device_.programs.get(candidate.twin.steps, lock_);
      candidate.seconds = least_seconds(candidate);
      return candidate;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// Runs it once, packing and all.
  Buffers warm_up(const Candidate& candidate) {
    Buffers buffers = shared_;
    while (buffers.size() < candidate.twin.operands.size())
      buffers.push_back(device_.pool.acquire(candidate.twin.operands[buffers.size()].bytes));
    seconds_of(candidate, buffers, true);
    return buffers;
  }

  double seconds_of(const Candidate& candidate, const Buffers& buffers, bool packs = false) {
    double seconds = 0;
    for (std::size_t i = 0; i < candidate.programs.size(); ++i) {
      const lower::Step& step = candidate.twin.steps[i];
      if (packs || !step.packs)
        seconds +=
            run_alone(device_.driver, step, candidate.programs[i]->handle, buffers, parameters_);
    }
    return seconds;
  }

  double least_seconds(const Candidate& candidate) {
    const Buffers buffers = warm_up(candidate);
    double least = seconds_of(candidate, buffers);
    const bool is_hopeless = usual_.seconds > 0 && least > 2 * usual_.seconds;
    for (int i = 1; i < timings_of_a_candidate && !is_hopeless && !is_late(); ++i)
      least = std::min(least, seconds_of(candidate, buffers));
    return least;
  }

  Contents results_of(const Candidate& candidate, const Contents& inputs) {
    for (std::size_t i = 0; i < shared_.size(); ++i)
      device_.io.write(*shared_[i], inputs[i], lock_);
    warm_up(candidate);
    Contents results(inputs.size());
    for (std::size_t i = 0; i < shared_.size(); ++i) {
      if (usual_.twin.operands[i].compared)
        results[i] = read_holding_lock(device_.driver, *shared_[i]);
    }
    return results;
  }

  bool is_better(const Candidate& candidate) {
    if (candidate.seconds > clear_gain * usual_.seconds) return false;
    const Buffers ours = warm_up(candidate);
    const Buffers theirs = warm_up(usual_);
    std::vector<double> ratios;
    while (ratios.size() < (is_late() && usual_.seconds > 0.02 ? 3 : timings_of_a_winner)) {
      const double before = seconds_of(usual_, theirs);
      ratios.push_back(seconds_of(candidate, ours) / before);
    }
    std::ranges::sort(ratios);
    if (ratios[ratios.size() / 2] > clear_gain) return false;
    const std::optional<Difference> difference =
        find_difference(usual_.twin, inputs_, results_of(candidate, inputs_),
                        [&](const Contents& given) { return results_of(usual_, given); });
    if (difference) {
      log(Level::Devices,
          fmt::format(
              "a faster schedule of {} is left aside: at {} it gives {}, and the default {}",
              usual_.twin.name, difference->place, difference->actual, difference->expected));
    }
    return !difference;
  }

  const lower::Trial& trial_;
  OpenDevice& device_;
  std::span<const std::uint64_t> parameters_;
  std::unique_lock<std::mutex>& lock_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double budget_ = settings::beam_seconds();
  Candidate usual_;
  Contents inputs_;
  /// The operands that all schedules have.
  Buffers shared_;
  std::set<Digest> seen_;
  bool has_drawn_ = false;
};

}  // namespace

Digest digest_steps(const lower::Twin& twin, Digest seed) {
  for (const lower::Step& step : twin.steps)
    seed = digest_step(step, digest_all({bytes_of(&seed), bytes_of(&step.grid)}));
  return seed;
}

std::optional<lower::Tuning> search_beam(const lower::Trial& trial, const lower::Twin& usual,
                                         int width, OpenDevice& device,
                                         std::span<const std::uint64_t> parameters,
                                         std::unique_lock<std::mutex>& lock) {
  try {
    return BeamSearch(trial, usual, device, parameters, lock).run(width);
  } catch (const OutOfMemory&) {
    return std::nullopt;
  } catch (const Refusal&) {
    return std::nullopt;  // The plan meets it too, and tries smaller schedules.
  }
}

}  // namespace tg::runtime
