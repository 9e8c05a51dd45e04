#pragma once

#include <fmt/core.h>

#include <functional>
#include <memory>
#include <random>

#include "check.hpp"
#include "tg/tg.hpp"

namespace tg::conformance {

using Int = std::int64_t;
using Shape = std::vector<Int>;

/// What is known of some values without computing them. With no error, they are whole numbers that
/// no order of summing rounds; only those may meet a comparison or another step function.
struct Range {
  double bound = 0;
  double error = 0;

  bool exact() const { return error == 0; }
  /// Of sums of `count` such values.
  Range summed(Int count) const;
  Range operator+(const Range& other) const;
  Range operator*(const Range& other) const;
  /// Of values that come from either.
  Range operator|(const Range& other) const;
};

struct Item {
  std::string name;
  Tensor tensor;
  /// Aliases share it, since a write through one shows in all.
  std::shared_ptr<Range> range;
  /// False where elements may share memory.
  bool writable = true;

  const Tensor* operator->() const { return &tensor; }
};

/// A program that grows by random steps. Its choices depend on the recipe alone.
class Program {
 public:
  Program(const Recipe& recipe, Device device, std::string& listing)
      : recipe_(recipe), random_(recipe.seed), device_(device), listing_(listing) {}

  std::vector<ProgramOutput> run();

 private:
  // Steps. One that does not suit its operand does nothing.
  void view(const Item& x);
  void narrow_by_symbols(const Item& x);
  void pad_or_join(const Item& x);
  void unary(const Item& x);
  void smooth(const Item& x);
  void binary(const Item& x);
  void reduce(const Item& x);
  void normalize(const Item& x);
  void normalize_batch(const Item& x);
  void matmul(const Item& x);
  void convolve(const Item& x);
  void pool(const Item& x);
  void attend(const Item& x);
  void index(const Item& x);
  void write(const Item& x);

  Int between(Int low, Int high) { return low + static_cast<Int>(random_() % (high - low + 1)); }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Int most_elements() const { return 40'000 * scale_; }
  Int any_size();
  Int any_dim(const Item& x) { return between(0, x->dim() - 1); }
  DType any_dtype();

  /// New data, of whole numbers from `low` to `high`. Some is stored transposed.
  Item data(const Shape& shape, DType dtype, Int low = -3, Int high = 3);
  /// An earlier item of this shape and dtype, or new data.
  Item partner(const Shape& shape, DType dtype);
  /// `x` if it suits a window of two dimensions, or else a new image.
  Item image(const Item& x);
  Item name(const std::string& text, const Tensor& tensor, std::shared_ptr<Range> range);
  /// Adds a result, unless it is too large to be exact or to be quick.
  void add(const std::string& text, const Tensor& tensor, Range range);
  void add_view(const Item& x, const std::string& method, const Tensor& tensor);

  using Bilinear = std::function<Tensor(const Tensor&, const Tensor&)>;
  /// Adds `function(a, b)`, or now and then its gradients. `text` has {0} and {1} for a and b.
  void add_product(const std::string& text, const Bilinear& function, const Item& a, const Item& b,
                   Int terms);

  Recipe recipe_;
  std::mt19937 random_;
  Device device_;
  std::string& listing_;
  std::vector<Item> items_;
  std::vector<Item> outputs_;
  int name_count_ = 0;
  /// Some programs are large enough to be split over cores and caches.
  Int scale_ = chance(8) ? 5 : 1;
  /// Some start with NaNs, and then avoid the steps that leave open what a NaN does.
  bool has_nans_ = false;
};

/// Such as "[2, 3]".
std::string text_of(const Shape& shape);

}  // namespace tg::conformance
