#include <algorithm>

#include "claim.hpp"

namespace tg::ascend {

std::optional<Launches> split_launches(const Outline& outline, const Chip& chip) {
  const std::int64_t results = outline.volume(outline.kept), depth = outline.volume(outline.folded);
  if (outline.folds.empty() || results > 16 * chip.vector_cores) return std::nullopt;
  const Id cut =
      std::ranges::max(outline.folded, {}, [&](Id axis) { return outline.extent(axis); });
  const std::int64_t wanted = std::min<std::int64_t>(
      {chip.vector_cores, outline.extent(cut), depth / 256, results * depth / 16384});
  if (wanted < 2) return std::nullopt;
  std::int64_t length = ceil_div(outline.extent(cut), wanted);
  if (length > 256) length = round_up(length, line_bytes);
  const std::int64_t parts = ceil_div(outline.extent(cut), length);
  // Each part has lines of its own, in any dtype.
  const std::int64_t pitch = round_up(results, line_bytes);

  Launches launches;
  Rewriter fold(outline, ""), join(outline, "_join");
  const Id part = fold.axis(parts), joined_part = join.axis(parts);
  Id end = fold.integer(outline.extent(cut));
  if (outline.has_limit(cut))
    end = fold.add(TG_OP_MIN, TG_I64, {end, fold.copy(outline[cut].args[0])});
  const Id within = fold.axis(length, fold.sum({{end, 1}, {part, -length}}, 0));
  fold.bind(cut, fold.sum({{part, length}, {within, 1}}, 0));
  for (const Id id : outline.folds) {
    const int dtype = outline[id].dtype, op = outline.fold_op(id);
    const Ids terms = outline.terms(id);
    Id value = fold.copy(terms[0]);
    if (terms.size() > 1) value = fold.add(TG_OP_MUL, dtype, {value, fold.copy(terms[1])});
    for (const Id axis : outline.folded)
      value = fold.add(TG_OP_REDUCE, dtype, {value, axis == cut ? within : fold.copy(axis)}, op);

    const std::int64_t start = launches.reserve(parts * pitch * sdk::byte_size(dtype));
    const auto place = [&](Rewriter& kernel, Id which) {
      Rewriter::Terms index = kernel.dense(outline.kept, 1);
      index.push_back({which, pitch});
      return index;
    };
    fold.store(value, start, place(fold, part));
    const Id partial = join.load(dtype, start, place(join, joined_part));
    join.bind(id, join.add(TG_OP_REDUCE, dtype, {partial, joined_part}, op));
  }
  for (const Id store : outline.stores) join.copy(store);
  launches.phases = {vector_phase(fold.finish(), chip), vector_phase(join.finish(), chip)};
  return launches;
}

}  // namespace tg::ascend
