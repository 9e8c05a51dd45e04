// TG_VALIDATE and TG_COMPARE, over a plugin with deliberate faults.
#include <algorithm>
#include <cmath>

#include "catch.hpp"
#include "mock.hpp"
#include "runtime/open_device.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

class Checked : public Mock {
 public:
  Checked() = default;
  Checked(const Checked&) = delete;
  Checked& operator=(const Checked&) = delete;
  ~Checked() { restart("MOCK", false, ""); }

  static void restart(const char* dev, bool validate, const char* compare) {
    shutdown();
    set_validate(validate);
    set_compare(compare);
    set_default_device(dev);
  }

  /// From now on, kernels have one opcode for the other on floats.
  void confuse(int opcode, int with) {
    on_compile = [=](sdk::Kernel& kernel) {
      for (tg_inst& inst : kernel.insts) {
        if (inst.op == opcode && inst.dtype == TG_F32) inst.op = with;
      }
    };
  }
};

TEST_CASE_METHOD(Checked, "the checks are set before a device opens") {
  CHECK_THROWS_WITH(set_validate(true), ContainsSubstring("MOCK is open already"));
  CHECK_THROWS_WITH(set_compare("REF"), ContainsSubstring("MOCK is open already"));
  CHECK_THROWS_WITH(restart("MOCK", false, "nothing"),
                    ContainsSubstring("cannot compare with the device \"nothing\""));
  CHECK(open_devices == 0);
}

TEST_CASE_METHOD(Checked, "right work passes both checks") {
  restart(GENERATE("MOCK", "FULL", "CPU"), true, GENERATE("", "REF::scalar,basic,cores=3", "CPU"));
  const Tensor x = tensor({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}});
  for (int i = 0; i < 3; ++i) CHECK(x.matmul(x.t()).sum(0).to_vector<float>() == Floats{46, 109});
  CHECK(x.softmax(1).argmax(1).to_vector<int>() == std::vector{2, 2});
  CHECK(x.gather(1, tensor({{2}, {0}})).to_vector<float>() == Floats{3, 4});
  CHECK((x.narrow(1, 0, SymInt::variable("n", 2, 1, 3)) * 2).to_vector<float>() ==
        Floats{2, 4, 8, 10});
  CHECK(arange(100000).realize().sum().item<std::int64_t>() == 4999950000);
  CHECK(zeros({0, 2}).neg().to_vector<float>().empty());
  x[0] = 0.5;
  CHECK(x.to("REF").sum().item<float>() == 16.5);
}

TEST_CASE_METHOD(Checked, "validation names the kernel that writes outside a buffer") {
  restart("MOCK", true, "");
  const Tensor x = tensor({1.0, 4.0, 9.0});
  const int shift = GENERATE(4, -4);
  on_dispatch = [&](std::vector<tg_binding>& bindings) { bindings[1].offset += shift; };
  CHECK_THROWS_WITH(x.sqrt().realize(),
                    std::string("validation failed on MOCK: the kernel map_3 wrote ") +
                        (shift > 0 ? "past the end of binding 1, at byte 12 of 12"
                                   : "before the start of binding 1, at byte -4 of 12"));
  on_dispatch = {};
  CHECK(x.sqrt().to_vector<float>() == Floats{1, 2, 3});
}

TEST_CASE_METHOD(Checked, "validation sees one guard copied to another") {
  restart("MOCK", true, "");
  const Tensor x = tensor({1.0, 4.0, 9.0});
  on_dispatch = [](std::vector<tg_binding>& bindings) {
    for (tg_binding& binding : bindings) binding.offset += 12;
  };
  CHECK_THROWS_WITH(x.neg().neg().realize(), ContainsSubstring("wrote past the end of binding 1"));
}

TEST_CASE_METHOD(Checked,
                 "under validation what was never written is NaN, even in a reused buffer") {
  restart("MOCK", true, "");
  const DType dtype = GENERATE(DType::Float16, DType::BFloat16, DType::Float32, DType::Float64);
  const Tensor x = tensor({1.0, 4.0}).to(dtype).realize();
  x.sqrt().realize();
  on_compile = [](sdk::Kernel& kernel) { kernel.insts.clear(); };
  const Tensor unwritten = x.neg().realize();
  on_compile = {};
  on_dispatch = [](std::vector<tg_binding>& bindings) { bindings[0].offset += bindings[0].bytes; };
  const Tensor from_beyond = x.abs().realize();
  on_dispatch = {};
  for (const Tensor& result : {unwritten, from_beyond}) {
    CHECK(std::ranges::all_of(result.to_vector<double>(), [](double v) { return std::isnan(v); }));
  }
}

TEST_CASE_METHOD(Checked, "validation checks what the plugin hands back") {
  restart("MOCK", true, "");
  const Tensor x = tensor({1.0, 4.0});
  SECTION("a buffer twice") {
    repeat_buffer = true;
    CHECK_THROWS_WITH(x.neg().realize(),
                      ContainsSubstring("alloc returned a handle that is null or in use"));
  }
  SECTION("a failure, which is laid at its kernel's door") {
    on_dispatch = [](std::vector<tg_binding>& bindings) { bindings[0].bytes = 1; };
    CHECK_THROWS_WITH(x.neg().realize(), ContainsSubstring("the kernel map_2 failed: "));
  }
  SECTION("a ticket twice") {
    on_dispatch = [&](std::vector<tg_binding>&) { repeat_ticket = true; };
    CHECK_THROWS_WITH(x.neg().realize(), ContainsSubstring("tickets must rise"));
  }
}

