// The ABI's optional slots: what the core does with each, and what it does without.
#include <algorithm>
#include <cstring>

#include "catch.hpp"
#include "loader/registry.hpp"
#include "lower/ir/builder.hpp"
#include "mock.hpp"
#include "runtime/open_device.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

using Floats = std::vector<float>;

/// A struct as another version of the ABI has it. The bytes past our fields, or past its size,
/// would crash whoever called them.
template <typename Table>
struct Resized {
  Resized(const Table& original, std::size_t size) {
    std::memset(static_cast<void*>(this), 0x5A, sizeof *this);
    std::memcpy(&table, &original, std::min(size, sizeof table));
    table.size = static_cast<std::uint32_t>(size);
  }
  Table table;
  std::array<void*, 4> newer;
};

/// REF with tables that end at their last required slot, or else have four slots more than ours.
template <bool Newer>
const tg_plugin* other_version(std::uint32_t major, std::uint32_t minor) {
  static const loader::Plugin ref = loader::load_plugin(loader::bundled_folder() / "tg_ref.so");
  static constexpr auto resized = []<typename Table>(const Table& table, std::size_t older_size) {
    return Resized(table, Newer ? sizeof(Resized<Table>) : older_size);
  };
  static auto device = resized(ref.device, offsetof(tg_device_api, describe));
  device.table.enumerate = [](const tg_request* request, const tg_device_sink* sink,
                              const tg_sink*) -> tg_status {
    const loader::DeviceInfo own = ref.enumerate({"REF"}, request->threads).at(0);
    const auto target = resized(own.target, offsetof(tg_target, max_bindings));
    const auto info =
        resized(tg_device_info{0, own.rank, "", 0, &target.table}, sizeof(tg_device_info));
    sink->add(sink->context, &info.table);
    return TG_OK;
  };
  static const auto allocator = resized(ref.allocator, offsetof(tg_allocator_api, host_pointer));
  static const auto compiler = resized(ref.compiler, offsetof(tg_compiler_api, claim));
  static const auto launcher = resized(ref.launcher, offsetof(tg_launcher_api, graph_create));
  static const auto plugin = resized(
      tg_plugin{0, static_cast<std::uint16_t>(major),
                static_cast<std::uint16_t>(minor + (Newer ? 7 : 0)), Newer ? "NEWER" : "OLDER", "",
                "1", "1", &device.table, &allocator.table, &compiler.table, &launcher.table},
      sizeof(tg_plugin));
  return &plugin.table;
}

/// The plugin with optional slots. It declines each offer, and keeps it.
class Full : public Mock {
 public:
  Full() {
    set_default_device("FULL");
    on_claim = [this](const sdk::Kernel& kernel, tg_claim&) {
      offers.push_back(kernel);
      return TG_DECLINED;
    };
  }

  static Tensor input(const std::vector<std::int64_t>& shape) { return ones(shape).realize(); }

  /// The kernels that are offered for a tensor whose inputs are stored.
  std::vector<sdk::Kernel> offers_for(const Tensor& result) {
    offers.clear();
    result.realize();
    return offers;
  }

