// Operators that rearrange elements by their positions alone.

#include <algorithm>

#include "ops/operator.hpp"

namespace tg::onnx {
namespace {

Tensor reshape_rule(const Call& c) {
  const Tensor x = c[0];
  Shape shape = c.sizes(1);
  for (std::int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (!c.flag("allowzero") && shape[dim] == 0) shape[dim] = x.sym_size(dim);
  }
  return x.reshape(shape);
}

Tensor flatten_rule(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.integer("axis", 1) == x.dim() ? x.dim() : c.axis(1, x.dim());
  return x.reshape({product(x.sym_sizes(), 0, axis), product(x.sym_sizes(), axis, x.dim())});
}

Tensor squeeze_rule(const Call& c) {
  const Tensor x = c[0];
  const Ints axes = c.axes(1, x.dim()).value_or(Ints());
  for (const std::int64_t axis : axes) {
    if (x.sym_size(axis) != 1)
      refuse("axis {} of {} is not of size 1", axis, shape_text(x.sizes()));
  }
  return axes.empty() ? x.squeeze() : x.squeeze(axes);
}

Tensor unsqueeze_rule(const Call& c) {
  Tensor x = c[0];
  const std::optional<Ints> given = c.list("axes", 1);
  if (!given) refuse("it names no axes");
  Ints axes = *c.axes(1, x.dim() + std::ssize(*given));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) x = x.unsqueeze(axis);
  return x;
}

Tensor transpose_rule(const Call& c) {
  Ints reversed = axes_from(0, c[0].dim());
  std::ranges::reverse(reversed);
  return c[0].permute(c.integers("perm", reversed));
}

Tensor expand_rule(const Call& c) {
  const Tensor x = c[0];
  Shape shape = c.sizes(1);
  while (std::ssize(shape) < x.dim()) shape.insert(shape.begin(), 1);
  for (std::int64_t back = 1; back <= x.dim(); ++back) {
    SymInt& size = shape[shape.size() - back];
    if (size == 1) size = x.sym_size(-back);
  }
  return x.expand(shape);
}

Tensor tile_rule(const Call& c) {
  Tensor x = c[0];
  const Shape counts = c.sizes(1);
  if (std::ssize(counts) != x.dim()) refuse("it needs a count for each of {} axes", x.dim());
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    if (counts[dim].is_same(1)) continue;
    if (counts[dim] < 0) refuse("the count {} is negative", counts[dim].hint());
    Shape copies = x.sym_sizes();
    copies.insert(copies.begin() + dim, counts[dim]);
    x = x.unsqueeze(dim).expand(copies).flatten(dim, dim + 1);
  }
  return x;
}

Tensor slice_rule(const Call& c) {
  Tensor x = c[0];
  for (const auto& [axis, start, count, step] : stretches_of(c, x.sym_sizes())) {
    if (count == 0) {
      x = x.narrow(axis, 0, 0);
      continue;
    }
    const SymInt span = (count - 1) * std::abs(step) + 1;
    x = x.narrow(axis, step > 0 ? start : start + 1 - span, span);
    if (std::abs(step) > 1) x = x.slice(axis, {}, {}, std::abs(step));
    if (step < 0) x = x.flip(axis);
  }
  return x;
}

Outputs split_rule(const Call& c) {
  const Tensor x = c[0];
  const std::int64_t axis = c.axis(0, x.dim()), count = std::ssize(c.node.outputs);
  const SymInt size = x.sym_size(axis);
  Shape lengths = c.has(1) ? c.sizes(1) : SymIntArrayRef(c.integers("split", Ints())).vec();
  if (lengths.empty() && count > 0) {
    lengths.assign(count, (size + count - 1) / count);
    lengths.back() = size - lengths[0] * (count - 1);
  }
  Outputs parts;
  SymInt start = 0;
  for (const SymInt& length : lengths) {
    parts.emplace_back(x.narrow(axis, start, length));
    start = start + length;
  }
  if (start != size) refuse("its parts make up {} of {} elements", start.hint(), size.hint());
  return parts;
}

/// Where an element at `position` comes from, when a border repeats the `size` elements.
Tensor border_source(const Tensor& position, const SymInt& size, const std::string& mode) {
  if (mode == "wrap") return position % size;
  if (mode == "edge" || size == 1) return position.clamp(0, size - 1);
  return (size - 1) - (position % (2 * size - 2) - (size - 1)).abs();
}

