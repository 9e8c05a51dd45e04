// The source emitter's table, the toolchain, and the claim of a matrix product. tg-conformance
// checks the C dialect's arithmetic.
#include <csignal>
#include <cstdlib>
#include <optional>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/sdk/kernel.hpp"
#include "tg/sdk/source_emitter.hpp"
#include "tg/sdk/toolchain.hpp"
#include "tg/tg.hpp"

namespace {

namespace sdk = tg::sdk;
constexpr std::uint32_t none = TG_NO_VALUE;

tg_inst inst(int op, int dtype, std::vector<std::uint32_t> args, std::uint64_t imm = 0,
             std::uint8_t lanes = 1) {
  args.resize(4, none);
  return {static_cast<std::uint16_t>(op),
          static_cast<std::uint8_t>(dtype),
          lanes,
          {args[0], args[1], args[2], args[3]},
          0,
          imm};
}

/// Spells little, so that the emitter's own choices show.
sdk::Dialect terse_dialect() {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types = {"bool", "", "", "", "", "", "int", "", "", "half", "", "float"};
  dialect.frame = "\n{body}";
  dialect.definition = "{type} {self} = {value};";
  dialect.rules.push_back({.op = TG_OP_CONST, .text = "{number}"});
  dialect.rules.push_back({TG_OP_BUFFER, sdk::all_dtypes, "", sdk::Place::Parameter});
  for (const int op : {TG_OP_ADD, TG_OP_MUL})
    dialect.rules.push_back({.op = op, .text = op == TG_OP_ADD ? "{a} + {b}" : "{a} * {b}"});
  return dialect;
}

/// out[id] = -in[id] + 0.5, if id is below 5.
sdk::Kernel small_kernel() {
  return {.name = "small",
          .insts = {inst(TG_OP_BUFFER, TG_F32, {}, 0), inst(TG_OP_BUFFER, TG_F32, {}, 1),
                    inst(TG_OP_LOCAL_ID, TG_I32, {}, 1), inst(TG_OP_CONST, TG_I32, {}, 5),
                    inst(TG_OP_LT, TG_BOOL, {2, 3}), inst(TG_OP_CONST, TG_F32, {}, 0x3F000000),
                    inst(TG_OP_LOAD, TG_F32, {0, 2}), inst(TG_OP_SUB, TG_F32, {5, 6}),
                    inst(TG_OP_STORE, TG_VOID, {1, 2, 7, 4})},
          .binding_access = {TG_READ, TG_WRITE},
          .group_size = {1, 8, 1}};
}

/// Sets a variable of the environment for a scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* earlier = std::getenv(name)) earlier_ = earlier;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { earlier_ ? setenv(name_, earlier_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> earlier_;
};

tg::Device example(const char* name) {
  tg::set_plugin_path({TG_EXAMPLES});
  tg::set_use_disk(false);
  return name;
}

}  // namespace

TEST_CASE("a dialect decides every word of the source") {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types[TG_BOOL] = "bool";
  dialect.types[TG_I32] = "i32";
  dialect.types[TG_F32] = "f32";
  dialect.frame = "{globals}@size({size_x}, {size_y}) fn {name}({parameters}) {\n{body}}";
  dialect.definition = "let {self}: {type} = {value};";
  const std::uint64_t any = sdk::all_dtypes;
  dialect.rules.push_back({TG_OP_BUFFER, any, "{const}{type}* {self}", sdk::Place::Parameter});
  dialect.rules.push_back({TG_OP_LOCAL_ID, any, "id.{axis}"});
  dialect.rules.push_back({.op = TG_OP_CONST, .text = "bits({hex})", .helper = "use bits;"});
  dialect.rules.push_back({TG_OP_SUB, sdk::dtype_set(TG_F64), "not for f32"});
  CHECK(sdk::emit_source(small_kernel().view(), dialect) == R"(use bits;
@size(1, 8) fn small(const f32* v0, f32* v1) {
  let v2: i32 = id.y;
  let v3: i32 = bits(5);
  let v4: bool = v2 < v3;
  let v5: f32 = bits(3f000000);
  let v6: f32 = v0[v2];
  let v7: f32 = v5 - v6;
  if (v4) {
    v1[v2] = v7;
  }
})");
}