  /// The stores of the one kernel that is offered, with the axes named i, j, k and so on.
  std::string formula(const Tensor& result) {
    REQUIRE(offers_for(result).size() == 1);
    std::vector<std::string> texts;
    std::string whole;
    char axis = 'i';
    const sdk::Kernel& kernel = offers.front();
    for (const tg_inst& inst : kernel.insts) {
      std::vector<std::string> x;
      for (const std::uint32_t id : inst.args) x.push_back(id == TG_NO_VALUE ? "" : texts[id]);
      std::string& text = texts.emplace_back(sdk::op_info(inst.op).name);
      switch (inst.op) {
        case TG_OP_CONST: text = std::to_string(static_cast<std::int64_t>(inst.imm)); break;
        case TG_OP_BUFFER: text = std::string(1, static_cast<char>('a' + inst.imm)); break;
        case TG_OP_SCALAR: break;
        case TG_OP_AXIS:
          text = std::string(1, axis++);
          whole += text + "<" + std::to_string(inst.imm) + (x[0].empty() ? " " : "," + x[0] + " ");
          break;
        case TG_OP_ADD: text = x[0] + "+" + x[1]; break;
        case TG_OP_MUL: text = x[0] + "*" + x[1]; break;
        case TG_OP_LOAD:
          text = x[0] + "[" + x[1] + (x[2].empty() ? "]" : " if " + x[2] + "]");
          break;
        case TG_OP_STORE: whole += x[0] + "[" + x[1] + "] = " + x[2]; break;
        case TG_OP_REDUCE:
          text =
              std::string(sdk::op_info(static_cast<int>(inst.imm)).name) + "_" + x[1] + " " + x[0];
          break;
        case TG_OP_CONTRACT:
          text = "dot_";
          for (std::uint32_t n = 1; n <= kernel.table[inst.imm]; ++n)
            text += texts[kernel.table[inst.imm + n]];
          text += "(" + x[0] + ", " + x[1] + ")";
          break;
        default: text += "(" + x[0] + (x[1].empty() ? ")" : ", " + x[1] + ")");
      }
    }
    return whole;
  }

  /// Claims each kernel as "c[g] = 100 + a[g]" for group g of three, by way of the workspace. No
  /// scheduled kernel would give that.
  void claim_all() {
    on_claim = [this](sdk::Kernel& kernel, tg_claim& claim) {
      offers.push_back(kernel);
      ir::Builder b;
      const ir::Value at = b.group_id(DType::Int64, 0);
      const ir::Value workspace = b.buffer(DType::Float32, 2);
      b.store(workspace, at, b.load(b.buffer(DType::Float32, 0), at));
      b.store(b.buffer(DType::Float32, 1), at,
              b.apply(TG_OP_ADD, b.load(workspace, at), b.real(DType::Float32, 100)));
      kernel = b.finish(kernel.name);
      claim.grid[0] = 3;
      claim.workspace_bytes = 3 * sizeof(float);
      return TG_OK;
    };
  }

  /// One round of a loop of two kernels.
  static Floats round(float x, double scale) {
    const Tensor a = tensor(Floats{x, x}) * scale;
    const Tensor b = tensor(Floats{x, x, x}) + scale;
    realize({a, b});
    return {a.to_vector<float>()[1], b.to_vector<float>()[2]};
  }

  std::vector<sdk::Kernel> offers;
};

TEST_CASE_METHOD(Full, "a structured kernel has the form that tg/kernel.h describes") {
  const Tensor a = input({2, 4});
  const Tensor b = input({4, 3});
  CHECK(formula(a.matmul(b)) == "i<2 j<3 k<4 c[i*3+j] = dot_k(a[i*4+k], b[j+k*3])");
  CHECK_THAT(sdk::to_text(offers[0].view()),
             ContainsSubstring("structured kernel contract_2_3_over_4(r, r, w)") &&
                 ContainsSubstring(" over %"));
  CHECK(formula(a.matmul(input({5, 4}).t()).sqrt()) ==
        "i<2 j<5 k<4 c[i*5+j] = sqrt(dot_k(a[i*4+k], b[j*4+k]))");
  CHECK(formula(input({2, 3, 4}).neg()) == "i<24 b[i] = neg(a[i])");
  CHECK(formula(a + input({4})) == "i<2 j<4 c[i*4+j] = a[i*4+j]+b[j]");
  CHECK(formula(input({2, 3, 4}).amax({0, 2})) == "i<3 j<2 k<4 b[i] = max_j max_k a[i*4+j*12+k]");
  CHECK(formula(input({7}).narrow(0, 0, SymInt::variable("n", 2, 1, 5)).sum()) ==
        "i<5,min(5, scalar) b[0] = add_i a[i+scalar if lt(i+scalar, 7)]");
  CHECK(formula(conv2d(input({1, 1, 1, 6}), input({1, 1, 1, 3}), {}, 1, {0, 1})) ==
        "i<6 j<3 c[i] = dot_j(a[i+j+-1 if and(le(0, i+j+-1), lt(i+j+-1, 6))], b[j])");
}

