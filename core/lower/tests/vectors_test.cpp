// The vector code of a CPU.
#include <numeric>
#include <regex>
#include <sstream>

#include "catch.hpp"
#include "tg/dsl.hpp"
#include "tg/tg.hpp"

TEST_CASE("elements that lie a few apart are read and written in place, to the very last") {
  const char* device = GENERATE("CPU", "REF::v32");
  const std::int64_t step = GENERATE(2, 3, 4);
  const std::int64_t count = GENERATE(16, 37);
  CAPTURE(device, step, count);
  std::vector<float> all((count - 1) * step + 1);
  std::iota(all.begin(), all.end(), 1.0F);
  const tg::Tensor x = tg::tensor(all, tg::Device(device));
  const tg::Tensor picked = x.slice(0, 0, x.size(0), step);
  std::vector<float> expected{0};
  for (std::int64_t i = 0; i < count; ++i)
    expected.push_back(std::exchange(all[i * step], -all[i * step]));
  CHECK(tg::constant_pad_nd(picked, {1, 0}).to_vector<float>() == expected);
  picked.copy_(picked.neg().realize());
  CHECK(x.to_vector<float>() == all);
}

TEST_CASE("sums down the columns of a large array are exact, with any rows left over") {
  const char* device = GENERATE("CPU", "REF::l1=2048,l2=4096,cores=2");
  const auto [rows, columns] =
      GENERATE(table<std::int64_t, std::int64_t>({{301, 2051}, {45, 16400}}));
  std::vector<float> all(rows * columns);
  std::vector<float> expected(columns, 1);
  for (std::int64_t i = 0; i < std::ssize(all); ++i)
    expected[i % columns] += all[i] = static_cast<float>(i % 13);
  const tg::Tensor x = tg::tensor(all, tg::Device(device)).view({rows, columns});
  CHECK(std::ranges::equal((x.sum(0) + 1).to_vector<float>(), expected));
}

TEST_CASE("the inner loop of a product keeps all its vectors in registers") {
  namespace dsl = tg::dsl;
  const char* device =
      GENERATE("CPU::x86_64,haswell", "CPU::x86_64,znver3", "CPU::x86_64,icelake-server",
               "CPU::x86_64,znver5", "CPU::aarch64,neoverse-n1");
  const auto [m, k, n] = GENERATE(table<int, int, int>({{1024, 1024, 1024}, {1000, 777, 1023}}));
  CAPTURE(device, m);
  const dsl::Expr a = dsl::placeholder({m, k}, tg::kFloat32, "a");
  const dsl::Expr b = dsl::placeholder({k, n}, tg::kFloat32, "b");
  std::istringstream lines(
      dsl::build(dsl::auto_schedule(dsl::matmul(a, b)), {a, b}).code(device).at(0).assembly);
  const std::regex multiplies(R"(^\s*(vfmadd|fmla))");
  const std::regex spills(R"(mm\d.*\brsp\b|\brsp\b.*mm\d|\bq\d+, \[(sp|x29))");
  const std::regex ends_block(R"(^\.LBB|^\s*(j[a-z]+|b\.[a-z]+|cbn?z)\s)");
  int longest = 0;
  int sums = 0;
  std::string spilled;
  for (std::string line; std::getline(lines, line);) {
    sums += std::regex_search(line, multiplies) ? 1 : 0;
    if (std::regex_search(line, spills)) spilled += line + "\n";
    if (!std::regex_search(line, ends_block)) continue;
    if (sums > 0) CHECK(spilled.empty());
    longest = std::max(longest, std::exchange(sums, 0));
    spilled.clear();
  }
  CHECK(longest >= 8);
}
