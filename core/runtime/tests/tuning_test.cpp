// Packed weights, the search for schedules, and what TG_TRACE and VIZ write.
#include <nlohmann/json.hpp>
#include <sstream>

#include "catch.hpp"
#include "mock.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

std::string text_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

/// Each element of the result is 96 * `value`.
Tensor product_with(const Tensor& weight, std::int64_t rows = 40) {
  return ones({rows, 96}, weight.device()).realize().matmul(weight.t());
}

bool is_all(const Tensor& x, float value) {
  return x.to_vector<float>() == std::vector(x.numel(), value);
}

/// On its clock, every schedule but the first is twice as fast.
struct Searching : Mock {
  Searching() {
    clock = [this](const tg_program* program) {
      if (first == nullptr) first = program;
      return program == first ? 100'000 : 50'000;
    };
    on_claim = [](sdk::Kernel&, tg_claim&) { return TG_DECLINED; };
    set_schedules(file.string());
    set_beam_seconds(600);
  }
  Searching(const Searching&) = delete;
  Searching& operator=(const Searching&) = delete;
  ~Searching() {
    set_beam(0);
    set_schedules("");
  }

  /// The chosen schedule, with the device opened afresh.
  static std::string run(int beam) {
    shutdown();
    const std::vector<float> ones(24 * 24, 1);
    const Tensor x = tensor(ones, Device("FULL")).view({24, 24});
    set_beam(beam);
    const Log log(3);
    CHECK(is_all(x.matmul(x), 24));
    return log.text;
  }

  const tg_program* first = nullptr;
  TempFolder folder;
  std::filesystem::path file = folder.path() / "schedules.txt";
};

}  // namespace

TEST_CASE("a weight is packed once, and again when it has changed") {
  const Device device("CPU");
  const Tensor weight = full({80, 96}, 2.0F, device);
  keep_packed(weight);
  const auto launches_for = [&](float expected) {
    const Tensor y = product_with(weight);
    const std::int64_t before = statistics(device).kernels_launched;
    CHECK(is_all(y, 96 * expected));
    return statistics(device).kernels_launched - before;
  };
  CHECK(launches_for(2) == 2);
  CHECK(launches_for(2) == 1);
  weight.add_(1).realize();
  CHECK(launches_for(3) == 1);
  keep_packed(weight);
  CHECK(launches_for(3) == 2);

  const auto replayed = jit([&](const Tensor& x) { return x.matmul(weight.t()); });
  for (const float value : {4.0F, 5.0F}) {
    keep_packed(weight.add_(1));
    CHECK(is_all(replayed(ones({40, 96}, device)), 96 * value));
  }
  std::fill_n(weight.data_ptr<float>(), weight.numel(), 6.0F);
  CHECK(is_all(product_with(weight), 96 * 6));
}

TEST_CASE("packed copies go with their weight") {
  const Device device("CPU");
  const std::int64_t before = statistics(device).bytes_in_use;
  {
    keep_packed(ones({0, 96}, device));
    const Tensor weight = ones({80, 96}, device);
    keep_packed(weight);
    CHECK(is_all(product_with(weight), 96));
    CHECK(statistics(device).bytes_in_use >= before + 2 * weight.numel() * 4);
  }
  CHECK(statistics(device).bytes_in_use == before);
}

TEST_CASE_METHOD(Searching,
                 "a search stores a faster schedule, which later runs use with no search") {
  CHECK_THAT(run(2), ContainsSubstring("100.0 us by default, and now 50.0"));
  const std::string stored = text_of(file);
  CHECK_THAT(stored, ContainsSubstring("tg schedules 1\n") &&
                         ContainsSubstring("contract_24_24_over_24 tile="));

  set_schedules("");
  const std::string usual = run(0);
  std::string from_windows = "\xEF\xBB\xBF";
  for (const char c : stored + stored)
    from_windows += c == '\n' ? std::string("\r\n") : std::string{c};
  set_schedules(folder.write("shipped.txt", from_windows).string());
  const auto tiles = [](const std::string& log) {
    const std::size_t start = log.find("tiles of");
    return log.substr(start, log.find('\n', start) - start);
  };
  for (const int beam : {0, 2}) {
    const std::string tuned = run(beam);
    CHECK_THAT(tuned, !ContainsSubstring("searched"));
    CHECK(tiles(tuned) != tiles(usual));
  }
}

TEST_CASE_METHOD(Searching, "a faster schedule with other results is left aside") {
  on_compile = [this](sdk::Kernel& kernel) {
    for (tg_inst& inst : kernel.insts) {
      if (first != nullptr && inst.op == TG_OP_CONST && inst.dtype == TG_F32) inst.imm = 0x3F800000;
    }
  };
  CHECK_THAT(run(1), ContainsSubstring("is left aside") && ContainsSubstring("and now 100.0"));
  CHECK_THAT(text_of(file), !ContainsSubstring("="));
}

TEST_CASE_METHOD(Searching, "a search ends with its time") {
  set_beam_seconds(1e-9);
  CHECK_THAT(run(2), ContainsSubstring("searched 1 schedules"));
}

TEST_CASE_METHOD(Searching,
                 "a faulty file of schedules is refused with its line, and left as it is") {
  const std::string key(32, 'a');
  const auto [text, cause] = GENERATE_COPY(table<std::string, std::string>(
      {{"{}", "does not begin with 'tg schedules 1'"},
       {"tg schedules 1\n\nabc name", "line 3 of"},
       {"tg schedules 1\n" + key + " name tile=99", "'tile=99', which is no knob"},
       {"tg schedules 1\n" + key + " name speed=1", "'speed=1', which is no knob"}}));
  CHECK_THROWS_WITH(filled(4, 1).exp().realize(),
                    ContainsSubstring("there is no file of schedules"));
  folder.write(file, text);
  set_beam(1);
  CHECK_THROWS_WITH(filled(4, 1).exp().realize(), ContainsSubstring(cause));
  CHECK(text_of(file) == text);
}

TEST_CASE(
    "a trace has the plans, the compiles and the launches, and a page the graph and kernels") {
  const Mock mock;
  const TempFolder folder;
  const Tensor x = tensor({1.0F, 2.0F, 3.0F}, Device("FULL"));
  set_trace((folder.path() / "trace.json").string());
  set_viz((folder.path() / "page.html").string());
  for (int round = 0; round < 2; ++round) CHECK((x * x).argmax().item<int>() == 2);
  set_trace("");
  set_viz("");

  std::map<std::string, int> counts;
  const auto trace = nlohmann::json::parse(text_of(folder.path() / "trace.json"));
  for (const auto& event : trace.at("traceEvents")) {
    ++counts[event.at("name")];
    if (event.contains("/args/flops"_json_pointer)) CHECK(event.at("dur") == 7e6);
  }
  CHECK(counts["plan"] == 1);
  CHECK(counts["compile reduce_over_3"] == 1);
  CHECK(counts["reduce_over_3"] == 2);

  const std::string page = text_of(folder.path() / "page.html");
  const std::size_t start = page.find("json\">") + 6;
  const auto plan =
      nlohmann::json::parse(page.substr(start, page.find('<', start) - start)).at("plans").at(0);
  CHECK(plan.at("nodes").at(1).at("op") == "mul");
  CHECK(plan.at("kernels").at(0).at("seconds") == 14);
  CHECK_THAT(plan.at("kernels").at(0).at("structured").get<std::string>(),
             ContainsSubstring("i1 < 3") || ContainsSubstring("i0 < 3"));
  CHECK_FALSE(plan.at("kernels").at(0).at("source").get<std::string>().empty());
}

}  // namespace tg::test
