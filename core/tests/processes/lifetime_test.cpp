// A process's start, its forks and its end.
#include <future>
#include <thread>

#include "child.hpp"

namespace tg::test {
namespace {

/// It is large enough for all of CPU's threads.
Tensor many_ones() { return ones({1 << 18}, Device("CPU")).realize(); }

/// As a handler for `exit`, it ends the process after the destructors of all that was made later.
/// The leak sanitizer would come next, and miss the threads of a child's parent.
void end_now() { std::_Exit(0); }

std::string refusal_of(const std::function<void()>& use) {
  const std::string text = Child::result_or_error([&] {
    use();
    return "allowed";
  });
  return text.find("this process was forked") != std::string::npos ? "." : text;
}

TEST_CASE(
    "a child that is forked after use gets errors, ends cleanly, and leaves its parent alone") {
  const auto parent = [] {
    std::atexit(end_now);
    set_use_disk(false);
    static const Tensor global = many_ones();
    alignas(64) static float number = 1;
    static const Tensor pinned = from_blob(&number, {1}, Device("CPU"));
    const auto jitted = jit([](const Tensor& x) { return x.sum(); });
    const SymInt size = SymInt::variable("n", 2, 1, 4);

    // This thread stays inside the log, with the locks of the function and of the settings.
    std::promise<void> is_inside, may_leave;
    set_log_callback([&](int /*level*/, std::string_view /*message*/) {
      is_inside.set_value();
      may_leave.get_future().wait();
    });
    set_debug(1);
    auto other = std::async(std::launch::async, [&] { return text_of(jitted(global)); });
    is_inside.get_future().wait();

    const std::vector<std::function<void()>> uses{[&] { global.sum().item<float>(); },
                                                  [&] { jitted(global); },
                                                  [&] { pinned.add_(1); },
                                                  [&] { static_cast<void>(size + 1); },
                                                  [] { rand({1}); },
                                                  [] { ones({1}, Device("REF")); },
                                                  [] { set_debug(0); },
                                                  [] { trim(); }};
    const auto use_all = [&] {
      std::string text;
      for (const auto& use : uses) text += refusal_of(use);
      shutdown();
      return text;
    };
    const std::string in_child = Child(use_all).finish();
    may_leave.set_value();
    const std::string in_thread = other.get();
    set_log_callback({});
    return in_child + " " + in_thread + " " + text_of(global.neg().sum());
  };
  CHECK(Child(parent).finish() == "........ 262144 -262144");
}

TEST_CASE("a child that is forked in a loop over a loader does not wait for its workers") {
  const auto parent = [] {
    set_use_disk(false);
    set_default_device("REF");
    data::DataLoader loader(data::TensorDataset(arange(16), arange(16)),
                            data::DataLoaderOptions().batch_size(2).workers(2));
    auto batch = loader.begin();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Until the workers are idle.
    const auto go_on = [&] {
      const std::string text = refusal_of([&] { ++batch; });
      batch = {};
      return text;
    };
    const std::string in_child = Child(go_on, std::_Exit).finish();
    return in_child + " " + text_of((++batch)->data);
  };
  CHECK(Child(parent).finish() == ". 2 3");
}

TEST_CASE("a process exits while other threads compile and run") {
  const bool from_main_thread = GENERATE(true, false);
  const auto leave = [=] {
    // This handler runs after the destructors of all that is loaded later, and lets the threads
    // meet what those left.
    static std::atomic<int> rounds = 0;
    std::atexit([] {
      for (const int before = rounds; rounds < before + 6;) std::this_thread::yield();
    });
    set_use_disk(false);
    const auto work = [] {
      for (;; ++rounds) {
        const Tensor sum =
            (many_ones() + rand({1}, Device("CPU")).floor()).narrow(0, 0, 1 + rounds).sum();
        if (sum.item<int>() < 1) std::abort();
      }
    };
    for (int i = 0; i < 2; ++i) std::thread(work).detach();
    while (rounds < 3) std::this_thread::yield();
    many_ones().exp().realize();
    if (!from_main_thread) std::thread(std::exit, 0).join();
    return "";
  };
  CHECK(Child(leave).finish().empty());
}

TEST_CASE("global tensors work before main, and in destructors after it") {
  const std::string dev = GENERATE("CPU", "REF");
  const bool starts_early = GENERATE(true, false);
  const TempFolder folder;
  const auto start = [&] {
    setenv("TG_DEV", dev.c_str(), 1);
    setenv("TG_CACHE_DIR", folder.path().c_str(), 1);
    if (starts_early) setenv("STARTS_EARLY", "1", 1);
    fs::current_path(folder.path());
    execl(TG_GLOBALS, TG_GLOBALS, nullptr);
    return "it did not start";
  };
  CHECK(Child(start).finish() ==
        std::string(starts_early ? "before main: 6\n" : "") + "in main: 9\nafter main: 20\n");
}

}  // namespace
}  // namespace tg::test
