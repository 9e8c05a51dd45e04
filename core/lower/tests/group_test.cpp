// Schedules for groups of threads, on REF posing as a small GPU. Expected values are closed forms.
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
