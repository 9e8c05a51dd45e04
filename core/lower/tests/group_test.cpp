// Schedules for groups of threads, on REF posing as a small GPU. Expected values are closed forms.
#include <cmath>

#include "catch.hpp"
#include "tg/tg.hpp"

namespace {

tg::Tensor counting(std::int64_t count, const char* device) {
  return tg::arange(count, tg::Device(device)).realize();
}

}  // namespace

TEST_CASE("a grid is folded to the device's limits") {
  constexpr std::int64_t count = 5003;
  const std::vector<std::int64_t> doubled =
      (counting(count, "REF::groups,scalar,grid=5") * 2).to_vector<std::int64_t>();
  std::vector<std::int64_t> expected(count);
  for (std::int64_t i = 0; i < count; ++i) expected[i] = 2 * i;
  CHECK(std::ranges::equal(doubled, expected));
  CHECK_THROWS_WITH(counting(count, "REF::groups,scalar,grid=2"),
                    Catch::Matchers::StartsWith("a tensor is too large"));
}

TEST_CASE("teams fold long rows, short rows and columns") {
  for (const char* device : {"REF::groups,scalar,cores=4", "REF::groups,v16"}) {
    for (const std::int64_t rows : {1, 7, 3000}) {
      INFO(device << ", " << rows << " rows");
      const std::int64_t columns = 84000 / rows;
      const tg::Tensor x = counting(rows * columns, device).view({rows, columns});
      const tg::Tensor row = counting(rows, device);
      const tg::Tensor column = counting(columns, device);
      CHECK(x.sum(1).equal(row * columns * columns + columns * (columns - 1) / 2));
      CHECK(x.sum(0).equal(column * rows + columns * rows * (rows - 1) / 2));
      // Every element from the middle on is a largest one.
      CHECK(x.clamp({}, 42001).argmax().item<std::int64_t>() == 42001);
    }
  }
}

TEST_CASE("a transposition passes through shared memory whole") {
  const char* device = "REF::groups,v16";
  const tg::Tensor turned = counting(45 * 70, device).view({45, 70}).t().contiguous().realize();
  CHECK(turned.equal(counting(70, device).unsqueeze(1) + counting(45, device) * 70));
}

TEST_CASE("a scatter that is longer than the loop budget takes turns, in order") {
  const char* device = "REF::groups,scalar,loops=800";
  const tg::Tensor values = counting(250, device);
  const tg::Tensor places = (values & 1).realize();
  const tg::Tensor zeros = tg::zeros({2}, values.options()).realize();
  const std::int64_t before = tg::statistics(device).kernels_launched;
  CHECK(zeros.scatter(0, places, values).to_vector<int>() == std::vector{248, 249});
  CHECK(tg::statistics(device).kernels_launched - before >= 3);
  CHECK(zeros.scatter_add(0, places, values).to_vector<int>() == std::vector{124 * 125, 125 * 125});
}

TEST_CASE("a kernel that would outrun the loop budget is refused") {
  const tg::Tensor x = tg::ones({4096, 100}, tg::Device("REF::groups,scalar,loops=16")).realize();
  CHECK_THROWS_WITH(x.t().sum(1).realize(),
                    Catch::Matchers::EndsWith("whose loops end after 16 iterations"));
}

TEST_CASE("schedules shrink with the Target") {
  for (const char* device :
       {"REF::h100,threads=64,shared=3000,registers=16",
        "REF::h100,threads=16,shared=400,registers=4", "REF::h100,threads=2,shared=0,registers=1",
        "REF::h100,threads=1,shared=0,registers=1"}) {
    INFO(device);
    const tg::Tensor counts = counting(40, device);
    const tg::Tensor x = (counts.unsqueeze(1) - counts).to(tg::kFloat16).realize();
    CHECK(x.t().contiguous().realize().equal(-x));
    CHECK(x.sum(0).equal((780 - 40 * counts).to(tg::kFloat16)));
    CHECK(tg::ones_like(x).realize().matmul(x).equal(
        (780 - 40 * counts).to(tg::kFloat16).expand({40, 40})));
    // Equal scores weigh all rows alike.
    const tg::Tensor zeros = tg::zeros_like(x).realize();
    const tg::Tensor mean = tg::scaled_dot_product_attention(zeros, zeros, x);
    CHECK(mean.equal((19.5 - counts).to(tg::kFloat16).expand({40, 40})));
  }
}

TEST_CASE("products and attention end at their symbolic sizes") {
  const char* device = "REF::h100";
  for (const tg::DType dtype : {tg::kFloat32, tg::kFloat16}) {
    // Row j holds j, and the rows past the size hold NaN.
    const auto rows = [&](std::int64_t length) {
      const tg::Tensor row = counting(96, device).unsqueeze(1).expand({96, 16});
      const tg::Tensor all = tg::where(row < length, row.to(dtype), NAN).realize();
      return all.narrow(0, 0, tg::SymInt::variable("n", length, 0, 96));
    };
    const tg::Tensor zeros = tg::zeros({8, 16}, tg::TensorOptions(dtype).device(device)).realize();
    for (const std::int64_t length : {0, 1, 17, 64, 96}) {
      INFO(tg::to_string(dtype) << ", " << length);
      const tg::Tensor x = rows(length);
      const double mean = length == 0 ? 0 : static_cast<double>(length - 1) / 2;
      CHECK(tg::scaled_dot_product_attention(zeros, x, x).to_vector<double>() ==
            std::vector(128, mean));
      CHECK(tg::scaled_dot_product_attention(x, zeros, zeros + 3).to_vector<double>() ==
            std::vector(length * 16, 3.0));
      CHECK(x.t().matmul(tg::ones_like(x)).to_vector<double>() == std::vector(256, mean * length));
    }
  }
}