TEST_CASE_METHOD(Full, "what the structured form cannot express is not offered") {
  const Tensor x = input({4, 8});
  CHECK(offers_for(x.argmax(1)).empty());
  CHECK(offers_for(x.gather(0, tensor({{3, 1}}))).empty());
}

TEST_CASE_METHOD(Full,
                 "stages that share rows are offered one by one, and stay fused if declined") {
  const Tensor x = input({4, 8}).realize();
  const std::int64_t before = statistics().kernels_launched;
  // The maxima, the exponentials, their sums and the quotients.
  CHECK(offers_for(x.softmax(1)).size() == 4);
  CHECK(statistics().kernels_launched == before + 1);
}

TEST_CASE_METHOD(Full, "the verifier refuses a structured kernel that breaks its rules") {
  const sdk::Kernel good = offers_for(input({2, 4}).matmul(input({4, 3}))).at(0);
  const tg_target target{.size = sizeof target, .dtypes = ~std::uint64_t{0}, .index_bits = 64};
  sdk::Kernel kernel = good;
  const auto first = [&](int op) { return std::ranges::find(kernel.insts, op, &tg_inst::op); };
  const auto position = [&](int op) {
    return static_cast<std::uint32_t>(first(op) - kernel.insts.begin());
  };
  const auto refused = [&](const char* words) {
    CHECK_THROWS_WITH(ir::verify(kernel, target), ContainsSubstring(words));
    kernel = good;
  };
  CHECK_NOTHROW(ir::verify(kernel, target));
  kernel.form = TG_KERNEL_SCHEDULED;
  refused("no scheduled kernel has this opcode");
  first(TG_OP_AXIS)->op = TG_OP_GROUP_ID;
  refused("no structured kernel has this opcode");
  first(TG_OP_AXIS)->imm = 0;
  refused("its size is out of range");
  first(TG_OP_AXIS)[1].args[0] = position(TG_OP_AXIS);
  refused("its limit depends on an axis");
  kernel.table[0] = 2;
  refused("its axes lie outside the table");
  kernel.table[1] = position(TG_OP_LOAD);
  refused("other than an axis");
  kernel.table[1] = position(TG_OP_AXIS);
  refused("a folded axis comes before a kept one");
  first(TG_OP_STORE)->args[2] = position(TG_OP_LOAD);
  refused("it depends on a folded axis");
  first(TG_OP_STORE)->args[1] = position(TG_OP_AXIS);
  refused("does not depend on every kept axis");
  kernel.insts.push_back(kernel.insts.back());
  refused("stored to twice");
  kernel.insts.push_back(*first(TG_OP_LOAD));
  refused("it comes after a store");
}

TEST_CASE_METHOD(Full, "a claimed kernel runs with its grid and workspace, from either cache") {
  const TempFolder folder;
  set_cache_dir(folder.path());
  set_use_disk(true);
  claim_all();
  for (const int from_disk : {0, 1}) {
    shutdown();
    const Tensor x = tensor({1.0, 2.0, 3.0}, Device("FULL"));
    CHECK(x.neg().to_vector<float>() == Floats{101, 102, 103});
    // Another graph with the same kernel.
    CHECK(x.neg().neg().neg().to_vector<float>() == Floats{101, 102, 103});
    CHECK(offers.size() == 1);
    CHECK(statistics().disk_cache_hits == from_disk);
  }
}

