// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include "catch.hpp"
#include "loader/faults.hpp"
#include "runtime/open_device.hpp"
#include "tg/tg.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

struct Intercepted {
  Intercepted() = default;
  Intercepted(const Intercepted&) = delete;
  Intercepted& operator=(const Intercepted&) = delete;
  ~Intercepted() {
    shutdown();
    set_fusion(true);
    faults = {};
  }

  VulkanFaults& faults = vulkan_faults();
};

TEST_CASE_METHOD(Intercepted, "a lost device is an error, and can be opened again") {
  const Tensor x = tensor({1.0, 2.0}, Device("VK"));
  const Tensor sent = x.neg().realize();
  SECTION("the driver says so") { faults.reports_loss = true; }
  SECTION("the driver calls everything complete") { faults.hides_loss = true; }
  CHECK_THROWS_WITH(sent.to_vector<float>(), ContainsSubstring("the device is lost"));
  CHECK_THROWS_WITH(x.neg().to_vector<float>(), ContainsSubstring("the device is lost"));
  shutdown();
  faults = {};
  CHECK(tensor({1.0, 2.0}, Device("VK")).neg().to_vector<float>() == Floats{-1, -2});
}

TEST_CASE_METHOD(Intercepted, "a replay records only the part whose arguments are new") {
  set_fusion(false);
  const Tensor x = tensor({1.0, 2.0}, Device("VK"));
  // Returns how many command buffers 41 kernels took.
  const auto round = [&](float factor) {
    Tensor y = x;
    for (int i = 0; i < 40; ++i) y = y + x;
    y = y * factor;
    const int before = faults.recordings;
    y.realize();
    const int recorded = faults.recordings - before;
    CHECK(y.to_vector<float>() == Floats{41 * factor, 82 * factor});
    return recorded;
  };
  for (int i = 0; i < 8; ++i) round(2.5);
  CHECK(round(2.5) == 0);
  CHECK(round(2.5) == 0);
  for (const float factor : {3.5F, 4.5F, 5.5F, 6.5F, 7.5F}) CHECK(round(factor) == 1);
  // The arguments' memory comes again, but in another allocation.
  trim();
  round(7.5);
}

TEST_CASE_METHOD(Intercepted, "a tensor is no larger than the device's allocations and buffers") {
  constexpr std::int64_t most = 64 << 20;
  SECTION("allocations") { faults.largest_allocation = most + 4; }
  SECTION("buffers") { faults.largest_buffer = most + 252; }
  CHECK(Device("VK").impl().driver.info().target.max_binding_bytes == most);
}

TEST_CASE_METHOD(Intercepted, "a device with no more allocations is out of memory") {
  faults.most_allocations = 4;
  runtime::Driver& driver = Device("VK").impl().driver;
  constexpr std::uint64_t bytes = 16 << 20;
  const std::array buffers{driver.allocate(bytes), driver.allocate(bytes), driver.allocate(bytes)};
  CHECK_THROWS_AS(driver.allocate(bytes), OutOfMemory);
  for (tg_buffer* buffer : buffers) driver.free(buffer);
}

#if TG_HAS_MATRICES
TEST_CASE_METHOD(Intercepted, "a Target has the device's float16 matrices for a subgroup") {
  faults.lists_matrices = true;
  const tg_target target = Device("VK").impl().driver.info().target;
  REQUIRE(target.fragment_count == 1);
  const auto& [m, n, k, input, sums] = target.fragments[0];
  CHECK(std::vector<int>{m, n, k, input, sums} == std::vector<int>{16, 8, 32, TG_F16, TG_F32});
  CHECK(faults.matrices_were_enabled);
}
#endif

}  // namespace
}  // namespace tg::test
