#include "program.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tg::conformance {
namespace {

constexpr double rounding = 0x1p-23;

bool is_half(DType dtype) { return dtype == kFloat16 || dtype == kBFloat16; }

}  // namespace

Range Range::summed(Int count) const {
  const auto n = static_cast<double>(std::max<Int>(count, 1));
  return {n * bound, exact() ? 0 : n * (error + bound * rounding * std::min(n, 16.0))};
}

Range Range::operator+(const Range& other) const {
  const double sum = bound + other.bound;
  return {sum, exact() && other.exact() ? 0 : error + other.error + sum * rounding};
}

Range Range::operator*(const Range& other) const {
  const double product = bound * other.bound;
  if (exact() && other.exact()) return {product, 0};
  return {product, error * other.bound + bound * other.error + product * rounding};
}

Range Range::operator|(const Range& other) const {
  return {std::max(bound, other.bound), std::max(error, other.error)};
}

std::string text_of(const Shape& shape) {
  std::string text;
  for (const Int size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

Int Program::any_size() {
  if (chance(2)) return 0;
  const Int size = scale_ > 1 && chance(40) ? between(100, 700)
                   : chance(55) ? between(1, 6)
                                : one_of<Int>({7, 8, 13, 16, 17, 31, 32, 33, 48, 64, 70, 131});
  return std::min(size, recipe_.largest_size);
}

DType Program::any_dtype() {
  if (chance(60)) return kFloat32;
  return one_of({recipe_.uses_float64 ? kFloat64 : kFloat32, kFloat16, kBFloat16, kInt64, kInt32,
                 kInt16, kInt8, kUInt8});
}

Item Program::name(const std::string& text, const Tensor& tensor, std::shared_ptr<Range> range) {
  Item item{fmt::format("t{}", name_count_++), tensor, std::move(range)};
  listing_ += fmt::format("{} = {}  # {} {}\n", item.name, text, to_string(tensor.dtype()),
                          text_of(tensor.sizes()));
  return item;
}

Item Program::data(const Shape& shape, DType dtype, Int low, Int high) {
  if (dtype == kUInt8 || dtype == kBool) low = std::max<Int>(low, 0);
  const bool transposed = shape.size() >= 2 && chance(25);
  const Int swapped = transposed ? between(0, std::ssize(shape) - 2) : 0;
  Shape stored = shape;
  if (transposed) std::swap(stored[swapped], stored.back());
  std::vector<Int> values(std::accumulate(shape.begin(), shape.end(), Int{1}, std::multiplies<>()));
  const Int salt = between(0, 999);
  for (Int i = 0; i < std::ssize(values); ++i) {
    values[i] = low + (i + salt) * (i + salt) * 7919 % 100'003 % (high - low + 1);
  }
  Tensor tensor = tg::tensor(values, TensorOptions(device_).dtype(dtype)).reshape(stored).realize();
  std::string text =
      fmt::format("data({}, {}, {}, {}, {})", text_of(stored), to_string(dtype), low, high, salt);
  if (transposed) {
    tensor = tensor.transpose(swapped, -1);
    text += fmt::format(".transpose({}, -1)", swapped);
  }
  return name(text, tensor,
              std::make_shared<Range>(Range{static_cast<double>(std::max({-low, high, Int{1}}))}));
}

Item Program::partner(const Shape& shape, DType dtype) {
  for (const Item& item : items_) {
    if (item->sizes() == shape && item->dtype() == dtype && chance(45)) return item;
  }
  return data(shape, dtype);
}

Item Program::image(const Item& x) {
  if (x->dim() == 4 && x->dtype() == kFloat32 && x->numel() > 0) return x;
  return data(
      {between(1, 3), one_of<Int>({1, 2, 3, 4, 16, 18, 32}), between(1, 12), between(1, 20)},
      kFloat32);
}

void Program::add(const std::string& text, const Tensor& tensor, Range range) {
  const DType dtype = tensor.dtype();
  if (!is_floating_point(dtype) || is_half(dtype)) {
    if (!range.exact()) return;
    // A narrow integer may wrap, and a half type may round up.
    if (dtype == kUInt8) range.bound = 255;
    if (is_half(dtype)) range.bound *= 1.01;
  }
  if (range.bound > (dtype == kFloat16 ? 6e4 : 1.6e7) || tensor.numel() > most_elements()) return;
  items_.push_back(name(text, tensor, std::make_shared<Range>(range)));
}

void Program::add_view(const Item& x, const std::string& method, const Tensor& tensor) {
  if (tensor.numel() > most_elements()) return;
  items_.push_back(name(x.name + "." + method, tensor, x.range));
  items_.back().writable = x.writable && !method.starts_with("expand");
}

void Program::add_product(const std::string& text, const Bilinear& function, const Item& a,
                          const Item& b, Int terms) {
  const Tensor result = function(a.tensor, b.tensor);
  if (result.numel() * terms > 30 * most_elements()) return;
  if (result.dtype() != kFloat32 || !chance(30)) {
    return add(fmt::format(fmt::runtime(text), a.name, b.name), result,
               (*a.range * *b.range).summed(terms));
  }
  const std::vector<Tensor> leaves{a->detach().requires_grad_(), b->detach().requires_grad_()};
  const Item seed = data(result.sizes(), kFloat32);
  const std::vector<Tensor> gradients =
      grad({function(leaves[0], leaves[1])}, leaves, {seed.tensor});
  for (const int side : {0, 1}) {
    // An element at an edge has fewer terms than the average, so one in the middle has more.
    const Int uses = std::min(
        result.numel(), 16 * result.numel() * terms / std::max<Int>(leaves[side].numel(), 1) + 16);
    add(fmt::format("gradient(lambda a, b: {}, [{}, {}], {})[{}]",
                    fmt::format(fmt::runtime(text), "a", "b"), a.name, b.name, seed.name, side),
        gradients[side].clone(), (*seed.range * *(side == 0 ? b : a).range).summed(uses));
  }
}

std::vector<ProgramOutput> Program::run() {
  Shape shape(between(1, 4));
  Int elements = 1;
  for (Int& size : shape) {
    size = any_size();
    if (elements * size > most_elements() / (scale_ > 1 ? 1 : 8)) size = 1;
    elements *= std::max<Int>(size, 1);
  }
  items_.push_back(data(shape, any_dtype()));
  has_nans_ = items_[0]->is_floating_point() && chance(12);
  if (has_nans_) {
    const Item holes = data(shape, kInt32, 0, std::max<Int>(elements / 3, 1));
    add(fmt::format("{}.masked_fill({} == 1, nan)", items_[0].name, holes.name),
        items_[0]->masked_fill(holes.tensor == 1, NAN), *items_[0].range);
  }
  const Int steps = between(2, Recipe::most_steps);
  const auto first_stream = random_();
  for (Int step = 0; step < steps; ++step) {
    if (recipe_.dropped[step]) continue;
    random_.seed(first_stream + step);
    const Item x = chance(75) ? items_.back() : items_[between(0, std::ssize(items_) - 1)];
    (this->*one_of({&Program::view, &Program::view, &Program::view, &Program::pad_or_join,
                    &Program::unary, &Program::smooth, &Program::binary, &Program::binary,
                    &Program::reduce, &Program::reduce, &Program::normalize, &Program::matmul,
                    &Program::convolve, &Program::pool, &Program::attend, &Program::index,
                    &Program::narrow_by_symbols, &Program::normalize_batch, &Program::write}))(x);
    if (chance(4)) {
      listing_ += "# realize " + items_.back().name + "\n";
      items_.back()->realize();
    }
  }
  random_.seed(first_stream + steps);
  for (const Item& item : items_) {
    if (&item == &items_.back() || chance(25)) outputs_.push_back(item);
  }
  items_.clear();
  std::vector<Tensor> tensors;
  for (const Item& item : outputs_) tensors.push_back(item.tensor);
  if (chance(70)) {
    listing_ += "# realize the outputs together\n";
    realize(tensors);
  }
  std::vector<ProgramOutput> results;
  for (const Item& item : outputs_) {
    listing_ += "# read " + item.name + "\n";
    results.push_back({item.name, item->sizes(), item->to_vector<double>(), item.range->error});
  }
  return results;
}

}  // namespace tg::conformance
