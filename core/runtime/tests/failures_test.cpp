// A failure at each call of the ABI in turn, with each code.
#include <array>
#include <set>

#include "catch.hpp"
#include "mock.hpp"
#include "runtime/open_device.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

constexpr const char* claiming_dev = "WHOLE::claim=products";
constexpr const char* peer_dev = "WHOLE::scalar";

Tensor one_to_four() { return tensor({{1.0, 2.0}, {3.0, 4.0}}, Device(claiming_dev)); }

struct Task {
  std::function<Tensor()> make;
  Floats expected;
};

/// Between them they reach every slot.
std::vector<Task> tasks_in(const TempFolder& folder) {
  const auto replay = [] {
    const Tensor x = one_to_four();
    const Tensor total = x.sum(0).realize();
    const auto step = jit([&](const Tensor& a) {
      total.add_(1);
      return a.neg();
    });
    for (int i = 0; i < 4; ++i) step(x);
    return total;
  };
  const auto share = [] {
    auto* const data = new std::array<float, 2>{1, 2};
    std::shared_ptr<void> owner(data);
    const Tensor x = import_memory({.handle = data, .owner = owner}, {2}, {}, Device(claiming_dev));
    const Tensor y = x.add_(1) * 2;
    export_memory(y);
    return y;
  };
  const auto time = [] {
    const Log log(2);
    return one_to_four().abs().realize();
  };
  const auto deploy = [path = (folder.path() / "program").string()] {
    const Tensor x = one_to_four();
    save_program([&](const auto& in) { return std::vector{in[0] + x}; }, {x}, path, {claiming_dev});
    return Program(path, x.device())({x})[0];
  };
  return {{[] { return one_to_four().matmul(one_to_four()); }, {7, 10, 15, 22}},
          {[] { return one_to_four().gather(1, one_to_four().lt(3).to(kInt64)); }, {2, 2, 3, 3}},
          {replay, {8, 10}},
          {share, {4, 6}},
          {[] { return call_operator("negate", {one_to_four()})[0]; }, {-1, -2, -3, -4}},
          {time, {1, 2, 3, 4}},
          {[] { return one_to_four().neg().to(peer_dev) + 1; }, {0, -1, -2, -3}},
          {deploy, {2, 4, 6, 8}}};
}

bool has_fallback(std::string_view slot, tg_status code) {
  if (slot == "graph_create" || slot == "elapsed") return code != TG_DEVICE_LOST;
  const std::set<std::string_view> optional{"describe",  "import_memory",  "export_memory", "claim",
                                            "copy_peer", "compile_source", "graph_launch"};
  return (code == TG_DECLINED && optional.contains(slot)) ||
         (code == TG_OUT_OF_MEMORY && slot == "alloc") || (code == TG_TIMEOUT && slot == "poll") ||
         (code == TG_TOO_FEW_RESOURCES && slot == "claim");
}

class Failing : public Mock {
 public:
  Failing() {
    set_threads(1);  // The calls then come in one order.
    const auto launch = [](const OperatorCall&) { return NativeKernel::Launch{.grid = {4, 1, 1}}; };
    register_operator({.name = "negate",
                       .definition = [](const auto& call) { return std::vector{-call.inputs[0]}; },
                       .kernels = {{"any", "negate", "any", launch}}});
  }
  Failing(const Failing&) = delete;
  Failing& operator=(const Failing&) = delete;
  ~Failing() {
    unregister_operator("negate");
    set_threads(0);
  }

  /// Runs the task on fresh devices, with `code` as the answer to call number `failing`.
  /// Returns the slots that were called.
  std::vector<std::string> run(const Task& task, std::size_t failing, tg_status code) {
    std::vector<std::string> calls;
    {
      // The first is of the same plugin, and the second has a write pending.
      const std::array bystanders{tensor({1.0}, Device("WHOLE")), tensor({1.0}, Device("REF"))};
      synchronize(bystanders[0].device());
      on_call = [&](std::string_view slot) {
        calls.emplace_back(slot);
        return calls.size() == failing + 1 ? code : TG_OK;
      };
      bystanders[1].add_(1);
      const std::vector<std::string> errors = errors_of(task);
      on_call = {};
      if (failing < calls.size()) judge(calls[failing], code, errors);
      if (failing >= calls.size()) CHECK(errors.empty());
      trim();
      CHECK(bystanders[0].neg().item<float>() == -1);
      CHECK(bystanders[1].item<float>() == 2);
    }
    constexpr std::int64_t status_word_bytes = 64;
    CHECK(statistics().bytes_in_use <= status_word_bytes);
    close_all();
    return calls;
  }

