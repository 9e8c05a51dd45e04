// The loops of a kernel on the vector cores. Each queue has two buffers, so the next tile is copied
// in, and the last one out, while one is computed.
#include <algorithm>
#include <bit>
#include <cmath>

#include "claim.hpp"
#include "tasks.hpp"
#include "tile_step.hpp"

namespace tg::ascend {
namespace {

/// A tile is a power of two of lanes. A strided copy moves at most 4095 elements.
constexpr std::int64_t shortest_tile = 128, longest_tile = 2048;
/// The toolkit keeps the last 8 KiB of the unified buffer.
constexpr std::int64_t reserved_bytes = (8 << 10) + 2 * line_bytes;

std::int64_t tile_for(std::int64_t lanes) {
  return std::bit_ceil<std::uint64_t>(std::clamp(lanes, shortest_tile, longest_tile));
}

double identity_of(int op, int dtype) {
  if (op == TG_OP_ADD || op == TG_OP_MUL) return op == TG_OP_MUL ? 1 : 0;
  if (dtype == TG_F32) return op == TG_OP_MAX ? -HUGE_VAL : HUGE_VAL;
  return op == TG_OP_MAX ? INT32_MIN : INT32_MAX;
}

/// The scalar unit's expression for a fold of `a` and `b`.
std::string_view joined(int op, int dtype) {
  if (op == TG_OP_MAX) return "a > b || a != a ? a : b";
  if (op == TG_OP_MIN) return "a < b || a != a ? a : b";
  if (dtype == TG_F32) return op == TG_OP_ADD ? "a + b" : "a * b";
  return op == TG_OP_ADD ? "(uint32_t)a + (uint32_t)b" : "(uint32_t)a * (uint32_t)b";
}

class VectorWriter {
 public:
  VectorWriter(const Outline& outline, const Chip& chip)
      : outline_(outline),
        chip_(chip),
        kernel_(outline, chip),
        unit_(kernel_.unit),
        code_(unit_.code),
        lane_(lane_axis(outline)) {}

  Phase write() {
    if (outline_.folds.empty() && lane_ == absent && !outline_.kept.empty())
      decline("its stores are not consecutive");
    fold_axis_ = choose_fold_axis();
    open_task();
    const std::vector<Tile> results = outline_.folds.empty() ? std::vector<Tile>()
                                      : fold_axis_ == lane_  ? fold_tiles("first", "lanes")
                                                             : fold_rows();
    TileStep step(kernel_, lane_, "first", "lanes");
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Id fold = outline_.folds[i];
      step.assume(fold, unit_.convert(results[i], outline_[fold].dtype));
    }
    step.store();
    step.finish();
    code_ += "}\n";
    if (unit_.has_failed()) decline("the vector unit lacks one of its dtypes");
    return frame();
  }

 private:
  /// The axis along which the terms of the folds are cheapest to read.
  Id choose_fold_axis() const {
    Ids terms, candidates = outline_.folded;
    for (const Id fold : outline_.folds) {
      for (const Id term : outline_.terms(fold)) terms.push_back(term);
    }
    if (lane_ != absent || candidates.empty()) candidates.insert(candidates.begin(), lane_);
    const Ids needed = outline_.needs(terms);
    return std::ranges::min(candidates, {}, [&](Id axis) {
      // In cycles for each term, roughly.
      double cost = 100.0 / static_cast<double>(std::min(outline_.extent(axis), longest_tile));
      if (axis != lane_) cost += 200.0 / static_cast<double>(outline_.volume(outline_.folded));
      for (const Id id : needed) {
        if (outline_[id].op != TG_OP_LOAD) continue;
        const Access access = access_of(outline_, chip_.core, id, axis);
        cost += access == Access::LaneByLane ? 20 : access == Access::Strided ? 2 : 0;
      }
      return cost;
    });
  }

  std::string end_of(Id axis, ScalarScope& scope) {
    if (axis == absent || !outline_.has_limit(axis)) return std::to_string(outline_.extent(axis));
    return fmt::format("tg_least({}, {})", outline_.extent(axis),
                       scope.define(outline_[axis].args[0], code_));
  }