TEST_CASE_METHOD(Checked, "validation checks what the plugin is handed") {
  restart("MOCK", true, "");
  runtime::OpenDevice& open = default_device().impl();
  auto lock = open.lock();
  lower::Step step{.kernel = {.name = "idle", .binding_access = {TG_READ, TG_WRITE}}};
  const runtime::ProgramRef program = open.programs.get({&step, 1}, lock).at(0);
  const auto a = open.pool.acquire(16);
  const auto b = open.pool.acquire(16);
  std::array bindings{a->binding(TG_READ), b->binding(TG_WRITE)};
  tg_command command{.size = sizeof command,
                     .bindings = bindings.data(),
                     .binding_count = 2,
                     .program = program->handle,
                     .grid = {1, 1, 1}};
  const auto refused = [&](const char* words) {
    CHECK_THROWS_WITH(open.driver.submit({&command, 1}, 0), ContainsSubstring(words));
  };
  CHECK_NOTHROW(open.driver.submit({&command, 1}, 0));
  bindings[1].offset = 4;
  refused("the kernel idle has a binding that is empty, or lies outside its buffer");
  bindings[1] = a->binding(TG_WRITE);
  refused("overlaps another");
  bindings[1].buffer = nullptr;
  refused("a buffer that does not exist");
  command.grid[2] = 0;
  refused("a grid that the Target does not allow");
  command.scalar_count = 1;
  refused("other bindings or scalars");
  command.program = nullptr;
  refused("a program that is not loaded");
  CHECK_THROWS_WITH(open.driver.free(nullptr), ContainsSubstring("does not exist"));
  CHECK_THROWS_WITH(open.driver.unload(nullptr), ContainsSubstring("does not exist"));
  step.kernel.name = "no name";
  CHECK_THROWS_WITH(open.driver.load("", step), ContainsSubstring("is invalid"));
}

TEST_CASE_METHOD(Checked,
                 "comparison names the first kernel that differs, the place and both values") {
  restart("MOCK", false, GENERATE("REF", "CPU"));
  const std::string reference = default_device().impl().reference->driver.name();
  confuse(TG_OP_FLOOR, TG_OP_TRUNC);
  const Tensor x = tensor({{1.5, 2.5, 3.5}, {4.5, -5.5, -6.5}});
  x.abs().floor().realize();
  const Tensor wrong = x.floor();
  CHECK_THROWS_WITH(
      realize({wrong, wrong.matmul(wrong.t())}),
      "the kernel map_2_3 (launch 2) differs at [1, 1] of its float32 output of shape "
      "[2, 3]: MOCK gives -5, and " +
          reference + " gives -6; 2 of its elements differ");
}

TEST_CASE_METHOD(Checked, "comparison sees faults that are small, or hard to see") {
  restart("MOCK", false, "REF");
  SECTION("a lost NaN") {
    confuse(TG_OP_SQRT, TG_OP_ABS);
    CHECK_THROWS_WITH(tensor({1.0, -1.0}).sqrt().realize(),
                      ContainsSubstring("MOCK gives 1, and REF gives") && ContainsSubstring("nan"));
  }
  SECTION("one part in a thousand, beside a huge value") {
    confuse(TG_OP_SUB, TG_OP_ADD);
    CHECK_THROWS_WITH((tensor({1e30, 1.0, 1.0}) - tensor({0.0, 0.0, 0.0005})).realize(),
                      ContainsSubstring("differs at [2]"));
  }
  SECTION("a tie") {
    on_compile = [](sdk::Kernel& kernel) {
      std::ranges::find(kernel.insts.rbegin(), kernel.insts.rend(), TG_OP_LT, &tg_inst::op)->op =
          TG_OP_LE;
    };
    CHECK_THROWS_WITH(tensor({0.3}).lt(tensor({0.3})).realize(),
                      ContainsSubstring("MOCK gives 1, and REF gives 0"));
  }
  SECTION("the last bit of a large integer") {
    on_compile = [](sdk::Kernel& kernel) {
      std::ranges::find(kernel.insts, TG_OP_NEG, &tg_inst::op)->op = TG_OP_NOT;
    };
    CHECK_THROWS_WITH(tensor(std::vector{std::int64_t{1} << 60}).neg().realize(),
                      ContainsSubstring("gives -1152921504606846977"));
  }
  SECTION("a claimed kernel") {
    set_default_device("FULL");
    on_claim = [](sdk::Kernel& kernel, tg_claim&) {
      kernel = {.name = kernel.name, .binding_access = kernel.binding_access};
      return TG_OK;
    };
    CHECK_THROWS_WITH(tensor({{2.0, 3.0}}).matmul(tensor({{4.0}, {5.0}})).realize(),
                      ContainsSubstring("REF gives 23"));
  }
}

TEST_CASE_METHOD(Checked, "rows that are too long for the reference's shared memory are compared") {
  restart("CPU", false, "REF::groups");
  CHECK(ones({2, 16384}).realize().exp().softmax(1).to_vector<float>() == Floats(32768, 0x1p-14F));
}

TEST_CASE_METHOD(Checked, "comparison lets pass what only the order of a sum decides") {
  restart("MOCK", false, "REF::scalar");
  manual_seed(1);
  const Tensor half = randn({16, 100}).realize();
  const Tensor x = cat({half, half.neg()}, 1).realize();
  const auto signs = [&](const char* dev) { return x.to(dev).sum(1).gt(0).to_vector<int>(); };
  CHECK(signs("MOCK") != signs("REF::scalar"));
  const Tensor sums = x.sum(1).realize();
  const Tensor error = x.sum(1) - sums;
  CHECK_NOTHROW((error * error).sum().realize());
  const Tensor noise = x.sum(1);
  CHECK_NOTHROW((noise / (noise.abs() + 1e-8)).realize());
}

}  // namespace
}  // namespace tg::test
