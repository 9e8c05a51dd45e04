#include <algorithm>
#include <cmath>
#include <numeric>

#include "program.hpp"

namespace tg::conformance {
namespace {

using fmt::format;

/// Of a function of a few roundings, relative to its bound.
constexpr double function_error = 2e-6;

bool is_wide_float(const Item& x) { return x->dtype() == kFloat32 || x->dtype() == kFloat64; }
const char* text_of_flag(bool flag) { return flag ? "True" : "False"; }

}  // namespace

void Program::view(const Item& x) {
  Shape shape = x->sizes();
  if (shape.empty() || (shape.size() < 5 && chance(12))) {
    const Int dim = between(0, x->dim());
    add_view(x, format("unsqueeze({})", dim), x->unsqueeze(dim));
    shape.insert(shape.begin() + dim, between(1, 5));
    const Item wider = items_.back();
    return add_view(wider, format("expand({})", text_of(shape)), wider->expand(shape));
  }
  const Int dim = any_dim(x);
  const Int size = shape[dim];
  const Int kind = between(0, 9);
  if (kind < 3) {
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (Int i = 1; i < x->dim(); ++i) std::swap(order[i], order[between(0, i)]);
    add_view(x, format("permute({})", text_of(order)), x->permute(order));
  } else if (kind < 6) {
    const Int start = between(0, size / 2);
    const Int end = size - between(0, size / 3);
    const Int step = one_of<Int>({1, 1, 2, 3});
    add_view(x, format("slice({}, {}, {}, {})", dim, start, end, step),
             x->slice(dim, start, end, step));
  } else if (kind == 6 && size > 0) {
    const Int at = between(0, size - 1);
    add_view(x, format("select({}, {})", dim, at), x->select(dim, at));
  } else if (x->numel() > 0) {
    shape.resize(between(1, 4));
    Int left = x->numel();
    for (Int& part : shape) left /= part = std::gcd(left, between(1, 840));
    shape[between(0, std::ssize(shape) - 1)] *= left;
    const std::string method = format("reshape({})", text_of(shape));
    if (std::ranges::none_of(x->sym_sizes(), &SymInt::is_symbolic))
      return add_view(x, method, x->reshape(shape));
    // Whether this copies depends on the bounds.
    add(format("{}.{}.clone()", x.name, method), x->reshape(shape).clone(), *x.range);
  }
}

void Program::narrow_by_symbols(const Item& x) {
  if (x->dim() == 0 || x->numel() == 0) return;
  const Int dim = any_dim(x);
  const Int most = between((x->size(dim) + 1) / 2, x->size(dim));
  const Int spare = x->size(dim) - most;
  const SymInt start = SymInt::variable("start", between(0, spare), 0, spare);
  const SymInt length = chance(70) ? SymInt::variable("length", between(1, most), 1, most) : most;
  add_view(x,
           format("narrow({}, symbol({}, {}), symbol({}, {}))", dim, start.hint(), spare,
                  length.hint(), most),
           x->narrow(dim, start, length));
}

void Program::pad_or_join(const Item& x) {
  if (x->dim() == 0) return;
  if (chance(40)) {
    const Int dim = any_dim(x);
    Shape shape = x->sizes();
    if (chance(60)) shape[dim] = between(0, 5);
    const Item y = partner(shape, x->dtype());
    return add(format("cat([{}, {}], {})", x.name, y.name, dim), cat({x.tensor, y.tensor}, dim),
               *x.range | *y.range);
  }
  Shape pad;
  for (Int dim = x->dim() - 1, last = any_dim(x); dim >= last; --dim) {
    const Int most_cropped = x->size(dim) > 2 ? -1 : 0;
    pad.insert(pad.end(), {between(most_cropped, 3), between(most_cropped, 2)});
  }
  const Int value = one_of<Int>({0, 0, 2});
  add(format("constant_pad_nd({}, {}, {})", x.name, text_of(pad), value),
      constant_pad_nd(x.tensor, pad, value), *x.range | Range{2});
}

void Program::unary(const Item& x) {
  const DType dtype = any_dtype();
  switch (between(0, 4)) {
    case 0: return add(x.name + ".neg()", x->neg(), *x.range);
    case 1: return add(x.name + ".abs()", x->abs(), *x.range);
    case 2: return add(x.name + ".relu()", x->relu(), *x.range);
    case 3: return add(x.name + " * 2 + 1", x.tensor * 2 + 1, *x.range * Range{2} + Range{1});
    default:
      // What a float that does not fit an integer becomes is left open.
      if (x->is_floating_point() && !is_floating_point(dtype) &&
          (has_nans_ || element_size(dtype) < 4))
        return;
      if (dtype == x->dtype()) return;
      add(format("{}.to({})", x.name, to_string(dtype)), x->to(dtype), *x.range + Range{});
  }
}

void Program::smooth(const Item& x) {
  if (!is_wide_float(x)) return;
  const Range unit{1, 2 * x.range->error + function_error};
  switch (between(0, 5)) {
    case 0: return add(x.name + ".tanh()", x->tanh(), unit);
    case 1: return add(x.name + ".sigmoid()", x->sigmoid(), unit);
    case 2: return add(x.name + ".sin()", x->sin(), unit);
    case 3: return add(x.name + ".abs().neg().exp()", x->abs().neg().exp(), unit);
    case 4: return add(format("({}.abs() + 1).rsqrt()", x.name), (x->abs() + 1).rsqrt(), unit);
    default:
      add(format("gelu({})", x.name), gelu(x.tensor),
          {x.range->bound, unit.error + function_error * x.range->bound});
  }
}

void Program::binary(const Item& x) {
  Shape shape = x->sizes();
  if (chance(50)) {
    for (Int& size : shape) size = chance(50) ? 1 : size;
    shape.erase(shape.begin(), shape.begin() + between(0, x->dim() / 2));
  }
  const Item y = partner(shape, chance(80) ? x->dtype() : any_dtype());
  const auto text = [&](const char* form) { return format(fmt::runtime(form), x.name, y.name); };
  const Tensor& a = x.tensor;
  const Tensor& b = y.tensor;
  switch (between(0, 4)) {
    case 0: return add(text("{} + {}"), a + b, *x.range + *y.range);
    case 1: return add(text("{1} - {0}"), b - a, *x.range + *y.range);
    case 2: return add(text("{} * {}"), a * b, *x.range * *y.range);
    case 3: return add(text("maximum({}, {})"), maximum(a, b), *x.range | *y.range);
    default:
      if (!y.range->exact()) return;
      add(text("where({1} > 0, {0}, {1})"), where(b > 0, a, b), *x.range | *y.range);
  }
}

void Program::reduce(const Item& x) {
  if (x->dim() == 0) return;
  Shape dims;
  Int count = 1;
  for (Int dim = 0, surely = any_dim(x); dim < x->dim(); ++dim) {
    if (dim != surely && !chance(25)) continue;
    dims.push_back(dim);
    count *= x->size(dim);
  }
  const bool keep = chance(50);
  const auto text = [&](const char* method) {
    return format("{}.{}({}, {})", x.name, method, text_of(dims), text_of_flag(keep));
  };
  const Range range = *x.range;
  const Int kind = count == 0 ? 0 : between(0, 6);
  if (kind == 2) return add(text("amax"), x->amax(dims, keep), range);
  if (kind == 3) return add(text("amin"), x->amin(dims, keep), range);
  if (kind == 4 && range.exact()) {
    return add(format("{}.argmax({}, {})", x.name, dims[0], text_of_flag(keep)),
               x->argmax(dims[0], keep), {static_cast<double>(count)});
  }
  const Range mean{range.bound, range.error + range.bound * function_error};
  if (kind == 5 && is_wide_float(x)) return add(text("mean"), x->mean(dims, keep), mean);
  if (kind == 6 && is_wide_float(x)) {
    return add(format("{}.var({}, False, {})", x.name, text_of(dims), text_of_flag(keep)),
               x->var(dims, false, keep), (mean + mean) * (mean + mean));
  }
  add(text("sum"), x->sum(dims, keep), range.summed(count));
}

void Program::normalize(const Item& x) {
  if (!is_wide_float(x) || x->dim() == 0 || x->numel() == 0 || x.range->bound > 1000) return;
  const Int dim = any_dim(x);
  const double error = 4 * x.range->error + function_error * (2 + x.range->bound);
  const Int last = x->size(-1);
  switch (between(0, 2)) {
    case 0: return add(format("{}.softmax({})", x.name, dim), x->softmax(dim), {1, error});
    case 1:
      return add(format("{}.log_softmax({})", x.name, dim), x->log_softmax(dim),
                 {2 * x.range->bound + 11, 4 * error});
    default: {
      // An epsilon of 1 keeps a flat row from magnifying errors.
      const double bound = 2 * x.range->bound;
      add(format("layer_norm({}, [{}], None, None, 1)", x.name, last),
          layer_norm(x.tensor, {last}, {}, {}, 1),
          {bound, error * (1 + std::min(bound, std::sqrt(last)))});
    }
  }
}

void Program::normalize_batch(const Item& x) {
  if (x->dtype() != kFloat32 || x->dim() < 2 || x->numel() <= x->size(1) || x.range->bound > 30)
    return;
  const Item weight = data({x->size(1)}, kFloat32);
  const Item bias = data({x->size(1)}, kFloat32);
  const auto text = [&](const std::string& input) {
    return format("batch_norm({}, None, None, {}, {}, True, 0.1, 1)", input, weight.name,
                  bias.name);
  };
  const Tensor leaf = x->detach().requires_grad_();
  const Tensor result = batch_norm(leaf, weight.tensor, bias.tensor, {}, {}, true, 0.1, 1);
  const double bound = 6 * x.range->bound + 3;
  const Range range{bound, 4 * bound * (x.range->error + function_error)};
  if (chance(50)) return add(text(x.name), result.detach().clone(), range);
  const Item seed = data(result.sizes(), kFloat32);
  add(format("gradient(lambda a: {}, [{}], {})[0]", text("a"), x.name, seed.name),
      grad({result}, {leaf}, {seed.tensor})[0].clone(), range * *seed.range);
}

void Program::matmul(const Item& x) {
  if (x->dim() == 0) return;
  const bool on_left = chance(65);
  const Int terms = x->size(on_left || x->dim() == 1 ? -1 : -2);
  Shape shape{terms};
  if (chance(85)) shape.insert(on_left ? shape.end() : shape.begin(), any_size());
  if (shape.size() == 2 && x->dim() > 2 && chance(50)) shape.insert(shape.begin(), x->size(-3));
  if (terms > 5000) return;
  const Item y = partner(shape, x->dtype());
  add_product(
      "{0}.matmul({1})", [](const Tensor& a, const Tensor& b) { return a.matmul(b); },
      on_left ? x : y, on_left ? y : x, terms);
}

void Program::convolve(const Item& operand) {
  const Item x = image(operand);
  const Int channels = x->size(1);
  const Int groups = chance(70) ? 1 : std::gcd(channels, one_of<Int>({2, 3, channels}));
  Shape weight{groups * (groups > 1 ? between(1, 3) : one_of<Int>({1, 3, 16, 20, 32})),
               channels / groups};
  Shape stride;
  Shape padding;
  Shape dilation;
  for (const Int dim : {2, 3}) {
    stride.push_back(one_of<Int>({1, 1, 2, 3}));
    padding.push_back(one_of<Int>({0, 0, 1, 2}));
    dilation.push_back(one_of<Int>({1, 1, 1, 2}));
    weight.push_back(
        std::min(between(1, 4), (x->size(dim) + 2 * padding.back() - 1) / dilation.back() + 1));
  }
  if (weight[1] > 200) return;
  add_product(
      format("conv2d({{0}}, {{1}}, None, {}, {}, {}, {})", text_of(stride), text_of(padding),
             text_of(dilation), groups),
      [&](const Tensor& a, const Tensor& b) {
        return conv2d(a, b, {}, stride, padding, dilation, groups);
      },
      x, data(weight, kFloat32), weight[1] * weight[2] * weight[3]);
}

void Program::pool(const Item& operand) {
  const Item x = image(operand);
  const Int size = std::min({between(2, 3), x->size(2), x->size(3)});
  const Int stride = between(1, 3);
  const Int padding = between(0, size / 2);
  const bool ceil = chance(30);
  const auto text = [&](const std::string& input) {
    return format("max_pool2d({}, {}, {}, {}, 1, {})", input, size, stride, padding,
                  text_of_flag(ceil));
  };
  if (!x.range->exact() || has_nans_ || chance(65)) {
    return add(text(x.name), max_pool2d(x.tensor, size, stride, padding, 1, ceil), *x.range);
  }
  const Tensor leaf = x->detach().requires_grad_();
  const Tensor result = max_pool2d(leaf, size, stride, padding, 1, ceil);
  const Item seed = data(result.sizes(), kFloat32);
  add(format("gradient(lambda a: {}, [{}], {})[0]", text("a"), x.name, seed.name),
      grad({result}, {leaf}, {seed.tensor})[0].clone(), seed.range->summed(size * size));
}

void Program::attend(const Item& x) {
  if (has_nans_) return;
  if (x->dtype() != kFloat32 || x->dim() < 2 || x->numel() == 0 || x->size(-1) > 200 ||
      x.range->bound > 30)
    return;
  Shape shape = x->sizes();
  const Int keys = std::max<Int>(any_size(), 1);
  if (x->numel() * keys > 500'000 || x->numel() / x->size(-2) * keys > most_elements()) return;
  shape.end()[-2] = keys;
  const Item key = data(shape, kFloat32);
  const Item value = partner(shape, kFloat32);
  const bool causal = chance(50);
  const double score_error =
      (x.range->error + function_error * x.range->bound) * 3 * std::sqrt(shape.back());
  add(format("scaled_dot_product_attention({}, {}, {}, None, 0, {})", x.name, key.name, value.name,
             text_of_flag(causal)),
      scaled_dot_product_attention(x.tensor, key.tensor, value.tensor, {}, 0, causal),
      *value.range * Range{1, 2 * score_error});
}

void Program::index(const Item& x) {
  if (x->dim() == 0 || x->numel() == 0) return;
  const Int dim = any_dim(x);
  const Int last = x->size(dim) - 1;
  Shape shape = x->sizes();
  shape[dim] = any_size();
  if (x->numel() / x->size(dim) * shape[dim] > most_elements()) return;
  const Int kind = between(0, 2);
  const Item at = data(kind == 0 ? Shape{shape[dim]} : shape, kInt64, 0, last);
  if (kind == 0) {
    add(format("{}.index_select({}, {})", x.name, dim, at.name), x->index_select(dim, at.tensor),
        *x.range);
  } else if (kind == 1) {
    add(format("{}.gather({}, {})", x.name, dim, at.name), x->gather(dim, at.tensor), *x.range);
  } else if (x->is_floating_point() && !is_wide_float(x)) {
    add(format("{}.scatter({}, {}, 2)", x.name, dim, at.name), x->scatter(dim, at.tensor, 2),
        *x.range | Range{2});
  } else {
    const Item source = partner(shape, x->dtype());
    add(format("{}.scatter_add({}, {}, {})", x.name, dim, at.name, source.name),
        x->scatter_add(dim, at.tensor, source.tensor), *x.range + source.range->summed(shape[dim]));
  }
}

void Program::write(const Item& x) {
  if (!x.writable) return;
  const Item y = partner(x->sizes(), x->dtype());
  const Int kind = between(0, 2);
  const Range range = *x.range | (kind == 0   ? *x.range + *y.range
                                  : kind == 1 ? *y.range
                                              : Range{2});
  if (range.bound > 5e4) return;
  if (kind == 0) x->add_(y.tensor);
  if (kind == 1) x->copy_(y.tensor);
  if (kind == 2) x->fill_(2);
  listing_ += kind == 2 ? x.name + ".fill_(2)\n"
                        : format("{}.{}({})\n", x.name, kind == 0 ? "add_" : "copy_", y.name);
  *x.range = range;
  // Some alias shows the write.
  std::vector<Item> aliases;
  std::ranges::copy_if(items_, std::back_inserter(aliases),
                       [&](const Item& item) { return item.range == x.range; });
  items_.push_back(aliases[between(0, std::ssize(aliases) - 1)]);
}

}  // namespace tg::conformance
