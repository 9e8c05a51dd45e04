#include <filesystem>
#include <fstream>
#include <thread>

#include "io/program_file.hpp"
#include "temp_folder.hpp"
#include "tensor/tests/support.hpp"

namespace tg::test {
namespace {

struct Saved {
  void save(const std::string& dev = "") const {
    const Tensor weight = tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}}).t();
    const auto function = [&](const Tensors& in) {
      const Tensor y = (in[0].matmul(weight) - 4.5).relu();
      return Tensors{y, y.gather(1, in[1]), in[0], weight, y.slice(1, 0, 0), y.floor()};
    };
    save_program(function, {zeros({1, 2}), zeros({1, 1}, kInt64)}, path, {dev, {"x", "pick"}});
  }

  static void check_run(const Program& program) {
    const Tensors out = program({tensor({{1.0, 1.0}}), tensor({{2}})});
    REQUIRE(out.size() == 6);
    check_values(out[0], {0, 2.5, 6.5});
    check_values(out[1], {6.5});
    check_values(out[2], {1, 1});
    check_values(out[3], {1, 3, 5, 2, 4, 6});
    CHECK(out[4].sizes() == Sizes{1, 0});
    check_values(out[5], {0, 2, 6});
  }

  std::string bytes() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator(file), {}};
  }

  TempFolder folder;
  std::string path = (folder.path() / "net.tgp").string();
};

TEST_CASE_METHOD(Saved, "a saved program runs, and neither plans nor compiles") {
  const auto [saved_for, run_on] =
      GENERATE(table<const char*, const char*>({{"CPU", "CPU"},
                                                {"CPU::-avx,-sse4.1", "CPU"},
                                                {"REF::h100", "REF::h100"},
                                                {"REF::claim", "REF::claim"}}));
  CAPTURE(saved_for);
  save(saved_for);
  CHECK(is_program(path));
  const OnDevice on_device(run_on);
  const Statistics before = statistics();
  const Program program(path);
  check_run(program);
  std::vector<float> host{0, 2, 0};
  check_values(program.run({{"x", from_blob(&host[1], {1, 2})}, {"pick", tensor({1}).view({1, 1})}})
                   .at("output1"),
               {1.5});
  CHECK(statistics().plans_made == before.plans_made);
  CHECK(program.inputs().at(1).dtype == kInt64);
  CHECK(program.outputs().at(0).sizes == Sizes{1, 3});
}

TEST_CASE_METHOD(Saved, "a program checks its inputs, and takes them from anywhere") {
  save();
  const Program program(path);
  const Tensor pick = tensor({{0}});
  check_values(program({tensor({{2.0, 3.0}, {0.0, 0.0}}, "REF").t().slice(0, 0, 1), pick})[0],
               {0, 1.5, 5.5});
  CHECK_THROWS_WITH(program({pick}), ContainsSubstring("takes 2 inputs"));
  CHECK_THROWS_WITH(program({ones({2}), pick}), ContainsSubstring("'x' must be float32 of [1, 2]"));
  CHECK_THROWS_WITH(program.run({{"y", pick}}), ContainsSubstring("no input 'y'"));
  CHECK_THROWS_WITH(program.run({{"pick", pick}}), ContainsSubstring("'x' is missing"));
  CHECK_THROWS_WITH(values(program({ones({1, 2}), pick + 3})[1]),
                    ContainsSubstring("out of range"));
  std::array<double, 4> sums{};
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i)
      threads.emplace_back(
          [&, i] { sums[i] = values(program({tensor({{i + 5.0, 0.0}}), pick})[1])[0]; });
  }
  CHECK(sums == std::array{0.5, 1.5, 2.5, 3.5});
}

