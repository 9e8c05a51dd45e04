// Threads, memory, child processes and libraries.
#include <fstream>
#include <thread>

#include "support.hpp"
#include "tg/sdk/driver_library.hpp"
#include "tg/sdk/host_memory.hpp"
#include "tg/sdk/system.hpp"

namespace tg::test {
namespace {

TEST_CASE_METHOD(OddFolder, "threads train, fail and end, and leave no memory behind") {
  const auto fit = [](float goal) {
    Tensor weight = zeros({1}).requires_grad_();
    optim::SGD optimizer({weight}, 0.25);
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      (weight - goal).square().sum().backward();
      optimizer.step();
    }
    const float fitted = weight.index_select(0, tensor({0})).item<float>();
    // The thread ends with a write that it never submits.
    zeros({4}).realize().add_(1);
    return fitted;
  };
  trim();
  const auto bytes_before = statistics().bytes_in_use;
  Floats fitted(3);
  std::string refusal;
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i) threads.emplace_back([&, i] { fitted[i] = fit(8.0F * (i + 1)); });
  threads.emplace_back([&] {
    try {
      (zeros({2}) + zeros({3})).realize();
    } catch (const Error& error) {
      refusal = error.what();
    }
  });
  for (std::thread& thread : threads) thread.join();
  // Each step halves the distance.
  CHECK(fitted == Floats{7, 14, 21});
  CHECK_THAT(refusal, ContainsSubstring("[3]"));
  trim();
  CHECK(statistics().bytes_in_use == bytes_before);
}

TEST_CASE("host memory of each size is aligned, usable and given back") {
  CHECK(sdk::usable_cores() >= 1);
  CHECK(sdk::usable_memory() > 64 << 20);
  const std::uint64_t before = sdk::HostMemory::in_use();
  for (const std::uint64_t bytes : {1, 300'001, 5'000'001}) {
    const sdk::HostMemory memory(bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(memory.data()) % sdk::HostMemory::alignment == 0);
    std::fill_n(memory.data(), bytes, std::byte{1});
    CHECK(sdk::HostMemory::in_use() == before + bytes);
  }
  CHECK(sdk::HostMemory::in_use() == before);
  CHECK_THROWS_WITH(sdk::HostMemory(std::uint64_t{1} << 60), ContainsSubstring("no room"));
}

TEST_CASE("a child gets each word whole, and its end is reported", "[children]") {
  CHECK(
      sdk::run_program(
          {TG_CHILD, "echo", "", "a b", "\"", "c\\ d\\", "e\\\"f", "*", "%TMP%", "Größe 模型"}, 60)
          .output == "<><a b><\"><c\\ d\\><e\\\"f><*><%TMP%><Größe 模型>");
  CHECK(sdk::run_program({TG_CHILD, "exit", "3"}, 60).failure == "exited with status 3");
  CHECK(sdk::run_program({TG_CHILD, "sleep"}, 0.5).failure == "timed out after 0.5 s");
  CHECK(sdk::run_program({"tg-absent"}, 60).failure == "was not found");
  CHECK(sdk::run_compiler({TG_CHILD, "copy", "é.in", "ü.out"}, "é.in", "text", "ü.out") == "text");
}

TEST_CASE("a library is loaded by its path or from its bytes") {
  int (*answer)() = nullptr;
  const sdk::DriverLibrary library(
      {"tg-absent", "tg-absent-too", std::filesystem::absolute(TG_ANSWER).string()}, "get another");
  library.find(answer, "answer");
  CHECK(answer() == 42);
  CHECK_THROWS_WITH(library.find(answer, "question"),
                    ContainsSubstring("lacks question; get another"));

  std::ifstream file(TG_ANSWER, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  CHECK(sdk::SharedObject(bytes).function<int (*)()>("answer")() == 42);
  CHECK_THROWS_WITH(sdk::SharedObject("text"), ContainsSubstring("cannot load"));
}

}  // namespace
}  // namespace tg::test