Tensor pad_rule(const Call& c) {
  Tensor x = c[0];
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Ints axes = c.axes(3, x.dim()).value_or(axes_from(0, x.dim()));
  const Ints pads = c.list("pads", 1).value_or(Ints());
  if (pads.size() != 2 * axes.size()) refuse("it needs two pads for each of {} axes", axes.size());
  Ints before(x.dim()), after(x.dim());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  if (mode == "constant") {
    if (!c.has(2) || c[2].sym_numel() == 0)
      return pad_from(x, 0, before, after, c.real("value", 0));
    if (c.value(2).known) return pad_from(x, 0, before, after, c.number(2));
    const Tensor is_inside = pad_from(ones_like(x, kBool), 0, before, after, false);
    return where(is_inside, pad_from(x, 0, before, after), c[2].reshape({}));
  }
  for (const std::int64_t axis : axes) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    // Cropping comes first.
    x = pad_from(x, axis, {std::min<std::int64_t>(before[axis], 0)},
                 {std::min<std::int64_t>(after[axis], 0)});
    const SymInt size = x.sym_size(axis);
    const Tensor positions =
        arange(-std::max<std::int64_t>(before[axis], 0),
               size + std::max<std::int64_t>(after[axis], 0), c.options(kInt64));
    x = x.index_select(axis, border_source(positions, size, mode));
  }
  return x;
}

Tensor center_crop_pad(const Call& c) {
  Tensor x = c[0];
  const Ints sizes = c.ints(1), axes = c.axes(2, x.dim()).value_or(axes_from(0, x.dim()));
  if (sizes.size() != axes.size()) refuse("it needs a size for each of {} axes", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t more = (sizes[i] - x.sym_size(axes[i])).value();
    x = pad_from(x, axes[i], {more / 2}, {more - more / 2});
  }
  return x;
}

Tensor depth_to_space(const Call& c) {
  const std::int64_t block = c.positive("blocksize");
  const Tensor x = c.with_rank(0, 4, 4);
  const Tensor blocks = c.choice("mode", {"DCR", "CRD"}) == "DCR"
                            ? x.unflatten(1, {block, block, -1}).movedim(3, 1)
                            : x.unflatten(1, {-1, block, block});
  return blocks.permute({0, 1, 4, 2, 5, 3}).flatten(4, 5).flatten(2, 3);
}

Tensor space_to_depth(const Call& c) {
  const std::int64_t block = c.positive("blocksize");
  const Tensor x = c.with_rank(0, 4, 4).unflatten(3, {-1, block}).unflatten(2, {-1, block});
  const Tensor blocks = x.permute({0, 1, 3, 5, 2, 4});
  return (c.choice("mode", {"DCR", "CRD"}) == "DCR" ? blocks.movedim(1, 3) : blocks).flatten(1, 3);
}

Tensor triangle_rule(const Call& c) {
  const Tensor x = c.with_rank(0, 2);
  const auto positions = [&](int dim) { return arange(x.sym_size(dim), c.options(kInt64)); };
  Tensor above = positions(-1) - positions(-2).unsqueeze(1);
  if (c.has(1)) above = above - c[1].reshape({});
  return where(c.flag("upper", true) ? above >= 0 : above <= 0, x, false);
}

}  // namespace

std::vector<Stretch> stretches_of(const Call& call, const Shape& shape) {
  const auto bounds = [&](const char* name, std::size_t input) {
    return call.has(name) ? SymIntArrayRef(call.integers(name)).vec() : call.sizes(input);
  };
  const Shape starts = bounds("starts", 1), ends = bounds("ends", 2);
  const Ints axes = call.axes(3, std::ssize(shape)).value_or(axes_from(0, std::ssize(starts)));
  const Ints steps = call.has(4) ? call.ints(4) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    refuse("its starts, ends, axes and steps differ in length");
  }
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] == 0) refuse("a step is 0");
    const SymInt& size = shape[wrap_axis(axes[i], std::ssize(shape))];
    const std::int64_t step = std::clamp(steps[i], -size.max() - 1, size.max() + 1);
    const auto within = [&](const SymInt& given, std::int64_t least) {
      const SymInt most = step > 0 ? size : size - 1;
      return std::min(std::max<SymInt>(given < 0 ? given + size : given, least), most);
    };
    const SymInt start = within(starts[i], 0), end = within(ends[i], step > 0 ? 0 : -1);
    const SymInt distance = std::max<SymInt>(step > 0 ? end - start : start - end, 0);
    stretches.push_back({axes[i], start, (distance + std::abs(step) - 1) / std::abs(step), step});
  }
  return stretches;
}

Operators shape_operators() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", [](const Call& c) { return cat(c.all(), c.integer("axis")); }},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand_rule},
      {"Flatten", flatten_rule},
      {"Identity", [](const Call& c) { return Outputs{c.has(0) ? c.value(0) : Value()}; }},
      {"Pad", pad_rule},
      {"Reshape", reshape_rule},
      {"Slice", slice_rule},
      {"SpaceToDepth", space_to_depth},
      {"Split", split_rule},
      {"Squeeze", squeeze_rule},
      {"Tile", tile_rule},
      {"Transpose", transpose_rule},
      {"Trilu", triangle_rule},
      {"Unsqueeze", unsqueeze_rule},
  };
}

}  // namespace tg::onnx
