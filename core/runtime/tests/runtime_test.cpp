#include <algorithm>
#include <future>

#include "catch.hpp"
#include "mock.hpp"
#include "runtime/open_device.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;
constexpr std::int64_t mebibyte = 1 << 20;

Floats values(const Tensor& x) { return x.to_vector<float>(); }

/// Takes a buffer from the pool, and gives it back at once.
void borrow(Device device, std::int64_t bytes) {
  const auto lock = device.impl().lock();
  device.impl().pool.acquire(bytes);
}

TEST_CASE_METHOD(Mock, "spellings of one device give one handle") {
  CHECK(Device("mock:0") == device);
  CHECK(Device("REF") != device);
  CHECK(open_devices == 1);
  CHECK_THROWS_WITH(Device("MOCK:1"), ContainsSubstring("no index 1"));
  CHECK_THROWS_WITH(Device("nothing"), ContainsSubstring("no plugin is named NOTHING"));
}

TEST_CASE_METHOD(Mock, "a loop replays, whatever its scalars, offsets and random numbers") {
  const Tensor x = tensor({1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0});
  std::int64_t plans = 0;
  for (int i = 1; i < 6; ++i) {
    const auto scale = static_cast<float>(i) + 0.5F;
    CHECK(values(x.narrow(0, i, 2) * scale + rand({2}).floor()) ==
          Floats{scale * static_cast<float>(i + 1), scale * static_cast<float>(i + 2)});
    if (i == 1) plans = statistics(device).plans_made;
  }
  CHECK(statistics(device).plans_made == plans);
  CHECK(statistics(device).plan_cache_hits >= 4);
}

TEST_CASE_METHOD(Mock, "graphs that differ only in their wiring are told apart") {
  const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor b = tensor({{10.0, 20.0}, {30.0, 40.0}});
  CHECK(values(a + a) == Floats{2, 4, 6, 8});
  CHECK(values(a + b) == Floats{11, 22, 33, 44});
  CHECK(values(a * b - a) == Floats{9, 38, 87, 156});
  CHECK(values(a * b - b) == Floats{0, 20, 60, 120});
  CHECK(values(a.sum(0)) == Floats{4, 6});
  CHECK(values(a.sum(1)) == Floats{3, 7});
}

TEST_CASE_METHOD(Mock, "a replay overwrites a buffer only when nothing holds its old value") {
  const Tensor x = filled(3, 0);
  const auto write = [&](int at) {
    x[at] = 2.5;
    x.realize();
  };
  write(1);
  CHECK(statistics(device).allocations == 1);
  const Tensor old = x.clone();
  write(2);
  CHECK(values(x) == Floats{0, 2.5, 2.5});
  CHECK(values(old) == Floats{0, 2.5, 0});
}

TEST_CASE_METHOD(Mock, "a tensor that a failed write may have damaged is never read") {
  const Tensor x = filled(3, 0);
  x[1] = 2.5;
  fail_submit = true;
  CHECK_THROWS_WITH(x.realize(), ContainsSubstring("the mock says no"));
  fail_submit = false;
  CHECK_THROWS_WITH(values(x), ContainsSubstring("value was lost"));
}

TEST_CASE_METHOD(Mock, "one plan serves every value of a symbolic size") {
  const Tensor x = tensor({2.0, 3.0, 7.0});
  Floats sums;
  for (const int n : {1, 2, 3}) {
    sums.push_back(x.narrow(0, 0, SymInt::variable("n", n, 1, 3)).sum().item<float>());
  }
  CHECK(sums == Floats{2, 5, 12});
  CHECK(statistics(device).plans_made == 1);
}

TEST_CASE_METHOD(Mock, "a graph is one batch, whose kernels compile in parallel") {
  const Tensor a = filled(3, 1);
  const Tensor b = filled(5, 4);
  set_threads(2);
  compiles_to_meet = 2;
  const int before = submits;
  realize({a + a, b.sqrt()});
  set_threads(0);
  CHECK(most_compiling == 2);
  CHECK(submits == before + 1);
}

