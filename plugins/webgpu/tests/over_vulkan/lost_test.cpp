// The real wgpu-native, over a Vulkan loader that loses the device.
#include <csignal>

#include "catch.hpp"
#include "faults.hpp"
#include "tg/tg.hpp"

namespace tg::test {

TEST_CASE("a loss that shows in wgpu-native's submit or poll is an error") {
  const auto fault = GENERATE(&VulkanFaults::loses_submissions, &VulkanFaults::reports_loss);
  const Tensor x = arange(4, TensorOptions(kFloat32).device(Device("WEBGPU"))).realize();
  REQUIRE(x.sum().item<float>() == 6);
  const Tensor unfinished = (x + 1).realize();
  const auto handler = std::signal(SIGABRT, SIG_DFL);
  vulkan_faults().*fault = true;
  CHECK_THROWS_WITH(x.to_vector<float>(), ContainsSubstring("device is lost"));
  CHECK_THROWS_WITH((x + 2).to_vector<float>(), ContainsSubstring("device is lost"));
  shutdown();
  vulkan_faults() = {};
  CHECK(std::signal(SIGABRT, handler) == SIG_DFL);
}

}  // namespace tg::test