 private:
  /// After an error it reads the same tensor again, and then starts afresh. No read may be wrong.
  static std::vector<std::string> errors_of(const Task& task) {
    std::vector<std::string> errors;
    const auto attempt = [&](const auto& work) {
      try {
        work();
        return true;
      } catch (const Error& error) {
        errors.emplace_back(error.what());
        return false;
      }
    };
    Tensor result;
    const auto make = [&] { result = task.make(); };
    const auto read = [&] {
      const Floats values = result.to_vector<float>();
      CHECK(values == task.expected);
    };
    if (attempt(make) && !attempt(read)) attempt(read);
    if (!errors.empty() && attempt(make)) attempt(read);
    attempt([] { synchronize(); });
    return errors;
  }

  static void judge(std::string_view slot, tg_status code, const std::vector<std::string>& errors) {
    CAPTURE(slot, errors);
    if (has_fallback(slot, code)) {
      CHECK(errors.empty());
      return;
    }
    // A smaller schedule may do, and else the kernel stays refused.
    const bool is_refusal =
        code == TG_TOO_FEW_RESOURCES && (slot.starts_with("compile") || slot == "load");
    if (is_refusal && errors.empty()) return;
    REQUIRE(!errors.empty());
    CHECK_THAT(errors.front(), ContainsSubstring("the mock says no"));
    // The error comes once, unless something is gone for good.
    for (const std::string& later : std::span(errors).subspan(1)) {
      if (code == TG_DEVICE_LOST || slot == "wait" || slot == "poll") {
        CHECK_THAT(later, ContainsSubstring("the device is lost"));
      } else if (!is_refusal) {
        CHECK_THAT(later, ContainsSubstring("value was lost"));
      }
    }
  }
};

TEST_CASE_METHOD(Failing,
                 "a failure at any call is an error or has a fallback, and leaks nothing") {
  constexpr tg_status unknown_code = 77;
  const TempFolder folder;
  std::set<std::string> reached;
  for (const Task& task : tasks_in(folder)) {
    const std::vector<std::string> calls = run(task, SIZE_MAX - 1, TG_OK);
    reached.insert(calls.begin(), calls.end());
    for (std::size_t failing = 0; failing < calls.size(); ++failing) {
      for (const tg_status code :
           std::array<tg_status, 7>{TG_ERROR, TG_OUT_OF_MEMORY, TG_TOO_FEW_RESOURCES,
                                    TG_DEVICE_LOST, TG_TIMEOUT, TG_DECLINED, unknown_code}) {
        CAPTURE(task.expected, failing, code);
        REQUIRE(run(task, failing, code).at(failing) == calls[failing]);
      }
    }
  }
  // The core never calls the one other slot with a status, memory_info.
  CHECK(reached == std::set<std::string>{"alloc", "claim", "compile", "compile_source", "copy_peer",
                                         "describe", "elapsed", "enumerate", "export_memory",
                                         "graph_create", "graph_launch", "import_memory", "load",
                                         "open", "poll", "submit", "wait"});
}

TEST_CASE_METHOD(Mock, "a write that is pending on a lost device stops no other") {
  const Tensor x = tensor({1.0}, Device("WHOLE"));
  on_call = [](std::string_view) { return TG_DEVICE_LOST; };
  CHECK_THROWS_WITH(x.item<float>(), ContainsSubstring("the device is lost"));
  x.add_(1);
  CHECK(filled(1, 2).item<float>() == 2);
  CHECK(!is_available("WHOLE"));
}

TEST_CASE_METHOD(Mock, "saved programs that are dropped are unloaded in time") {
  const auto lock = device.impl().lock();
  const runtime::Compiler compiler = device.impl().driver.compiler();
  for (int i = 0; i < 3000; ++i) {
    const lower::Step step{.kernel = {.name = "idle_" + std::to_string(i)}};
    device.impl().programs.adopt(step, compiler.compile(step, false, false).value().blob);
  }
  CHECK(loaded_programs <= 1024);
}

}  // namespace
}  // namespace tg::test
