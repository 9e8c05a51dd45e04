// Reads by the host.

#include <array>

#include "runtime/realize.hpp"
#include "tensor/bits.hpp"
#include "tensor/capture.hpp"
#include "tensor/checks.hpp"
#include "tensor/impl.hpp"
#include "tensor/pairs.hpp"
#include "tensor/pending.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

void download(const char* op, const Tensor& self, std::span<std::byte> out) {
  if (capture_observer) capture_observer->on_host_read(op);
  const graph::NodeRef node = build::storable({value_of(self), nullptr});
  pending::submit({node});
  if (!out.empty()) runtime::download(node, out);
}

std::vector<std::byte> bytes_of(const char* op, const Tensor& self) {
  std::vector<std::byte> bytes(self.numel() * self.element_size());
  download(op, self, bytes);
  return bytes;
}

}  // namespace

void Tensor::read(DType as, std::span<std::byte> out) const {
  if (as == dtype()) {
    download("to_vector", *this, out);
  } else {
    if (is_complex() && !tg::is_complex(as)) fail("to_vector: a complex tensor needs std::complex");
    convert(bytes_of("to_vector", *this), dtype(), out, as);
  }
}

void Tensor::read_one(DType as, std::span<std::byte> out) const {
  const Scalar number = item();
  if (is_complex()) check_fits("item", number, as);
  write_element(number, as, out.data());
}

Scalar Tensor::item() const {
  if (sym_numel() != 1) fail("item: expected one element, but the shape is {}", shape_text(*this));
  std::array<std::byte, tg::element_size(kComplex128)> bytes{};
  download("item", *this, std::span(bytes).first(element_size()));
  return read_element(bytes.data(), dtype());
}

std::vector<std::byte> Tensor::to_bytes() const { return bytes_of("to_bytes", *this); }

bool Tensor::equal(const Tensor& other) const {
  check_same_device("equal", *this, other);
  return sym_sizes() == other.sym_sizes() && eq(other).all().item<bool>();
}

bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  check_alike("allclose", *this, {other});
  broadcast_shapes("allclose", sym_sizes(), other.sym_sizes());
  return isclose(other, rtol, atol, equal_nan).all().item<bool>();
}

}  // namespace tg