TEST_CASE_METHOD(Full,
                 "a kernel that is declined is scheduled, and any other failure is an error") {
  const Tensor x = tensor({1.0, 4.0});
  tg_status answer = TG_DECLINED;
  on_claim = [&](sdk::Kernel&, tg_claim&) { return answer; };
  CHECK(x.neg().to_vector<float>() == Floats{-1, -4});
  answer = TG_TOO_FEW_RESOURCES;
  CHECK(x.sqrt().to_vector<float>() == Floats{1, 2});
  answer = TG_ERROR;
  CHECK_THROWS_WITH(x.abs().realize(), "FULL could not compile the kernel map_2: the mock says no");
  on_claim = [](sdk::Kernel& kernel, tg_claim& claim) {
    kernel = ir::Builder().finish("nothing");
    claim.grid[1] = 0;
    return TG_OK;
  };
  CHECK_THROWS_WITH(x.abs().realize(), ContainsSubstring("map_2 with a grid of 1x0x1"));
}

TEST_CASE_METHOD(Mock, "a kernel with too few resources gets a smaller schedule, which is kept") {
  const Device gpu("MOCK::groups");
  std::atomic<int> refusals = 0;
  const auto has_many_threads = [&](const sdk::Kernel& kernel) {
    return kernel.group_size[0] > 8 && ++refusals > 0;
  };
  SECTION("to compile") { too_large_to_compile = has_many_threads; }
  SECTION("to load") { too_large_to_load = has_many_threads; }
  const Tensor x = tensor(Floats(64 * 64, 0.5), gpu).view({64, 64});
  CHECK(x.matmul(x).to_vector<float>() == Floats(64 * 64, 16));
  CHECK(x.sum(1).to_vector<float>() == Floats(64, 32));
  const int at_first = refusals;
  CHECK(at_first >= 2);
  CHECK(x.matmul(x).to_vector<float>() == Floats(64 * 64, 16));
  // Another graph with the same kernels.
  const Tensor product = x.matmul(x);
  const Tensor sums = x.sum(1);
  realize({product, sums});
  CHECK(sums.to_vector<float>() == Floats(64, 32));
  CHECK(refusals == at_first);
}

TEST_CASE_METHOD(Mock, "the smallest schedule has no fusion, and after that comes an error") {
  const Tensor x = filled(4, 9);
  too_large_to_load = [](const sdk::Kernel& kernel) { return kernel.binding_access.size() > 3; };
  CHECK((x * filled(4, 2) + filled(4, 1)).to_vector<float>() == Floats(4, 19));
  too_large_to_load = [](const sdk::Kernel&) { return true; };
  CHECK_THROWS_WITH(x.sqrt().realize(), ContainsSubstring("says no, even in its smallest"));
  too_large_to_load = nullptr;
  CHECK(x.neg().to_vector<float>() == Floats(4, -9));
}

// It leaves a device open, and so has a process to itself.
TEST_CASE("work is finished before any static destructor runs", "[.exit]") {
  static Mock& left_open = *new Mock;
  static bool has_run = false;
  left_open.on_dispatch = [](std::vector<tg_binding>&) { has_run = true; };
  left_open.filled(4, 1).neg().realize();
  REQUIRE(!has_run);
  std::atexit([] {
    if (!has_run) std::abort();
  });
}

TEST_CASE_METHOD(Full, "a replay is a graph where the plugin will have one, and else a submit") {
  int asked = 1;
  int launched = 0;
  SECTION("it has graphs") { launched = 3; }
  SECTION("it has none") {
    set_default_device(device);
    asked = 0;
  }
  SECTION("it declines to record") { graph_create_status = TG_DECLINED; }
  SECTION("it fails to record") { graph_create_status = TG_OUT_OF_MEMORY; }
  SECTION("it declines to launch") { graph_launch_status = TG_DECLINED; }
  CHECK(round(1, 2.5) == Floats{2.5, 3.5});
  CHECK(graphs_asked == 0);
  CHECK(round(2, 3.5) == Floats{7, 5.5});
  CHECK(round(3, 4.5) == Floats{13.5, 7.5});
  CHECK(round(4, 5.5) == Floats{22, 9.5});
  CHECK(graphs_asked == asked);
  CHECK(graph_launches == launched);
}

