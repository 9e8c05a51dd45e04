// What a healthy driver never shows, and what results do not: checks for any plugin over a
// stand-in. Its test program defines `device_name`. The stand-in has three devices.
#pragma once

#include "catch.hpp"
#include "controls.hpp"
#include "tg/tg.hpp"

namespace tg::test {

using Floats = std::vector<float>;

extern const char* const device_name;

struct StandIn {
  StandIn() { set_use_disk(false); }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() {
    set_fusion(true);
    set_debug(0);
    set_log_callback({});
    shutdown();
    driver = {};
    CHECK(stand_in::live_objects() == 0);
  }

  /// `rest` is what follows the name in DEV, such as ":1".
  static Device device(const std::string& rest = "") { return Device(device_name + rest); }
  static Tensor one_two(const std::string& rest = "") { return tensor({1.0, 2.0}, device(rest)); }
  static void check_usable(const std::string& rest = "") {
    CHECK(one_two(rest).neg().to_vector<float>() == Floats{-1, -2});
  }

  void check_loss(const char* cause) {
    {
      const Tensor x = one_two();
      driver.kernels_fail = true;
      CHECK_THROWS_WITH(x.neg().to_vector<float>(), ContainsSubstring(cause));
      CHECK_THROWS_WITH(x.abs().to_vector<float>(), ContainsSubstring("the device is lost"));
    }
    shutdown();
    driver = {};
    check_usable();
  }

  void check_passing_on() {
    const Tensor x = one_two().neg().to(device(":1")).mul(3).to(device(":2")).add(1);
    CHECK(x.to_vector<float>() == Floats{-2, -5});
    CHECK(driver.peer_copies == 2);
  }

  static void check_export(int dlpack_device_type) {
    const Tensor x = one_two(":1").neg();
    const ForeignMemory memory = export_memory(x);
    CHECK(memory.device_type == dlpack_device_type);
    CHECK(memory.device_index == 1);
    Tensor alias = import_memory(memory, x.sizes(), x.strides(), x.options());
    alias.mul_(4);
    CHECK(x.to_vector<float>() == Floats{-4, -8});
  }

  /// Runs 21 kernels, of which the last takes the factor as a scalar.
  static void add_up(const Tensor& x, float factor) {
    set_fusion(false);
    Tensor y = x;
    for (int i = 0; i < 20; ++i) y = y + x;
    CHECK((y * factor).to_vector<float>() == Floats{21 * factor, 42 * factor});
  }

  void check_patched_graph() {
    const Tensor x = one_two();
    for (int i = 0; i < 4; ++i) add_up(x, 2.5);
    const int launches = driver.graph_launches;
    add_up(x, 2.5);
    add_up(x, 3.5);
    CHECK(driver.graph_launches == launches + 2);
    driver.graph_updates_fail = true;
    add_up(x, 4.5);
    CHECK(driver.graph_launches == launches + 2);
    driver.graph_updates_fail = false;
    add_up(x, 4.5);
    CHECK(driver.graph_launches == launches + 3);
  }

  /// Compares a product, or attention, with CPU's in float32. Returns the kernels' assembly.
  static std::string check_narrow_product(const std::string& rest, DType dtype, bool attends) {
    CAPTURE(rest, dtype, attends);
    const auto compute = [&](const Tensor& x) {
      return attends ? scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, true)
                     : x[0].matmul(x[1].transpose(-1, -2)) / 8;
    };
    manual_seed(0);
    const Tensor x = randn({3, 1, 2, 100, 64}, Device("CPU")).to(dtype).realize();
    const Tensor expected = compute(x.to(kFloat32)).realize();
    std::string code;
    set_log_callback([&](int level, std::string_view text) { code += level == 7 ? text : ""; });
    set_debug(7);
    const Tensor actual = compute(x.to(device(rest))).realize();
    set_debug(0);
    set_log_callback({});
    // Results reach 4, and are rounded twice.
    CHECK((actual.to(Device("CPU")).to(kFloat32) - expected).abs().max().item<float>() <
          (dtype == kBFloat16 ? 0x1p-5 : 0x1p-8));
    return code;
  }

  stand_in::Controls& driver = stand_in::controls();
};

TEST_CASE_METHOD(StandIn, "a device that is out of memory stays usable") {
  driver.memory_bytes = 8 << 20;
  CHECK_THROWS_AS(ones({1 << 22}, device()).realize(), OutOfMemory);
  check_usable();
}

TEST_CASE_METHOD(StandIn, "a kernel runs with as few threads as the driver allows it") {
  driver.most_threads = 64;
  CHECK(tensor(Floats(4096, 2), device()).sum().item<float>() == 8192);
  CHECK(driver.largest_block == 64);
}

/// For a stand-in that only gathers kernels, under which nothing runs.
TEST_CASE_METHOD(StandIn, "large half products", "[.gather]") {
  const TensorOptions options = TensorOptions(kFloat16).device(device());
  const Tensor a = ones({1024, 1024}, options).realize();
  const Tensor q = ones({1, 12, 1024, 64}, options).realize();
  const std::int64_t before = statistics(a.device()).kernels_compiled;
  a.matmul(a.clone().realize()).realize();
  scaled_dot_product_attention(q, q, q, {}, 0, true).realize();
  CHECK(statistics(a.device()).kernels_compiled >= before + 2);
}

}  // namespace tg::test