TEST_CASE("a gap in a dialect is named, and is left out of the Target") {
  sdk::Dialect dialect = sdk::c_dialect();
  const auto emit = [&] { return sdk::emit_source(small_kernel().view(), dialect); };
  std::erase_if(dialect.rules, [](const sdk::Rule& rule) { return rule.op == TG_OP_SUB; });
  CHECK_THROWS_WITH(emit(),
                    ContainsSubstring("`%7 = sub f32 %5 %6`") && ContainsSubstring("no rule"));
  dialect.rules.push_back({.op = TG_OP_SUB, .text = "{a} - {second}"});
  CHECK_THROWS_WITH(emit(), ContainsSubstring("{second}"));
  dialect.types[TG_I32].clear();
  CHECK_THROWS_WITH(emit(), ContainsSubstring("no type for i32"));

  dialect.rules.push_back({TG_OP_SCALE, sdk::dtype_set(TG_F32), "ldexp({a}, {b})"});
  tg_target target{};
  sdk::declare_abilities(target, dialect);
  CHECK(target.dtypes == 0b1'1001'1011'1111);
  CHECK(sdk::has_op(target, TG_OP_EXP));
  CHECK(!sdk::has_op(target, TG_OP_SCALE));
  dialect.types[TG_F64].clear();
  sdk::declare_abilities(target, dialect);
  CHECK(sdk::has_op(target, TG_OP_SCALE));
}

TEST_CASE("vectors stay whole where the dialect has a rule, and are else taken apart") {
  sdk::Dialect dialect = terse_dialect();
  dialect.vectors = {.most_lanes = 2,
                     .lane = "{a}.{axis}",
                     .pack = "{type}({elements})",
                     .rules = {{.op = TG_OP_LOAD, .text = "load({a}, {b})"},
                               {.op = TG_OP_LOAD,
                                .text = "view{binding}[{b} / {lanes}]",
                                .memories = sdk::read_only_buffers,
                                .needs_alignment = true},
                               {.op = TG_OP_MUL, .text = "{a} * {b}"}}};
  dialect.vectors.types[TG_F32] = "vec{lanes}";
  const sdk::Kernel kernel{
      .name = "test",
      .insts = {inst(TG_OP_BUFFER, TG_F32, {}, 0), inst(TG_OP_BUFFER, TG_F32, {}, 1),
                inst(TG_OP_GROUP_ID, TG_I32, {}), inst(TG_OP_CONST, TG_I32, {}, 6),
                inst(TG_OP_MUL, TG_I32, {2, 3}), inst(TG_OP_LOAD, TG_F32, {0, 4}, 0, 4),
                inst(TG_OP_LOAD, TG_F32, {0, 2}, 0, 2), inst(TG_OP_LOAD, TG_F32, {1, 4}, 0, 2),
                inst(TG_OP_SHUFFLE, TG_F32, {5, 5}, 0, 2), inst(TG_OP_MUL, TG_F32, {8, 6}, 0, 2),
                inst(TG_OP_NEG, TG_F32, {9}, 0, 2)},
      .table = {3, 0},
      .binding_access = {TG_READ, TG_READ | TG_WRITE}};
  CHECK(sdk::emit_source(kernel.view(), dialect) == R"(
  int v2 = group[0];
  int v3 = 6;
  int v4 = v2 * v3;
  vec2 v5_0 = view0[v4 / 2];
  int v5_2_offset = 2;
  int v5_2_index = v4 + v5_2_offset;
  vec2 v5_2 = view0[v5_2_index / 2];
  vec2 v6 = load(v0, v2);
  vec2 v7 = load(v1, v4);
  vec2 v9_a = vec2(v5_2.y, v5_0.x);
  vec2 v9 = v9_a * v6;
  float v10_0 = -v9.x;
  float v10_1 = -v9.y;
)");
}

TEST_CASE("a variable has its fragment's type, and half types are computed in F32") {
  sdk::Dialect dialect = terse_dialect();
  dialect.widened = sdk::dtype_set(TG_F16);
  dialect.fragment_types = {"left<{element}, {m}, {k}>", "", "sums<{element}, {m}, {n}>"};
  dialect.rules.push_back({.op = TG_OP_FRAGMENT_FILL, .text = "fill({a})"});
  dialect.rules.push_back({.op = TG_OP_FRAGMENT_LEFT, .text = "rows({a} + {b}, {c})"});
  const sdk::Kernel kernel{
      .name = "test",
      .insts = {inst(TG_OP_BUFFER, TG_F16, {}), inst(TG_OP_CONST, TG_I32, {}, 32),
                inst(TG_OP_FRAGMENT_LEFT, TG_F16, {0, 1, 1}, 1), inst(TG_OP_CAST, TG_F16, {1}),
                inst(TG_OP_SQRT, TG_F16, {3}), inst(TG_OP_FRAGMENT_FILL, TG_F16, {4}, 1),
                inst(TG_OP_VAR, TG_F16, {5}), inst(TG_OP_GET, TG_F16, {6})},
      .binding_access = {TG_READ}};
  const std::array<tg_fragment, 2> shapes{{{}, {16, 8, 4, TG_F16, TG_F16}}};
  CHECK(sdk::emit_source(kernel.view(), dialect, shapes) == R"(
  int v1 = 32;
  left<half, 16, 4> v2 = rows(v0 + v1, v1);
  float v3_wide = (float)v1;
  half v3 = (half)v3_wide;
  float v4_widea = (float)v3;
  float v4_wide = sqrt(v4_widea);
  half v4 = (half)v4_wide;
  sums<half, 16, 8> v5 = fill(v4);
  sums<half, 16, 8> v6 = v5;
  sums<half, 16, 8> v7 = v6;
)");
  CHECK_THROWS_WITH(sdk::emit_source(kernel.view(), dialect), ContainsSubstring("shape"));
}

TEST_CASE("a program gets its words as they are, and its end is reported") {
  const std::string word = "a b; $(echo c) '\"*";
  CHECK(sdk::run_program({"printf", "%s", word}, 60).output == word);
  CHECK(sdk::run_program({"false"}, 60).failure == "exited with status 1");
  CHECK(sdk::run_program({"tg-absent"}, 60).failure == "was not found");
  CHECK(sdk::run_program({"sleep", "1000"}, 0.1).failure == "timed out after 0.1 s");
  const sdk::ProgramResult flood = sdk::run_program({"head", "-c", "1000000", "/dev/zero"}, 60);
  CHECK(flood.failure.empty());
  CHECK(flood.output.size() == 65536);
}

TEST_CASE("a compiler's failure comes with its messages") {
  const auto compile = [](const char* source, const char* output) {
    return sdk::run_compiler({"cc", "-shared", "-fPIC", "k.c"}, "k.c", source, output);
  };
  CHECK_THROWS_WITH(
      compile("#error on purpose", "a.out"),
      ContainsSubstring("cc exited with status 1") && ContainsSubstring("on purpose"));
  CHECK_THROWS_WITH(compile("int x;", "k.so"), ContainsSubstring("wrote no k.so"));
  CHECK_THROWS_WITH(sdk::SharedObject("text"), ContainsSubstring("cannot load"));

  // Some applications let the system reap their children.
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  const sdk::SharedObject one(compile("int f(void) { return 1; }", "a.out"));
  const sdk::SharedObject two(compile("int f(void) { return 2; }", "a.out"));
  std::signal(SIGCHLD, handler);
  CHECK(one.function<int (*)()>("f")() == 1);
  CHECK(two.function<int (*)()>("f")() == 2);
  CHECK_THROWS_WITH(one.function<int (*)()>("g"), ContainsSubstring("lacks the function g"));
}

TEST_CASE("the template takes odd paths as text, leaves no file, and says what is missing") {
  const tg::test::TempFolder folder;
  const std::filesystem::path scratch = folder.path() / "a b;$(c)'\"";
  const Setting tmpdir("TMPDIR", scratch);
  {
    const Setting compiler("TG_CC", "cc -O3");
    CHECK_THROWS_WITH(example("TEMPLATE"), ContainsSubstring("'cc -O3' was not found: install"));
  }
  const tg::Tensor x = tg::tensor({1.0, 2.0}, example("TEMPLATE"));
  CHECK_THROWS_WITH((x + x).to_vector<float>(), ContainsSubstring("TMPDIR"));
  std::filesystem::create_directory(scratch);
  CHECK((x * x).to_vector<float>() == std::vector<float>{1, 4});
  CHECK(std::filesystem::is_empty(scratch));
}

TEST_CASE("a vendor's routine gets the matrix products, and nothing else") {
  using tg::Tensor;
  using Make = std::function<Tensor(const tg::IntArrayRef&)>;
  const auto is_claimed = [](const std::function<Tensor(const Make&)>& formula) {
    // Small whole numbers, so that every order of summing gives the same.
    const auto on = [](tg::Device device) -> Make {
      return [device](const tg::IntArrayRef& size) {
        return (tg::randint(9, size, tg::Device("REF")) - 4).to(tg::kFloat32).to(device).realize();
      };
    };
    tg::manual_seed(1);
    const auto expected = formula(on("REF")).to(tg::kFloat32).to_vector<float>();
    bool claimed = false;
    tg::manual_seed(1);
    const Tensor result = formula(on(example("CLAIM_MATMUL")));
    tg::set_log_callback([&](int /*level*/, std::string_view text) {
      claimed = claimed || text.find("vendor::sgemm") != std::string_view::npos;
    });
    tg::set_debug(4);
    CHECK(result.to(tg::kFloat32).to_vector<float>() == expected);
    tg::set_debug(0);
    tg::set_log_callback({});
    return claimed;
  };
  // Operands are made in a fixed order: the object of a call comes before its arguments.
  CHECK(is_claimed([](const Make& make) { return make({5, 7}).matmul(make({7, 3})); }));
  CHECK(is_claimed([](const Make& make) { return make({7, 6}).t().matmul(make({3, 7}).t()); }));
  CHECK(is_claimed([](const Make& make) { return make({2, 5, 7}).matmul(make({2, 7, 3})); }));
  CHECK(is_claimed([](const Make& make) { return make({2, 5, 7}).matmul(make({7, 4})); }));
  CHECK(is_claimed([](const Make& make) { return make({5, 9}).matmul(make({9})); }));
  CHECK(is_claimed(
      [](const Make& make) { return make({4, 7}).matmul(make({7, 3})).add(make({3})); }));
  CHECK(is_claimed([](const Make& make) {
    return make({9, 9}).slice(0, 2, 6).slice(1, 1, 8).matmul(make({7, 2}));
  }));

  CHECK(!is_claimed([](const Make& make) { return make({5, 7}).matmul(make({7, 3})).relu(); }));
  CHECK(!is_claimed([](const Make& make) { return make({5, 7}).sum(1); }));
  CHECK(!is_claimed([](const Make& make) {
    return make({5, 7}).to(tg::kFloat64).realize().matmul(make({7, 3}).to(tg::kFloat64).realize());
  }));
  CHECK(!is_claimed([](const Make& make) {
    const Tensor image = make({2, 3, 6, 6});
    return tg::conv2d(image, make({4, 3, 3, 3}));
  }));
}
