// Contractions as Conv and MatMul, and reductions over windows as pools.

#include <algorithm>
#include <cmath>

#include "export/translation.hpp"

namespace tg::onnx {
namespace {

using tracing::Map;

Axes joined(std::initializer_list<Axes> lists) {
  Axes all;
  for (const Axes& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// How a kernel moves along one dimension of an image.
struct Slide {
  std::size_t dim, position, tap;
};

/// The attributes of Conv and of the pools, a dimension at a time.
struct Slides {
  /// Returns false, and adds no padding, unless the same padding at both ends gives these windows.
  bool add(const Slide& slide, const Map& map, const Shape& sizes, const Shape& image) {
    const auto& [steps, offset] = map[slide.dim];
    kernel.push_back(sizes[slide.tap].hint());
    strides.push_back(steps[slide.position]);
    dilations.push_back(steps[slide.tap]);
    const SymInt room = image[slide.dim] - 2 * offset - reach();
    const bool fits = !offset.is_symbolic() && offset.hint() <= 0 &&
                      (room / strides.back() + 1).is_same(sizes[slide.position]);
    pads.push_back(fits ? -offset.hint() : 0);
    return fits;
  }

  std::int64_t reach() const { return (kernel.back() - 1) * dilations.back() + 1; }
  Writer::Settings settings() const {
    Ints both_ends = pads;
    both_ends.insert(both_ends.end(), pads.begin(), pads.end());
    return {{"kernel_shape", kernel},
            {"strides", strides},
            {"dilations", dilations},
            {"pads", both_ends}};
  }

  Ints kernel, strides, dilations, pads;
};

struct Factor {
  std::ptrdiff_t uses(std::size_t axis) const {
    return std::ranges::count_if(map, [&](const auto& row) { return row.steps[axis] != 0; });
  }

  Term term;
  Map map;
};

class Contraction {
 public:
  Contraction(Writer& w, const tracing::Node& node, Factor a, Factor b)
      : w_(w), shape_(node.shape), sizes_(node.shape), a_(std::move(a)), b_(std::move(b)) {
    sizes_.insert(sizes_.end(), node.reduced.begin(), node.reduced.end());
    for (std::size_t axis = 0; axis < sizes_.size(); ++axis) {
      const bool in_a = a_.uses(axis) != 0, in_b = b_.uses(axis) != 0;
      if (axis >= shape_.size()) {
        summed_.push_back(axis);
      } else if (in_a || in_b) {
        (in_a && in_b ? shared_ : in_a ? rows_ : columns_).push_back(axis);
      }
    }
  }

  Term as_matmul() {
    Shape left = sizes_of(sizes_, shared_), right = left;
    // With nothing shared, MatMul broadcasts the right factor over all of the rows' axes.
    const Shape rows =
        shared_.empty() && !rows_.empty() ? sizes_of(sizes_, rows_) : Shape{count(rows_)};
    left.insert(left.end(), rows.begin(), rows.end());
    Shape result = left;
    left.push_back(count(summed_));
    right.insert(right.end(), {count(summed_), count(columns_)});
    result.push_back(count(columns_));
    const Term product = w_.node("MatMul",
                                 {read(a_, joined({shared_, rows_, summed_}), left),
                                  read(b_, joined({shared_, summed_, columns_}), right)},
                                 a_.term.dtype, result);
    return write_arranged(w_, product, joined({shared_, rows_, columns_}), shape_);
  }

  /// With the first factor as the image. It spoils this object.
  std::optional<Term> as_conv() && {
    const std::vector<Slide> found = slides();
    if (found.empty() || found.size() > 3 || count(shared_).is_symbolic()) return {};
    Slides attributes;
    Axes pixels, positions, taps;
    for (const Slide& slide : found) {
      if (a_.map[slide.dim].steps[slide.tap] < 0) reverse(slide.tap);
      const bool fits = attributes.add(slide, a_.map, sizes_, a_.term.shape);
      const SymInt span =
          (sizes_[slide.position] - 1) * attributes.strides.back() + attributes.reach();
      // A new axis runs over the image's own pixels, or else over just those that the windows
      // cover.
      pixels.push_back(sizes_.size());
      sizes_.push_back(fits ? a_.term.shape[slide.dim] : span);
      for (tracing::Coordinate& row : a_.map) row.steps.push_back(0);
      a_.map[slide.dim].steps.back() = 1;
      if (fits) a_.map[slide.dim].offset = 0;
      std::erase(rows_, positions.emplace_back(slide.position));
      std::erase(summed_, taps.emplace_back(slide.tap));
    }
    const auto shape_of = [&](const Axes& first, const Axes& second, const Axes& rest) {
      Shape shape = sizes_of(sizes_, rest);
      shape.insert(shape.begin(), {count(first), count(second)});
      return shape;
    };
    const Axes channels = joined({shared_, summed_}), filters = joined({shared_, columns_});
    const Term image =
        read(a_, joined({rows_, channels, pixels}), shape_of(rows_, channels, pixels));
    const Term weight =
        read(b_, joined({filters, summed_, taps}), shape_of(filters, summed_, taps));
    Writer::Settings settings = attributes.settings();
    settings["group"] = count(shared_).hint();
    const Term y = w_.node("Conv", {image, weight}, image.dtype,
                           shape_of(rows_, filters, positions), settings);
    return write_arranged(w_, y, joined({rows_, filters, positions}), shape_);
  }

 private:
  SymInt count(const Axes& axes) const { return count_of(sizes_of(sizes_, axes)); }

  /// The factor over just these axes, in their order, and then reshaped.
  Term read(const Factor& factor, const Axes& axes, const Shape& shape) {
    Map map;
    for (const auto& [steps, offset] : factor.map) {
      map.push_back({{}, offset});
      for (const std::size_t axis : axes) map.back().steps.push_back(steps[axis]);
    }
    const Shape sizes = sizes_of(sizes_, axes);
    return w_.reshape(w_.expand(write_view(w_, factor.term, map, sizes, 0), sizes), shape);
  }

  std::vector<Slide> slides() const {
    std::vector<Slide> found;
    for (std::size_t dim = 0; dim < a_.map.size(); ++dim) {
      const Axes axes = axes_of(a_.map[dim]);
      if (axes.size() == 2 && std::ranges::count(rows_, axes[0]) != 0 && axes[1] >= shape_.size() &&
          a_.uses(axes[0]) == 1 && a_.uses(axes[1]) == 1 && a_.map[dim].steps[axes[0]] > 0 &&
          !sizes_[axes[1]].is_symbolic()) {
        found.push_back({dim, axes[0], axes[1]});
      }
    }
    return found;
  }

  /// Sums over an axis from its other end.
  void reverse(std::size_t axis) {
    for (Factor* factor : {&a_, &b_}) {
      for (auto& [steps, offset] : factor->map) {
        offset = offset + (sizes_[axis] - 1) * steps[axis];
        steps[axis] = -steps[axis];
      }
    }
  }

  Writer& w_;
  Shape shape_, sizes_;
  Factor a_, b_;
  /// The result's axes that both factors have, that only the first has, and only the second.
  Axes shared_, rows_, columns_, summed_;
};

}  // namespace

Term write_contraction(Writer& w, const tracing::Node& node, const Term& a, const Term& b) {
  // Runtimes multiply no narrow integers, and convolve only float32.
  const DType dtype = is_floating_point(node.dtype) || node.dtype == kInt32 ? node.dtype : kInt64;
  const Factor first{w.cast(a, dtype), node.maps[0]}, second{w.cast(b, dtype), node.maps[1]};
  if (dtype == kFloat32) {
    if (auto y = Contraction(w, node, first, second).as_conv()) return *y;
    if (auto y = Contraction(w, node, second, first).as_conv()) return *y;
  }
  return w.cast(Contraction(w, node, first, second).as_matmul(), node.dtype);
}

std::optional<Term> write_pool(Writer& w, const tracing::Node& reduction, const tracing::Node& view,
                               const Term& x) {
  const bool is_max = reduction.op == "max";
  const Map& map = view.maps[0];
  const std::size_t count = reduction.dims.size();
  if (x.dtype != kFloat32 || (!is_max && reduction.op != "sum") || count > 3 ||
      map.size() != 2 + count || view.shape.size() != 2 + 2 * count ||
      (view.padded && view.number.to<double>() != (is_max ? -HUGE_VAL : 0))) {
    return {};
  }
  for (const std::size_t dim : {0, 1}) {
    if (axes_of(map[dim]) != Axes{dim} || map[dim].steps[dim] != 1 || !map[dim].offset.is_same(0) ||
        !view.shape[dim].is_same(x.shape[dim])) {
      return {};
    }
  }
  Slides slides;
  for (std::size_t i = 0; i < count; ++i) {
    const Slide slide{2 + i, 2 + 2 * i, 3 + 2 * i};
    const Ints& steps = map[slide.dim].steps;
    if (axes_of(map[slide.dim]) != Axes{slide.position, slide.tap} ||
        reduction.dims[i] != static_cast<int>(slide.tap) || view.shape[slide.tap].is_symbolic() ||
        steps[slide.position] < 0 || steps[slide.tap] < 0 || (!is_max && steps[slide.tap] != 1) ||
        !slides.add(slide, map, view.shape, x.shape) ||
        slides.pads.back() >= slides.kernel.back()) {
      return {};
    }
  }
  Writer::Settings settings = slides.settings();
  if (is_max) return w.node("MaxPool", {x}, x.dtype, reduction.shape, settings);
  settings.erase("dilations");
  settings["count_include_pad"] = 1;
  const Term mean = w.node("AveragePool", {x}, x.dtype, reduction.shape, settings);
  return w.apply("Mul",
                 {mean, w.number(count_of({slides.kernel.begin(), slides.kernel.end()}), x.dtype)});
}

}  // namespace tg::onnx