TEST_CASE_METHOD(Mock, "without fusion each operation is a kernel") {
  const Tensor x = filled(4, 4);
  CHECK(values(x.sqrt().neg().abs()) == Floats(4, 2));
  CHECK(statistics(device).kernels_launched == 1);
  set_fusion(false);
  CHECK(values(x.sqrt().neg().abs()) == Floats(4, 2));
  set_fusion(true);
  CHECK(statistics(device).kernels_launched == 4);
}

TEST_CASE_METHOD(Mock, "a warm loop allocates nothing, and keeps no temporaries") {
  const Tensor x = filled(256, 1).reshape({16, 16});
  const auto step = [&] { CHECK(x.matmul(x).matmul(x).sum().item<float>() == 65536); };
  const std::int64_t in_use = statistics(device).bytes_in_use;
  step();
  const std::int64_t allocations = statistics(device).allocations;
  for (int i = 0; i < 3; ++i) step();
  CHECK(statistics(device).allocations == allocations);
  CHECK(statistics(device).bytes_in_use == in_use);
  trim();
  CHECK(statistics(device).bytes_pooled == 0);
  CHECK(allocated_bytes == in_use);
}

TEST_CASE_METHOD(Mock, "the pool stays near the peak while sizes keep growing") {
  for (std::int64_t size = 2; size <= 24; size += 2) borrow(device, size * mebibyte);
  CHECK(statistics(device).peak_bytes == 24 * mebibyte);
  CHECK(allocated_bytes <= (24 + 16) * mebibyte);
}

TEST_CASE_METHOD(Mock, "the pool makes room for a loop of several sizes") {
  const auto round = [&] {
    for (const std::int64_t size : {20, 22, 24}) borrow(device, size * mebibyte);
    return statistics(device).allocations;
  };
  for (int i = 0; i < 3; ++i) round();
  const std::int64_t warm = round();
  CHECK(round() == warm);
}

TEST_CASE_METHOD(Mock, "the pool lets go of a size that is no longer asked for") {
  const auto round = [&] {
    borrow(device, 20 * mebibyte);
    for (int i = 0; i < 3000; ++i) borrow(device, 64);
    return statistics(device).allocations;
  };
  round();
  CHECK(allocated_bytes == 64);
  // It was part of a long loop after all.
  for (int i = 0; i < 3; ++i) round();
  const std::int64_t warm = round();
  CHECK(round() == warm);
}

TEST_CASE_METHOD(Mock, "an allocation that fails is retried with the pool empty") {
  capacity = 10000;
  filled(2000, 1);
  CHECK(filled(1500, 2).sum().item<float>() == 3000);
}

TEST_CASE_METHOD(Mock, "after running out of memory, the same work can run") {
  const bool by_limit = GENERATE(false, true);
  const auto restrict_to = [&](std::int64_t bytes) {
    if (by_limit) set_memory_limit(device, bytes);
    if (!by_limit) capacity = bytes;
  };
  const Tensor x = filled(1000, 1);
  const Tensor y = x + x;
  restrict_to(6000);
  CHECK_THROWS_AS(y.realize(), OutOfMemory);
  CHECK_THROWS_WITH(y.realize(), ContainsSubstring("MOCK is out of memory: 4096 bytes are wanted"));
  CHECK(x.sum().item<float>() == 1000);
  restrict_to(20000);
  CHECK(values(y) == Floats(1000, 2));
}

TEST_CASE_METHOD(Mock, "a tensor larger than the device is refused") {
  CHECK_THROWS_AS(rand({std::int64_t{1} << 44}, Device("CPU")).realize(), OutOfMemory);
  CHECK(ones({3}, Device("CPU")).sum().item<float>() == 3);
}

TEST_CASE_METHOD(Mock, "a plugin's failure is an Error, and the work can be tried again") {
  const Tensor x = filled(2, 3);
  const Tensor y = x * x;
  std::atomic<bool>& fault = GENERATE(false, true) ? fail_compile : fail_submit;
  fault = true;
  CHECK_THROWS_WITH(y.realize(), ContainsSubstring("the mock says no"));
  fault = false;
  CHECK(values(y) == Floats{9, 9});
}