TEST_CASE_METHOD(Saved, "a program for another device is refused with the reason") {
  save("CPU");
  CHECK_THROWS_WITH(Program(path, "REF"),
                    ContainsSubstring("compiled for CPU:LLVM:") && ContainsSubstring("plugin REF"));
  save("REF::h100");
  CHECK_THROWS_WITH(Program(path, "REF"), ContainsSubstring("subgroups of 32"));
#ifdef __x86_64__
  save("CPU::aarch64");
  CHECK_THROWS_WITH(Program(path, "CPU"), ContainsSubstring("needs aarch64"));
  // No chip has had XOP since 2015.
  save("CPU::x86_64,bdver2");
  CHECK_THROWS_WITH(Program(path, "CPU"), ContainsSubstring("xop"));
#endif
}

TEST_CASE_METHOD(Saved, "another version of the plugin compiles the kernels again") {
  save();
  io::ProgramFile file = io::read_program(path);
  file.plugin_version = "0.0.1";
  std::ranges::fill(file.blobs, "of another layout");
  io::write_program(file, path);
  check_run(Program(path));
}

TEST_CASE_METHOD(Saved, "a damaged program is refused") {
  save();
  const std::string whole = bytes();
  const auto load = [&](const std::string& text) {
    std::ofstream(path, std::ios::binary) << text;
    return Program(path);
  };
  for (std::size_t at = 0; at < whole.size(); at += at < 64 ? 1 : 997) {
    std::string altered = whole;
    altered[at] ^= 1;
    CHECK_THROWS_WITH(load(altered), ContainsSubstring("as a saved program"));
    CHECK_THROWS_WITH(load(whole.substr(0, at)), ContainsSubstring("as a saved program"));
  }
  CHECK_THROWS_WITH(load(std::string(whole).replace(8, 1, "\2")),
                    ContainsSubstring("use a newer tg"));
}

TEST_CASE_METHOD(Saved, "a header that contradicts itself is refused, whatever its checksum") {
  const auto refuses = [&](void (*change)(io::ProgramFile&), const char* cause) {
    save();
    io::ProgramFile file = io::read_program(path);
    change(file);
    io::write_program(file, path);
    CHECK_THROWS_WITH(Program(path), ContainsSubstring(cause));
  };
  refuses([](io::ProgramFile& f) { f.outputs[0].sizes[1] = 1000; }, "does not fit its slot");
  refuses([](io::ProgramFile& f) { f.target.fragment_count = 17; }, "Target is malformed");
  refuses([](io::ProgramFile& f) { f.plan.steps[0].kernel.form = 2; }, "from 0 to 1");
}

TEST_CASE_METHOD(Saved, "what a program cannot hold is refused, and the old file stays") {
  save();
  const auto refuses = [&](const std::function<Tensor(const Tensor&)>& function,
                           const char* cause) {
    CHECK_THROWS_WITH(save_program([&](const Tensors& in) { return Tensors{function(in[0])}; },
                                   {ones({2})}, path),
                      ContainsSubstring(cause));
  };
  const Tensor state = zeros({2});
  refuses([](const Tensor& x) { return x * x.sum().item<float>(); }, "host read");
  refuses([](const Tensor& x) { return x + rand({2}); }, "random draw");
  refuses([&](const Tensor& x) { return state.add_(x); }, "write to a captured tensor");
  refuses([](const Tensor& x) { return x.to("REF"); }, "several devices");
  refuses([](const Tensor& x) { return x.narrow(0, 0, SymInt::variable("n", 1, 1, 2)); },
          "sizes are fixed");
  check_run(Program(path));
}

TEST_CASE_METHOD(Saved, "a weight in the caller's memory is saved with its present value") {
  std::vector<float> host{1, 2};
  const Tensor weight = from_blob(host.data(), {2}, "REF");
  host[1] = 5;
  save_program([&](const Tensors& in) { return Tensors{in[0] + weight}; }, {weight}, path, {"REF"});
  check_values(Program(path, "REF")({ones({2})})[0], {2, 6});
}

}  // namespace
}  // namespace tg::test
