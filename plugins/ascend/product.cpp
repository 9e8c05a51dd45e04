#include "product.hpp"

#include <algorithm>

#include "chips.hpp"

namespace tg::ascend {
namespace {

/// With fewer channels, the taps had better count as channels too.
constexpr std::int64_t least_channels = 8;
constexpr std::int64_t most_taps = 256;

/// The dtype that a factor was widened from, perhaps before it was padded with zeros.
int narrowest_dtype(const Outline& outline, Id factor) {
  const tg_inst& inst = outline[factor];
  if (inst.op == TG_OP_CAST) return outline[inst.args[0]].dtype;
  const bool pads = inst.op == TG_OP_SELECT && outline[inst.args[2]].op == TG_OP_CONST &&
                    outline[inst.args[2]].imm == 0;
  return pads ? narrowest_dtype(outline, inst.args[1]) : inst.dtype;
}

/// The step with which every index that the value is computed from joins the two axes, if any.
std::optional<std::int64_t> window_step(const Outline& outline, Id value, Id pixel, Id tap) {
  std::optional<std::int64_t> step;
  const auto is_linear = [&](Id id) {
    return outline.stride(id, pixel) && outline.stride(id, tap);
  };
  for (const Id id : outline.needs({value})) {
    if (is_linear(id)) continue;
    for (const Id operand : outline[id].args) {
      if (operand == absent || !is_linear(operand)) continue;
      const std::int64_t across = *outline.stride(operand, pixel);
      const std::int64_t along = *outline.stride(operand, tap);
      if (!step && across != 0) step = along / across;
      if (along != step.value_or(0) * across) return std::nullopt;
    }
  }
  return step == 0 ? std::nullopt : step;
}

void find_windows(const Outline& outline, Product& product) {
  Product found = product;
  std::int64_t taps = 1;
  for (const Id pixel : product.rows) {
    for (const Id tap : found.channels) {
      const auto step = window_step(outline, product.image, pixel, tap);
      if (!step || outline.has_limit(pixel) ||
          std::abs(*step) * (outline.extent(tap) - 1) > outline.extent(pixel))
        continue;
      found.windows.push_back({pixel, tap, *step});
      taps *= outline.extent(tap);
      std::erase(found.rows, pixel);
      std::erase(found.channels, found.windows.back().tap);
      break;
    }
  }
  if (outline.volume(found.channels) >= least_channels && taps <= most_taps) product = found;
}

}  // namespace

std::optional<Product> find_product(const Outline& outline, std::uint64_t dtypes,
                                    bool with_windows) {
  if (outline.folds.size() != 1) return std::nullopt;
  const tg_inst& fold = outline[outline.folds[0]];
  const auto has_limit = [&](Id axis) { return outline.has_limit(axis); };
  if (fold.op != TG_OP_CONTRACT || fold.dtype != TG_F32 ||
      std::ranges::any_of(outline.folded, has_limit))
    return std::nullopt;
  Product product{fold.args[0], fold.args[1], narrowest_dtype(outline, fold.args[0])};
  if (narrowest_dtype(outline, product.filter) != product.dtype || !holds(dtypes, product.dtype))
    product.dtype = TG_F32;
  if (!holds(dtypes, product.dtype)) return std::nullopt;

  product.channels = outline.folded;
  for (const Id axis : outline.kept) {
    const bool in_image = outline.uses(product.image, axis);
    const bool in_filter = outline.uses(product.filter, axis);
    if (in_image || in_filter)
      (!in_filter ? product.rows : in_image ? product.batch : product.columns).push_back(axis);
  }
  // The last kept axis is best a column, since those lie side by side in the result.
  Product turned = product;
  std::swap(turned.image, turned.filter);
  std::swap(turned.rows, turned.columns);
  if (!product.rows.empty() && product.rows.back() == outline.kept.back())
    std::swap(product, turned);
  if (!with_windows) return product;
  find_windows(outline, product);
  find_windows(outline, turned);
  return turned.windows.size() > product.windows.size() ? turned : product;
}

}  // namespace tg::ascend