TEST_CASE_METHOD(Mock, "an index out of range is an error at the next read of its own thread") {
  const Tensor x = tensor({1.0, 2.0, 3.0});
  x.gather(0, tensor({0, 3})).realize();
  CHECK(std::async(std::launch::async, [&] { return values(x); }).get() == Floats{1, 2, 3});
  CHECK_THROWS_WITH(values(x), ContainsSubstring("index was out of range"));
  CHECK(values(x.gather(0, tensor({0, 2}))) == Floats{1, 3});
  x.gather(0, tensor({-1, 0})).realize();
  CHECK_THROWS_WITH(synchronize(), ContainsSubstring("index was out of range"));
}

TEST_CASE_METHOD(Mock, "values cross between devices") {
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  CHECK(values(((x + x).t().to("CPU") * 10).to(device) + x.t()) ==
        Floats{21, 84, 42, 105, 63, 126});
  CHECK(values(zeros({0, 2}).to("REF")).empty());
  CHECK(x.narrow(1, 0, SymInt::variable("n", 2, 1, 3)).to("REF").sum().item<float>() == 12);

  Tensor far = x;
  for (int i = 0; i < 2000; ++i) far = far.to("REF").to(device);
  CHECK(values(far) == values(x));
}

TEST_CASE_METHOD(Mock, "the caller may reuse its data as soon as a tensor is made") {
  Floats data{1, 2};
  const Tensor x = tensor(data);
  data = {7, 7};
  CHECK(values(x) == Floats{1, 2});
}

TEST_CASE_METHOD(Mock, "threads share tensors and a device") {
  const Tensor x = filled(8, 2);
  for (int round = 0; round < 10; ++round) {
    const Tensor shared = x * x;
    const auto work = [&](int n) {
      const Tensor own = filled(8, 0);
      for (int i = 0; i < n; ++i) own.add_(shared).realize();
      return own.sum().item<int>();
    };
    std::vector<std::future<int>> sums;
    for (int n = 1; n <= 4; ++n) sums.push_back(std::async(std::launch::async, work, n));
    for (int n = 1; n <= 4; ++n) CHECK(sums[n - 1].get() == 32 * n);
  }
}

TEST_CASE_METHOD(Mock, "shutdown frees all, and a device can be opened again") {
  const Tensor old = (filled(4, 1) * 3).realize();
  shutdown();
  CHECK(allocated_bytes == 0);
  CHECK(open_devices == 0);
  CHECK_THROWS_WITH(values(old), ContainsSubstring("closed by tg::shutdown"));
  CHECK(values(ones({2}, Device("MOCK")) * 3) == Floats{3, 3});
}

TEST_CASE_METHOD(Mock, "each DEBUG level adds its own messages") {
  const int level = GENERATE(range(0, 8));
  shutdown();
  const Log log(level);
  const Tensor x = tensor({1.0, 4.0}, Device("MOCK"));
  CHECK(values(x.sqrt()) == Floats{1, 2});
  const std::array marks{"opened MOCK", "GFLOP/s",      "compiled in",  ": source",
                         "structured",  "scheduled IR", "mock assembly"};
  for (int i = 1; i <= std::ssize(marks); ++i) {
    CAPTURE(level, i, log.text);
    CHECK((log.text.find(marks[i - 1]) != std::string::npos) == (i <= level));
    CHECK((std::ranges::count(log.levels, i) > 0) == (i <= level));
  }
}

TEST_CASE_METHOD(Mock, "a cached kernel that the driver refuses is compiled again") {
  const TempFolder folder;
  set_cache_dir(folder.path());
  set_use_disk(true);
  for (const int refusals : {0, 1}) {
    shutdown();
    loads_to_fail = refusals;
    CHECK(values(tensor({4.0}, Device("MOCK")).sqrt()) == Floats{2});
    CHECK(statistics().kernels_compiled == 1);
  }
  CHECK(loads_to_fail < 0);
}

}  // namespace
}  // namespace tg::test
