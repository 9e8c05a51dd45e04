// Reads by the host.

#include <cstring>
#include <limits>
#include <ostream>
#include <string>

#include "runtime/realize.hpp"
#include "tensor/bits.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pending.hpp"
#include "tg/autograd.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

void download(const char* op, const Tensor& self, std::span<std::byte> out) {
  if (capture_observer) capture_observer->on_host_read(op);
  const graph::NodeRef node = value_of(self);
  pending::submit({node});
  if (!out.empty()) runtime::download(node, out);
}

std::vector<std::byte> bytes_of(const char* op, const Tensor& self) {
  std::vector<std::byte> bytes(self.numel() * element_size(self.dtype()));
  download(op, self, bytes);
  return bytes;
}

Scalar element_at(std::span<const std::byte> bytes, DType dtype, std::int64_t position) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[position * element_size(dtype)], element_size(dtype));
  return from_bits(bits, dtype);
}

/// Nested brackets, with the middle of each long dimension left out of a large tensor.
class Printer {
 public:
  explicit Printer(const Tensor& tensor)
      : bytes_(bytes_of("printing", tensor)),
        sizes_(tensor.sizes()),
        dtype_(tensor.dtype()),
        abridged_(tensor.numel() > 1000) {}

  std::string text(std::size_t dim = 0, std::int64_t position = 0) const {
    if (dim == sizes_.size()) return number(element_at(bytes_, dtype_, position));
    constexpr std::int64_t edge = 3;
    const std::size_t inner = sizes_.size() - dim - 1;
    const std::string gap = std::string(inner, '\n') + std::string(inner == 0 ? 1 : 8 + dim, ' ');
    std::string items;
    for (std::int64_t i = 0; i < sizes_[dim]; ++i) {
      if (i > 0) items += "," + gap;
      if (abridged_ && i == edge && sizes_[dim] > 2 * edge) {
        items += "...," + gap;
        i = sizes_[dim] - edge;
      }
      items += text(dim + 1, position * sizes_[dim] + i);
    }
    return "[" + items + "]";
  }

 private:
  static std::string number(const Scalar& value) {
    if (value.type() == kBool) return fmt::format("{}", value.to<bool>());
    if (value.type() == kUInt64) return fmt::format("{}", value.to<std::uint64_t>());
    if (value.type() == kInt64) return fmt::format("{}", value.to<std::int64_t>());
    return fmt::format("{:g}", value.to<double>());
  }

  std::vector<std::byte> bytes_;
  std::vector<std::int64_t> sizes_;
  DType dtype_;
  bool abridged_;
};

}  // namespace

void Tensor::read(DType as, std::span<std::byte> out) const {
  if (as == dtype()) {
    download("to_vector", *this, out);
  } else {
    convert(bytes_of("to_vector", *this), dtype(), out, as);
  }
}

void Tensor::read_one(DType as, std::span<std::byte> out) const {
  const std::uint64_t bits = to_bits(item(), as);
  std::memcpy(out.data(), &bits, out.size());
}

Scalar Tensor::item() const {
  if (sym_numel() != 1) fail("item: expected one element, but the shape is {}", shape_text(*this));
  std::uint64_t bits = 0;
  download("item", *this, std::as_writable_bytes(std::span(&bits, 1)).first(element_size(dtype())));
  return from_bits(bits, dtype());
}

std::vector<std::byte> Tensor::to_bytes() const { return bytes_of("to_bytes", *this); }

bool Tensor::equal(const Tensor& other) const {
  check_same_device("equal", *this, other);
  return sym_sizes() == other.sym_sizes() && eq(other).all().item<bool>();
}

bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  check_alike("allclose", *this, {other});
  broadcast_shapes("allclose", sym_sizes(), other.sym_sizes());
  const NoGradGuard no_grad;
  const DType real = dtype() == kFloat64 ? kFloat64 : kFloat32;
  const Tensor error = (to(real) - other.to(real)).abs();
  const Tensor is_finite = error < std::numeric_limits<double>::infinity();
  Tensor close = eq(other) | (is_finite & (error <= other.to(real).abs() * rtol + atol));
  if (equal_nan) close = close | (isnan() & other.isnan());
  return close.all().item<bool>();
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "tensor(undefined)";
  const std::string elements =
      tensor.numel() == 0 ? "[], size=" + shape_text(tensor) : Printer(tensor).text();
  return out << "tensor(" << elements << ", dtype=" << tensor.dtype() << ")";
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace tg
