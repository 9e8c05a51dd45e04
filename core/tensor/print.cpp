// Tensors as text, laid out as PyTorch does it.

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>

#include "runtime/open_device.hpp"
#include "tensor/bits.hpp"
#include "tensor/checks.hpp"
#include "tg/sparse.hpp"

namespace tg {
namespace {

constexpr std::size_t line_width = 80;
/// A tensor of more elements shows only `edge_items` at each end of each dimension.
constexpr std::int64_t most_printed = 1000;
constexpr std::int64_t edge_items = 3;

/// One notation and one width for a list of real numbers.
class NumberFormat {
 public:
  explicit NumberFormat(const std::vector<Scalar>& numbers) {
    double least = HUGE_VAL, most = 0;
    for (const Scalar& number : numbers) {
      if (!sets_the_format(number)) continue;
      const double size = std::abs(number.to<double>());
      least = std::min(least, size);
      most = std::max(most, size);
      is_whole_ = is_whole_ && size == std::ceil(size);
    }
    is_scientific_ = most / least > 1000 || most > 1e8 || least < 1e-4;
    for (const Scalar& number : numbers) {
      if (sets_the_format(number)) width_ = std::max(width_, bare(number).size());
    }
  }

  std::size_t width() const { return width_; }
  std::string padded(const Scalar& number) const {
    return fmt::format("{:>{}}", bare(number), width_);
  }

  std::string bare(const Scalar& number) const {
    if (number.type() == kBool) return number.to<bool>() ? "True" : "False";
    if (number.type() == kUInt64) return fmt::format("{}", number.to<std::uint64_t>());
    if (number.type() == kInt64) return fmt::format("{}", number.to<std::int64_t>());
    const auto value = number.to<double>();
    if (!std::isfinite(value)) return std::isnan(value) ? "nan" : fmt::format("{}", value);
    if (is_scientific_) return fmt::format("{:.4e}", value);
    return is_whole_ ? fmt::format("{:.0f}.", value) : fmt::format("{:.4f}", value);
  }

 private:
  static bool sets_the_format(const Scalar& number) {
    return number.type() != kFloat64 || (std::isfinite(number.to<double>()) && number.to<bool>());
  }

  std::size_t width_ = 1;
  bool is_whole_ = true, is_scientific_ = false;
};

/// The elements that are shown, in nested brackets.
class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : sizes_(tensor.sizes()),
        is_abridged_(tensor.numel() > most_printed),
        is_complex_(tensor.is_complex()) {
    collect(tensor.to_bytes(), tensor.dtype(), 0, 0);
    real_format_ = NumberFormat(reals_);
    imaginary_format_ = NumberFormat(imaginaries_);
  }

  /// `indent` is the column of the first bracket.
  std::string text(std::size_t indent, std::size_t dim = 0) {
    if (dim == sizes_.size()) return next_number();
    const std::size_t inner = sizes_.size() - dim - 1;
    const std::size_t item_width =
        real_format_.width() + 2 + (is_complex_ ? imaginary_format_.width() + 1 : 0);
    const std::size_t room = line_width - std::min(indent, line_width);
    const std::size_t per_line = inner > 0 ? 1 : std::max<std::size_t>(room / item_width, 1);
    const std::string line_break =
        "," + std::string(std::max<std::size_t>(inner, 1), '\n') + std::string(indent + 1, ' ');
    std::string items;
    std::size_t count = 0;
    const auto add = [&](const std::string& item) {
      if (count > 0) items += count % per_line == 0 ? line_break : ", ";
      items += item;
      ++count;
    };
    for (std::int64_t i = 0; i < sizes_[dim]; i = after(dim, i)) {
      add(text(indent + 1, dim + 1));
      if (after(dim, i) > i + 1) add(inner > 0 ? "..." : " ...");
    }
    return "[" + items + "]";
  }

 private:
  /// The next position that is shown.
  std::int64_t after(std::size_t dim, std::int64_t i) const {
    const bool skips = is_abridged_ && i + 1 == edge_items && sizes_[dim] > 2 * edge_items;
    return skips ? sizes_[dim] - edge_items : i + 1;
  }

  void collect(const std::vector<std::byte>& bytes, DType dtype, std::size_t dim, std::int64_t at) {
    if (dim < sizes_.size()) {
      for (std::int64_t i = 0; i < sizes_[dim]; i = after(dim, i)) {
        collect(bytes, dtype, dim + 1, at * sizes_[dim] + i);
      }
      return;
    }
    const Scalar number = read_element(&bytes[at * element_size(dtype)], dtype);
    reals_.push_back(is_complex_ ? Scalar(number.to<double>()) : number);
    imaginaries_.emplace_back(number.imaginary_part());
  }

  std::string next_number() {
    const std::size_t at = printed_++;
    std::string real = real_format_.padded(reals_[at]);
    if (!is_complex_) return real;
    const std::string imaginary = imaginary_format_.bare(imaginaries_[at]);
    return real + (imaginary[0] == '-' ? "" : "+") + imaginary + "j";
  }

  std::vector<std::int64_t> sizes_;
  bool is_abridged_, is_complex_;
  std::vector<Scalar> reals_, imaginaries_;
  NumberFormat real_format_{{}}, imaginary_format_{{}};
  std::size_t printed_ = 0;
};

std::string size_note(const std::vector<std::int64_t>& sizes) {
  const std::string list = list_text(sizes);
  return "size=(" + list.substr(1, list.size() - 2) + (sizes.size() == 1 ? ",)" : ")");
}

/// Appends each note, on a new line if the present one is full.
std::string with_notes(std::string text, const std::vector<std::string>& notes,
                       std::size_t indent) {
  std::size_t used = text.size() - text.rfind('\n') + 1;
  for (const std::string& note : notes) {
    const bool fits = used + note.size() + 2 <= line_width;
    text += (fits ? ", " : ",\n" + std::string(indent, ' ')) + note;
    used = fits ? used + note.size() + 2 : indent + note.size();
  }
  return text + ")";
}

std::string tensor_text(const Tensor& tensor, std::size_t column = 0) {
  const std::size_t indent = column + std::string_view("tensor(").size();
  const DType dtype = tensor.dtype();
  const bool is_empty = tensor.numel() == 0;
  std::vector<std::string> notes;
  const runtime::OpenDevice* usual = runtime::chosen_default();
  if (usual != &tensor.device().impl()) notes.push_back("device='" + tensor.device().str() + "'");
  if (is_empty && tensor.dim() != 1) notes.push_back(size_note(tensor.sizes()));
  const bool is_plain = dtype == kComplex64 || dtype == kInt64 || dtype == kBool;
  if (dtype != kFloat32 && (is_empty || !is_plain)) {
    notes.push_back(fmt::format("dtype={}", to_string(dtype)));
  }
  if (tensor.requires_grad()) notes.emplace_back("requires_grad=True");
  return with_notes("tensor(" + (is_empty ? "[]" : Printer(tensor).text(indent)), notes, indent);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << (tensor.defined() ? tensor_text(tensor) : "tensor(undefined)");
}

std::ostream& operator<<(std::ostream& out, const SparseTensor& sparse) {
  return out << fmt::format(
             "tensor(indices={},\n       values={},\n       {}, nnz={}, layout=sparse_coo)",
             tensor_text(sparse.indices(), 15), tensor_text(sparse.values(), 14),
             size_note(sparse.sizes()), sparse.nnz());
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

std::ostream& operator<<(std::ostream& out, const IntArrayRef& sizes) {
  return out << list_text(sizes);
}

}  // namespace tg