TEST_CASE_METHOD(Full, "a graph's failure is an error, and a graph outlives its launches") {
  const auto step =
      jit([](const Tensor& a, const Tensor& b) { return std::vector{a.neg(), b.sqrt()}; });
  const Tensor a = input({2});
  const Tensor b = input({3});
  for (int i = 0; i < 3; ++i) step(a, b);
  REQUIRE(graph_launches > 0);
  graph_launch_status = TG_ERROR;
  CHECK_THROWS_WITH(step(a, b), "FULL could not launch a graph: the mock says no");
  graph_launch_status = TG_OK;
  step(a, b);
  const auto lock = a.device().impl().lock();
  a.device().impl().plans.clear();
  CHECK(live_graphs == 0);
  CHECK(early_frees == 0);
}

TEST_CASE_METHOD(Full, "a launch is timed by the device's clock, and else by the host's") {
  bool by_device = false;
  SECTION("it has a clock") { by_device = true; }
  SECTION("it declines") { elapsed_status = TG_DECLINED; }
  SECTION("it has none") { set_default_device(device); }
  const Log log(2);
  CHECK(tensor({4.0}).sqrt().item<float>() == 2);
  CHECK_THAT(log.text, ContainsSubstring(" us "));
  CHECK((log.text.find("7000000.0 us") != std::string::npos) == by_device);
}

TEST_CASE_METHOD(Mock, "a plugin with no optional slot trains") {
  const loader::Plugin& plugin = device.impl().driver.plugin();
  const tg_device_api& api = plugin.device;
  const tg_allocator_api& memory = plugin.allocator;
  REQUIRE(!(api.describe || api.extension || memory.host_pointer || memory.import_memory ||
            memory.export_memory || memory.memory_info || plugin.compiler.claim ||
            plugin.compiler.compile_source || plugin.launcher.graph_create ||
            plugin.launcher.elapsed));
  const Tensor w = tensor({8.0, -16.0});
  w.requires_grad_(true);
  optim::SGD optimizer({w}, 0.25);
  for (int i = 0; i < 3; ++i) {
    optimizer.zero_grad();
    (w * w).sum().backward();
    optimizer.step();
  }
  trim();
  CHECK(w.to("REF").to_vector<float>() == Floats{1, -2});
  CHECK(statistics(device).bytes_in_use == allocated_bytes);
}

TEST_CASE_METHOD(Full, "plugins with shorter tables and with longer, newer ones work") {
  register_plugin(other_version<false>);
  register_plugin(other_version<true>);
  const bool newer = GENERATE(false, true);
  set_default_device(newer ? "NEWER" : "OLDER");
  for (const float x : {1.0F, 2.0F, 3.0F}) CHECK(round(x, 2.5) == Floats{x * 2.5F, x + 2.5F});
  const runtime::Driver& driver = default_device().impl().driver;
  CHECK(driver.plugin().abi_minor == TG_ABI_MINOR);
  CHECK((driver.plugin().allocator.host_pointer != nullptr) == newer);
  CHECK(driver.info().target.size == sizeof(tg_target));
  CHECK(driver.info().target.fragment_count == 0);
}

TEST_CASE_METHOD(Mock, "tensors move between any two plugins, with all their devices open") {
  const std::vector<Device> devices{device, "FULL", "REF", "REF::scalar,index32", "CPU"};
  for (const Device from : devices) {
    for (const Device to : devices) {
      CAPTURE(from.str(), to.str());
      const Tensor moved = tensor({{1.0, 2.0}, {3.0, 4.0}}, from).neg().t().to(to);
      CHECK(moved.device() == to);
      CHECK((moved + moved).to_vector<float>() == Floats{-2, -6, -4, -8});
    }
  }
}

}  // namespace
}  // namespace tg::test
