// Memory that is shared with the host and with other libraries.

#include <array>
#include <complex>

#include "support.hpp"

namespace tg::test {
namespace {

using Catch::Matchers::StartsWith;

/// CPU uses the memory itself. The other device needs an alignment that it lacks, and copies.
struct Sharing {
  OnDevice device{GENERATE("CPU", "REF::align=4096")};
  alignas(64) std::array<float, 8> padded{0, 1, 2, 3, 4, 5, 6, 0};
  std::span<float> host = std::span(padded).subspan(1, 6);

  Numbers numbers() const { return {host.begin(), host.end()}; }
};

TEST_CASE_METHOD(Sharing, "from_blob: a host write shows in the next read, and in no earlier one") {
  const Tensor x = from_blob(host.data(), {2, 3});
  const Tensor doubled = x * 2, copy = x.clone(), column = x.t()[0];
  const auto [largest, place] = x.max(1);
  host[0] = 10;
  check_values(x, {10, 2, 3, 4, 5, 6});
  check_values(column, {10, 4});
  check_values(doubled, {2, 4, 6, 8, 10, 12});
  check_values(copy, {1, 2, 3, 4, 5, 6});
  check_values(place, {2, 2});
  const Tensor target = zeros({2, 2, 3});
  target[1] = x;
  host[1] = 20;
  check_values(target[1], {10, 2, 3, 4, 5, 6});
  CHECK(x.data_ptr<float>() == host.data());
  CHECK(column.slice(0, 1).data_ptr<float>() == &host[3]);
}

TEST_CASE_METHOD(Sharing, "from_blob: a write reaches the host at once, and no saved value") {
  const Tensor x = from_blob(host.data(), {2, 3});
  const Tensor w = ones({3}, requires_grad());
  const Tensor loss = (x * w).sum();
  x[1] += 10;
  CHECK(numbers() == Numbers{1, 2, 3, 14, 15, 16});
  x.copy_(arange(6).view({3, 2}).t());
  CHECK(numbers() == Numbers{0, 2, 4, 1, 3, 5});
  loss.backward();
  check_values(w.grad(), {5, 7, 9});
}

TEST_CASE_METHOD(Sharing, "from_blob: strides, complex numbers and unaligned memory") {
  const Tensor odd = from_blob(host.data(), {2, 2}, {2, 3});
  check_values(odd, {1, 4, 3, 6});
  odd[0].neg_();
  CHECK(numbers() == Numbers{-1, 2, 3, -4, 5, 6});
  const Tensor z = from_blob(host.data(), {3}, kComplex64);
  CHECK(z.sum().item<std::complex<float>>() == std::complex<float>(7, 4));
  alignas(8) std::array<std::uint8_t, 5> bytes{0, 1, 1, 2, 0};
  check_values(from_blob(&bytes[1], {2}, kInt16), {257, 2});
}

TEST_CASE_METHOD(Sharing, "from_blob: the deleter runs once, after the last view") {
  int calls = 0;
  Tensor x = from_blob(host.data(), {6}, [&](void* data) { calls += data == host.data() ? 1 : 9; });
  Tensor tail = x.slice(0, 4);
  const Tensor total = x.sum();
  x = Tensor();
  CHECK(calls == 0);
  tail = Tensor();
  CHECK(calls == 1);
  check_values(total, {21});
  CHECK_THROWS_WITH(from_blob(host.data(), {2}, {-1}, [&](void*) { ++calls; }),
                    StartsWith("import_memory: the shape [2] cannot have the strides [-1]"));
  CHECK_THROWS_WITH(from_blob(nullptr, {2}), "import_memory: the address is null");
  CHECK(calls == 1);
}

TEST_CASE_METHOD(Sharing, "immutable memory is read in place, and copied on a write") {
  const Tensor x = import_memory({.handle = host.data(), .immutable = true}, {6});
  x[0] = 9;
  x.mul_(2);
  check_values(x, {18, 4, 6, 8, 10, 12});
  CHECK(numbers() == Numbers{1, 2, 3, 4, 5, 6});
}

TEST_CASE_METHOD(Sharing, "jit reads and writes pinned memory on every call") {
  const Tensor x = from_blob(host.data(), {6});
  auto step = jit([&](const Tensor& head) {
    Tensor before = head.clone();
    head.add_(1);
    return before;
  });
  auto total = jit([&] { return x.sum(); });
  for (int call = 0; call < 3; ++call) {
    host[0] = 100;
    const Tensor before = step(x.slice(0, 0, 2));
    CHECK(host[0] == 101);
    check_values(before, {100, 2.0 + call});
    check_values(total(), {122.0 + call});
  }
  CHECK(step.replays() == 2);
}

TEST_CASE("data_ptr pins a tensor, and leaves earlier reads and copies alone") {
  const OnDevice device(GENERATE("CPU", "REF"));
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}).t().contiguous();
  const Tensor copy = x.clone(), lazy = x + 1;
  auto* data = x.data_ptr<float>();
  CHECK(data[1] == 3);
  data[0] = 7;
  x[1] *= 2;
  CHECK((x.data_ptr<float>() == data && data[3] == 8));
  check_values(x, {7, 3, 4, 8});
  check_values(copy, {1, 3, 2, 4});
  check_values(lazy, {2, 4, 3, 5});
  CHECK_THROWS_WITH(x.data_ptr<int>(), "data_ptr: expected int32, but the tensor is float32");
}

TEST_CASE("sharing allocates nothing on a device that can use the memory") {
  const OnDevice device("CPU");
  std::vector<float> host(1 << 20, 1);
  const Tensor own = ones({1 << 20}).realize();
  trim();
  const std::int64_t before = statistics().peak_bytes;
  check_values(from_blob(host.data(), {1 << 20}).sum(), {1 << 20});
  CHECK(own.data_ptr<float>()[5] == 1);
  CHECK(statistics().peak_bytes - before < 1 << 20);
}

}  // namespace
}  // namespace tg::test
