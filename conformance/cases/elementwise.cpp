#include "elementwise.hpp"

#include <algorithm>
#include <cmath>

namespace tg::conformance {
namespace {

/// For formulas with a SCALAR. The high bits are there to be ignored.
constexpr std::uint64_t scalar_word = 0x4009'21FB'C049'3E5BULL;

/// A kernel with the operands in binding 0, one after another, and a binding for each dtype of
/// result. Where the Target allows fewer bindings, each pass stores some of the dtypes.
class MapKernel {
 public:
  MapKernel(const tg_target& target, const Columns& operands, int lanes, const Formula& formula,
            std::size_t pass) {
    const std::int64_t steps = (std::ssize(operands[0].bits) + lanes - 1) / lanes;
    const auto groups = static_cast<std::int64_t>(within(target.max_grid[0], steps));
    const std::int64_t rounds = (steps + groups - 1) / groups;
    length_ = groups * rounds * lanes;
    launch.grid[0] = groups;
    Sketch b(Suite{.target = target});
    const Expr round = rounds > 1 ? b.count_to(rounds) : b.index(0);
    const Expr at = (b.group(0) * rounds + round) * lanes;
    Exprs loaded;
    Column all{operands[0].dtype, {}};
    for (const Column& operand : operands) {
      loaded.push_back(b.read(all.dtype, 0, at + all.bits.size(), lanes));
      all.bits.insert(all.bits.end(), operand.bits.begin(), operand.bits.end());
      all.bits.resize(loaded.size() * length_, operand.bits.back());
    }
    launch.bindings.push_back(std::move(all));
    const std::size_t per_pass = within(target.max_bindings, 16) - 1;
    std::vector<DType> dtypes;
    for (const Expr& result : formula(loaded)) {
      const std::size_t kind = std::ranges::find(dtypes, result.dtype()) - dtypes.begin();
      if (kind == dtypes.size()) dtypes.push_back(result.dtype());
      Place& place = places_.emplace_back();
      if (kind / per_pass != pass) continue;
      place.binding = 1 + kind % per_pass;
      if (place.binding == launch.bindings.size()) launch.bindings.push_back({result.dtype(), {}});
      std::vector<std::uint64_t>& bits = launch.bindings[place.binding].bits;
      place.offset = bits.size();
      bits.resize(bits.size() + length_);
      b.write(place.binding, at + place.offset, b.of(b.splat(result.value, lanes)));
    }
    if (rounds > 1) b.end();
    launch.kernel = b.finish("map");
    launch.scalars.assign(launch.kernel.scalar_count, scalar_word);
    is_last_pass = dtypes.size() <= (pass + 1) * per_pass;
  }

  void collect(const Columns& bindings, std::size_t count, Columns& results) const {
    results.resize(places_.size());
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if (places_[i].binding == 0) continue;
      const Column& all = bindings[places_[i].binding];
      const auto first = all.bits.begin() + places_[i].offset;
      results[i] = {all.dtype, {first, first + count}};
    }
  }

  Launch launch;
  bool is_last_pass;

 private:
  struct Place {
    /// 0 in another pass.
    std::size_t binding = 0;
    std::size_t offset = 0;
  };

  std::size_t length_;
  std::vector<Place> places_;
};

/// Checks with the same operands.
class Pack {
 public:
  Pack(const Suite& suite, int lanes, std::function<Columns()> operands, std::vector<Check> checks)
      : suite_(suite),
        lanes_(lanes),
        make_operands_(std::move(operands)),
        checks_(std::move(checks)) {}

  void run_together() {
    std::vector<std::size_t> counts;
    const Columns all = map_columns(suite_.rig(), operands(), lanes_, [&](const Exprs& x) {
      counts.clear();
      Exprs results;
      for (const Check& check : checks_) {
        const Exprs own = check.formula(x);
        counts.push_back(own.size());
        results.insert(results.end(), own.begin(), own.end());
      }
      return results;
    });
    auto next = all.begin();
    for (const std::size_t count : counts) {
      results_.emplace_back(next, next + count);
      next += count;
    }
  }

  void judge(std::size_t number) {
    const Check& check = checks_[number];
    const auto alone = [&] { return map_columns(suite_.rig(), operands(), lanes_, check.formula); };
    const bool shared = !results_.empty();
    const Columns results = shared ? results_[number] : alone();
    const std::optional<Verdict> verdict = check.judge(operands(), results);
    if (!verdict) return;
    std::string inputs;
    for (const Column& operand : operands())
      inputs += (inputs.empty() ? "" : ", ") + operand.text(verdict->element);
    const bool needs_company = shared && !check.judge(operands(), alone());
    throw Mismatch(fmt::format(
        "element {} of result {} is wrong{}\ninputs:   {}\nexpected: {}\nactual:   {}\n{}",
        verdict->element, verdict->result,
        needs_company ? ", but only when this kernel is part of a larger one" : "", inputs,
        verdict->expected, results[verdict->result].text(verdict->element),
        abridged(ir::to_text(
            MapKernel(suite_.target, operands(), lanes_, check.formula, 0).launch.kernel))));
  }

 private:
  const Columns& operands() {
    if (operands_.empty()) operands_ = make_operands_();
    return operands_;
  }

  const Suite& suite_;
  int lanes_;
  std::function<Columns()> make_operands_;
  std::vector<Check> checks_;
  Columns operands_;
  /// For each check, once they have run together.
  std::vector<Columns> results_;
};

}  // namespace

Columns map_columns(const Rig& rig, const Columns& operands, int lanes, const Formula& formula) {
  Columns results;
  for (std::size_t pass = 0;; ++pass) {
    const MapKernel map(rig.target, operands, lanes, formula, pass);
    const Launch& launch = map.launch;
    expect_results(launch, {}, [&] {
      map.collect(rig.run(launch.kernel, launch.bindings, launch.scalars, launch.grid),
                  operands[0].bits.size(), results);
      return Columns();
    });
    if (map.is_last_pass) return results;
  }
}

void add_checks(Suite& suite, const std::string& prefix, const std::string& name, int lanes,
                std::function<Columns()> operands, const std::vector<Check>& checks) {
  const auto pack = std::make_shared<Pack>(suite, lanes, std::move(operands), checks);
  const std::string together = checks.size() > 1 ? prefix + "/" + name : "";
  if (!together.empty()) suite.add(together, [pack] { pack->run_together(); });
  for (std::size_t i = 0; i < checks.size(); ++i) {
    suite.add(prefix + "/" + checks[i].name, [pack, i] { pack->judge(i); }, together);
  }
}

bool same_element(const Column& a, const Column& b, std::size_t index) {
  return a.bits[index] == b.bits[index] ||
         (std::isnan(a.value(index)) && std::isnan(b.value(index)));
}

bool may_flush(const tg_target& target, DType dtype, double value) {
  if ((target.flags & TG_TARGET_FLUSHES_DENORMALS) == 0) return false;
  const double least = dtype == DType::Float64   ? 0x1p-1022
                       : dtype == DType::Float16 ? 0x1p-14
                                                 : 0x1p-126;
  return value != 0 && std::abs(value) < least;
}

}  // namespace tg::conformance