  void open_task() {
    code_ +=
        "const int64_t last_task = tg_least((GetBlockIdx() + 1) * SHARE, TASKS);\n"
        "for (int64_t task = GetBlockIdx() * SHARE; task < last_task; ++task) {\n"
        "const int64_t first = task % CHUNKS * CHUNK;\n";
    ScalarScope scope(kernel_);
    std::int64_t inner = 1;
    for (auto axis = outline_.kept.rbegin(); axis != outline_.kept.rend(); ++axis) {
      if (*axis == lane_) continue;
      add_line(code_, "const int64_t v{} = task / CHUNKS / {} % {};", *axis, inner,
               outline_.extent(*axis));
      inner *= outline_.extent(*axis);
      if (outline_.has_limit(*axis))
        add_line(code_, "if (v{} >= {}) continue;", *axis, end_of(*axis, scope));
    }
    add_line(code_, "const int64_t lanes = tg_least(CHUNK, {} - first);\nif (lanes <= 0) continue;",
             end_of(lane_, scope));
  }

  /// Half types add up in float32.
  int total_dtype(Id fold) const {
    const int dtype = outline_[fold].dtype;
    if (!sdk::is_float(dtype) && dtype != TG_I32) decline("the vector unit cannot fold its dtype");
    return sdk::is_float(dtype) ? +TG_F32 : dtype;
  }

  /// Folds into `width` lanes, each on its own. `start` is where those lie if they are kept.
  std::vector<Tile> fold_tiles(const std::string& start, const std::string& width) {
    std::vector<Tile> totals;
    for (const Id fold : outline_.folds) {
      const int dtype = total_dtype(fold);
      add_line(code_, "Duplicate({}, {}, {});", totals.emplace_back(unit_.temporary(dtype)).text,
               VectorUnit::constant(dtype, identity_of(outline_.fold_op(fold), dtype)).text, width);
    }
    code_ += "{\n";
    ScalarScope scope(kernel_);
    for (const Id axis : outline_.folded)
      add_line(code_, "const int64_t end{} = {};", axis, end_of(axis, scope));
    for (const Id axis : outline_.folded) {
      if (axis != fold_axis_)
        add_line(code_, "for (int64_t v{0} = 0; v{0} < end{0}; ++v{0}) {{", axis);
    }
    const bool is_kept = fold_axis_ == lane_;
    if (!is_kept)
      add_line(code_, "for (int64_t from = 0; from < end{}; from += WIDTH) {{", fold_axis_);
    TileStep step(kernel_, fold_axis_, start,
                  is_kept ? width : fmt::format("tg_least(WIDTH, end{} - from)", fold_axis_));
    for (std::size_t i = 0; i < totals.size(); ++i) {
      const Id fold = outline_.folds[i];
      const Ids terms = outline_.terms(fold);
      Tile term = step.value(terms[0]);
      if (terms.size() > 1) term = unit_.apply(TG_OP_MUL, term.dtype, {term, step.value(terms[1])});
      add_line(code_, "{0}({1}, {1}, {2}, n);", instruction_of(outline_.fold_op(fold)),
               totals[i].text, unit_.convert(term, totals[i].dtype).text);
    }
    step.finish();
    for (std::size_t i = 0; i <= outline_.folded.size(); ++i) code_ += "}\n";
    return totals;
  }

  /// Each result folds a row of lanes, which are then joined.
  std::vector<Tile> fold_rows() {
    std::vector<Tile> results;
    for (const Id fold : outline_.folds)
      unit_.hold(results.emplace_back(unit_.temporary(total_dtype(fold))));
    code_ += "for (int32_t row = 0; row < lanes; ++row) {\n";
    if (lane_ != absent) add_line(code_, "const int64_t v{} = first + row;", lane_);
    const std::vector<Tile> totals = fold_tiles("from", "WIDTH");
    for (std::size_t i = 0; i < totals.size(); ++i)
      join_lanes(outline_.fold_op(outline_.folds[i]), totals[i], results[i]);
    code_ += "}\n";
    return results;
  }

  void join_lanes(int op, const Tile& total, const Tile& result) {
    const std::uint64_t native = op == TG_OP_ADD   ? chip_.core.sum
                                 : op == TG_OP_MUL ? 0
                                                   : chip_.core.extreme;
    const bool is_native = holds(native, total.dtype);
    add_line(code_, "for (int32_t n = WIDTH / 2; n >= {0}; n /= 2) {1}({2}, {2}, {2}[n], n);",
             is_native ? 64 : 8, instruction_of(op), total.text);
    if (is_native) {
      add_line(code_, "WholeReduce{}({}[row], {}, 64, 1, 1, 1, 8{});",
               op == TG_OP_ADD ? "Sum" : instruction_of(op), result.text, total.text,
               op == TG_OP_ADD ? "" : ", ReduceOrder::ORDER_ONLY_VALUE");
      return;
    }
    add_line(code_,
             "{{\ntg_sync<HardEvent::V_S>(pipe);\n{0} a = {1}.GetValue(0);\n"
             "for (int32_t lane = 1; lane < 8; ++lane) {{\nconst {0} b = {1}.GetValue(lane);\n"
             "a = {2};\n}}\n{3}.SetValue(row, a);\ntg_sync<HardEvent::S_V>(pipe);\n}}",
             element_type(total.dtype), total.text, joined(op, total.dtype), result.text);
  }

