// What a healthy driver never shows, and what results do not. tg-conformance checks the rest.
#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include <numeric>

#include "fixture.hpp"
#include "temp_folder.hpp"

namespace tg::test {

const char* const device_name = "ZE";

namespace {

TEST_CASE_METHOD(StandIn, "the loader's validation layer stands before the stand-in") {
  check_usable();
  void* loader = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(loader != nullptr);
  const auto list_drivers = reinterpret_cast<decltype(&zeDriverGet)>(dlsym(loader, "zeDriverGet"));
  CHECK(list_drivers(nullptr, nullptr) == ZE_RESULT_ERROR_INVALID_NULL_POINTER);
}

TEST_CASE_METHOD(StandIn, "a kernel's fault loses the device, which can be opened again") {
  check_loss("ZE_RESULT_ERROR_DEVICE_LOST");
}

TEST_CASE_METHOD(StandIn, "SPIR-V that the driver refuses is an error with its log") {
  driver.compiles_fail = true;
  // The first is built as it is compiled, and the second as it is loaded.
  for (const char* rest : {"", "::dg2"})
    CHECK_THROWS_WITH(one_two(rest).neg().realize(),
                      ContainsSubstring("the compiler was told to fail"));
  driver.compiles_fail = false;
  check_usable();
}

TEST_CASE_METHOD(StandIn, "the disk cache holds the native binary, until the driver changes") {
  const TempFolder folder;
  set_cache_dir(folder.path());
  set_use_disk(true);
  const auto compiles_in_a_new_run = [&] {
    driver.compiles = 0;
    check_usable();
    shutdown();
    return driver.compiles;
  };
  CHECK(compiles_in_a_new_run() == 1);
  CHECK(compiles_in_a_new_run() == 0);
  ++driver.driver_version;
  CHECK(compiles_in_a_new_run() == 1);
}

TEST_CASE_METHOD(StandIn, "a renderer, ARCH or dtype that cannot work is named") {
  CHECK_THROWS_WITH(device("::sm_90"), ContainsSubstring("pvc; not 'sm_90'"));
  CHECK_THROWS_WITH(device(":CUDA"), ContainsSubstring("LLVM"));
  CHECK_THROWS_WITH(one_two(":1::pvc"), ContainsSubstring("cannot run code for pvc"));
  CHECK_THROWS_WITH(one_two(":1").to(kFloat64).realize(), ContainsSubstring("float64"));
  for (const char* arch : {"cores=0", "cores=4x", "cores", "threads=2048", "f64=-1", ",", "core=1"})
    CHECK_THROWS_WITH(device(std::string("::") + arch), ContainsSubstring("ARCH"));
  check_usable(":1::tgllp");
  check_usable(":2::cores=3,threads=64,f16=0");
}

TEST_CASE_METHOD(StandIn, "a tensor larger than the staging memory passes between devices") {
  std::vector<int> values(5'000'001);
  std::iota(values.begin(), values.end(), 0);
  const bool is_same = tensor(values, device()).to(device(":2")).to_vector<int>() == values;
  CHECK(is_same);
}

TEST_CASE_METHOD(StandIn, "a replay runs its lists again, but for those whose arguments differ") {
  const Tensor x = one_two();
  for (int i = 0; i < 8; ++i) add_up(x, 2.5);
  const int reruns = driver.graph_launches;
  add_up(x, 2.5);
  CHECK(driver.graph_launches == reruns + 2);
  add_up(x, 3.5);
  CHECK(driver.graph_launches == reruns + 3);
}

}  // namespace
}  // namespace tg::test
