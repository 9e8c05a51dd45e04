// The cube and the paths to and from it. A fractal has 16 rows of one block each.
#include <cstring>

#include "core.hpp"
#include "tg/sdk/dtype.hpp"

namespace model {
namespace {

constexpr int side = 16;
constexpr unsigned fractal_bytes = side * block;

int fractals_for(int size, int unit) { return (size + unit - 1) / unit; }

std::vector<float> factor_of(const Local& tensor, int fractals, Position position) {
  const std::size_t bytes = std::size_t{fractal_bytes} * fractals;
  const std::byte* source = core().touch(tensor, bytes, false, at(position), fractal_bytes);
  std::vector<float> values(bytes / tg::sdk::byte_size(tensor.dtype));
  if (tensor.dtype == f32) std::memcpy(values.data(), source, bytes);
  for (std::size_t i = 0; tensor.dtype != f32 && i < values.size(); ++i)
    values[i] =
        tg::sdk::float_from_bits(tensor.dtype, reinterpret_cast<const std::uint16_t*>(source)[i]);
  return values;
}

}  // namespace

void load_fractals(const Local& to, const Local& from, unsigned first, unsigned count,
                   unsigned stride, unsigned gap, bool is_plain) {
  require_modelled(is_plain);
  require(count > 0, "LoadData moves nothing");
  core().issue(mte1);
  const bool is_left = core().queue_of(to).position == a2;
  const std::byte* source = core().touch(from, (first + (count - 1) * stride + 1) * fractal_bytes,
                                         false, at(is_left ? a1 : b1));
  std::byte* target = core().touch(to, ((count - 1) * (gap + 1) + 1) * fractal_bytes, true,
                                   at(a2, b2), fractal_bytes);
  for (unsigned i = 0; i < count; ++i) {
    std::memcpy(target + i * (gap + 1) * fractal_bytes,
                source + (first + i * stride) * fractal_bytes, fractal_bytes);
  }
}

/// The left factor is ZZ, the right one ZN, and the sums are NZ.
void multiply(const Local& sums, const Local& left, const Local& right, int m, int n, int k,
              bool starts) {
  require_dtype(mmad, left.dtype);
  for (const int size : {m, n, k})
    require(size >= 1 && size <= 4095, "Mmad has a size of {}", size);
  core().issue(cube_pipe);
  core().counters.cube_products += std::int64_t{m} * n * k;
  if (left.dtype != f32) core().counters.half_products += std::int64_t{m} * n * k;
  const int k0 = static_cast<int>(block) / tg::sdk::byte_size(left.dtype);
  const int m1 = fractals_for(m, side), n1 = fractals_for(n, side), k1 = fractals_for(k, k0);
  const std::vector<float> a = factor_of(left, m1 * k1, a2), b = factor_of(right, k1 * n1, b2);
  auto* c = reinterpret_cast<float*>(
      core().touch(sums, sizeof(float) * m1 * n1 * side * side, true, at(co1), 2 * fractal_bytes));
  using Row = std::array<float, side>;
  std::vector<Row> panel(k);
  for (int column = 0; column < n1; ++column) {
    for (int s = 0; s < k; ++s) {
      for (int j = 0; j < side; ++j)
        panel[s][j] = b[((s / k0 * n1 + column) * side + j) * k0 + s % k0];
    }
    for (int i = 0; i < m; ++i) {
      Row row{};
      for (int first = 0; first < k; first += k0) {
        const float* terms = &a[((i / side * k1 + first / k0) * side + i % side) * k0];
        for (int s = 0; s < std::min(k0, k - first); ++s) {
#pragma GCC unroll 16
          for (int j = 0; j < side; ++j) row[j] += terms[s] * panel[first + s][j];
        }
      }
      float* result = c + (column * m1 * side + i) * side;
      for (int j = 0; j < side; ++j) result[j] = starts ? row[j] : result[j] + row[j];
    }
  }
}

void write_sums(float* to, const Local& sums, int m, int n, int source_stride, long row_stride) {
  require(core().soc.is_split, "{} lacks Fixpipe", core().soc.core);
  require(m >= 1 && m <= 8192 && n >= 1 && n <= 4095, "Fixpipe is given {} by {}", m, n);
  core().issue(fix_pipe);
  const std::size_t rows = (fractals_for(n, side) - 1) * source_stride + m;
  const auto* source = reinterpret_cast<const float*>(
      core().touch(sums, rows * side * sizeof(float), false, at(co1), line));
  for (int i = 0; i < m; ++i, to += row_stride) {
    core().touch_global(to, n * sizeof(float), true);
    for (int j = 0; j < n; ++j) to[j] = source[(j / side * source_stride + i) * side + j % side];
  }
}

}  // namespace model