  /// Lanes for one task: few enough that every core has two tasks, if that leaves enough.
  std::int64_t chunk_within(std::int64_t tile) const {
    const std::int64_t least = fold_axis_ == lane_ ? 256 : 16;
    const std::int64_t wanted = outline_.volume(outline_.kept) / (2 * chip_.vector_cores);
    return std::min<std::int64_t>(tile, std::bit_floor<std::uint64_t>(std::max(least, wanted)));
  }

  /// Sizes the tiles for what the code turned out to need, and declares it all.
  Phase frame() {
    if (const Tile& offsets = kernel_.block_offsets; !offsets.text.empty()) {
      code_.insert(0, fmt::format("CreateVecIndex({0}, 0, TILE);\nMuls({0}, {0}, 32, TILE);\n",
                                  offsets.as(TG_I32).text));
      unit_.hold(offsets);
    }
    const std::int64_t scratch_bytes = unit_.assign_registers() * unit_.lane_bytes();
    const std::int64_t room = ((chip_.unified_buffer << 10) - reserved_bytes) /
                              (scratch_bytes + 2 * (kernel_.input_bytes + kernel_.output_bytes));
    if (room < shortest_tile) decline("no tile fits the unified buffer");
    const std::int64_t longest = std::bit_floor<std::uint64_t>(room);
    const std::int64_t width = std::min(longest, tile_for(outline_.extent(fold_axis_)));
    const std::int64_t chunk = chunk_within(std::min(longest, tile_for(outline_.extent(lane_))));
    const std::int64_t tile = std::max(tile_for(chunk), fold_axis_ == lane_ ? 0 : width);
    const Tasks tasks = share_tasks(outline_, chunk, chip_.vector_cores);

    Phase phase{"tg_" + outline_.kernel.name, Unit::Vector,
                static_cast<std::uint32_t>(ceil_div(tasks.count, tasks.share))};
    std::string& body = phase.body;
    add_line(body, "constexpr int32_t TILE = {}, CHUNK = {}{};", tile, chunk,
             fold_axis_ == lane_ ? "" : fmt::format(", WIDTH = {}", width));
    add_line(body, "constexpr int64_t CHUNKS = {}, TASKS = {}, SHARE = {};\nTPipe pipe;",
             ceil_div(outline_.extent(lane_), chunk), tasks.count, tasks.share);
    const auto declare = [&](const char* type, const char* name, const char* count,
                             std::int64_t bytes) {
      if (bytes > 0)
        add_line(body, "{0} {1};\npipe.InitBuffer({1}, {2}{3});", type, name, count, bytes);
    };
    declare("TQue<TPosition::VECIN, 1>", "inputs", "2, TILE * ", kernel_.input_bytes);
    declare("TQue<TPosition::VECOUT, 1>", "outputs", "2, TILE * ", kernel_.output_bytes);
    declare("TBuf<TPosition::VECCALC>", "scratch", "TILE * ", scratch_bytes);
    declare("TBuf<TPosition::VECCALC>", "edge", "", chip_.core.is_split ? 0 : 2 * block_bytes);
    for (Id id = 0; id < kernel_.statements.size(); ++id) {
      const bool is_read = code_.find(fmt::format(" v{}.GetValue", id)) != std::string::npos;
      if (outline_[id].op == TG_OP_BUFFER && is_read) body += kernel_.statements[id];
    }
    body += code_;
    return phase;
  }

  const Outline& outline_;
  const Chip& chip_;
  VectorKernel kernel_;
  VectorUnit& unit_;
  std::string& code_;
  Id lane_;
  Id fold_axis_ = absent;
};

}  // namespace

Phase vector_phase(const Outline& outline, const Chip& chip) {
  return VectorWriter(outline, chip).write();
}

}  // namespace tg::ascend
