// What is the CPU plugin's own: chips, generated code, memory and threads.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "catch.hpp"
#include "os/linux_files.hpp"
#include "rig.hpp"
#include "temp_folder.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/system.hpp"

namespace tg::conformance {
namespace {

using ir::Builder;
using ir::Expr;
using ir::Value;
using enum DType;

/// One register tile of a matrix product.
ir::Kernel tile(int rows, int vectors, int lanes) {
  Builder b;
  const Expr zero{&b, b.integer(Int64, 0)};
  std::vector<Value> sums(static_cast<std::size_t>(rows) * vectors);
  for (Value& sum : sums) sum = b.variable(b.splat(b.real(Float32, 0), lanes));
  const Expr k{&b, b.begin_loop(zero.value, b.scalar(Int64, 0))};
  std::vector<Value> right(vectors);
  for (int v = 0; v < vectors; ++v) {
    right[v] = b.load(b.buffer(Float32, 1), ((k * vectors + v) * lanes).value, lanes);
  }
  for (int row = 0; row < rows; ++row) {
    const Value left = b.load(b.buffer(Float32, 0), (k + row * 1024).value);
    for (int v = 0; v < vectors; ++v) {
      const Value sum = sums[row * vectors + v];
      b.set(sum, b.apply(TG_OP_MULADD, left, right[v], b.get(sum)));
    }
  }
  b.end();
  for (int i = 0; i < rows * vectors; ++i) {
    b.store(b.buffer(Float32, 2), zero.like(i * lanes).value, b.get(sums[i]));
  }
  return b.finish("tile");
}

std::int64_t lines_with(const std::string& text, std::string_view first,
                        std::string_view second = "") {
  return std::ranges::count_if(sdk::split(text, '\n'), [&](const std::string& line) {
    return line.find(first) != std::string::npos && line.find(second) != std::string::npos;
  });
}

std::string assembly(const std::string& arch, const ir::Kernel& kernel) {
  return compile("CPU", described_target("CPU:LLVM:" + arch), kernel, true).assembly;
}

/// Adds 1 to the group's element.
ir::Kernel counting() {
  Builder b;
  const Value counts = b.buffer(Int32, 0);
  const Value group = b.group_id(Int64, 0);
  b.store(counts, group, (Expr{&b, b.load(counts, group)} + 1).value);
  return b.finish("count");
}

bool counts_each_group_once(const Rig& rig, std::uint32_t groups) {
  const Column zeros{Int32, std::vector<std::uint64_t>(groups)};
  return rig.run(counting(), {zeros}, {}, {groups, 1, 1})[0].bits ==
         std::vector<std::uint64_t>(groups, 1);
}

}  // namespace

TEST_CASE("ARCH decides the Target") {
  const tg_target zen = described_target("CPU:LLVM:x86_64,znver2,avx2,-avx512f");
  CHECK((zen.vector_bytes == 32 && zen.vector_registers == 16 && zen.flags == TG_TARGET_FMA));
  const tg_target wide = described_target("CPU::amd64,icelake-server");
  CHECK((wide.vector_bytes == 64 && wide.vector_registers == 32 && sdk::has_op(wide, TG_OP_SCALE)));
  const tg_target old = described_target("CPU::x86_64,icelake-server,-avx");
  CHECK((old.vector_bytes == 16 && old.flags == 0 && !sdk::has_dtype(old, TG_F16)));
  const tg_target arm = described_target("CPU::arm64,neoverse-n1");
  CHECK((arm.vector_bytes == 16 && arm.vector_registers == 32));
  CHECK(std::string(arm.arch) == "aarch64,neoverse-n1");

  CHECK_THROWS_WITH(Rig("CPU::x86_64,znver99"), ContainsSubstring("'znver99'"));
  CHECK_THROWS_WITH(Rig("CPU::x86_64,i386"), ContainsSubstring("64-bit"));
  CHECK_THROWS_WITH(Rig("CPU::x86_64,haswell,-sse2"), ContainsSubstring("SSE2"));
  CHECK_THROWS_WITH(Rig("CPU:CLANG"), ContainsSubstring("unknown renderer 'CLANG'"));
  CHECK_THROWS_WITH(Rig("CPU:1"), ContainsSubstring("no device 1"));
}

TEST_CASE("code that the host cannot run is refused") {
#ifdef __x86_64__
  const std::string foreign = "aarch64,generic";
  // No chip has both.
  CHECK_THROWS_WITH(Rig("CPU::x86_64,x86-64,xop,avx512f"), ContainsSubstring("it lacks"));
#else
  const std::string foreign = "x86_64,x86-64";
#endif
  CHECK_THROWS_WITH(Rig("CPU::" + foreign), ContainsSubstring("cannot run code for " + foreign));
  const std::string blob = compile("CPU", described_target("CPU::" + foreign), counting()).blob;
  CHECK_THROWS_WITH(Rig("CPU").load(blob), ContainsSubstring("cannot run code"));
}

TEST_CASE("a blob is repeatable, and one that is cut off is refused") {
  const Rig rig("CPU");
  const std::string blob = compile("CPU", rig.target, counting()).blob;
  CHECK(compile("CPU", rig.target, counting(), true).blob == blob);
  for (std::size_t size = 0; size < blob.size(); size += 13) {
    CHECK_THROWS_WITH(rig.load(blob.substr(0, size)), ContainsSubstring("compiled kernel"));
  }
}

TEST_CASE("register tiles have no spills, and broadcast from memory") {
  struct Case {
    const char* arch;
    int rows, vectors, lanes;
    const char* registers;
  };
  for (const Case& c : {Case{"x86_64,icelake-server", 6, 4, 16, "zmm"},
                        {"x86_64,icelake-server", 12, 2, 16, "zmm"},
                        {"x86_64,znver4", 14, 2, 16, "zmm"},
                        {"x86_64,znver2", 6, 2, 8, "ymm"},
                        {"x86_64,haswell", 4, 3, 8, "ymm"}}) {
    const std::string text = assembly(c.arch, tile(c.rows, c.vectors, c.lanes));
    INFO(text);
    CHECK(lines_with(text, "Spill") == 0);
    CHECK(lines_with(text, "vfmadd231ps", c.registers) == std::int64_t{c.rows} * c.vectors);
    CHECK(lines_with(text, "vbroadcastss", "(%r") == c.rows);
  }
  const std::string arm = assembly("aarch64,neoverse-n1", tile(6, 4, 4));
  CHECK(lines_with(arm, "fmla") == 24);
  CHECK(lines_with(arm, "\tq", "Spill") == 0);
}

TEST_CASE("ReLU, exp and division by a constant take few instructions") {
  const auto code = [](DType dtype, int lanes, const std::function<Expr(Expr)>& formula) {
    Builder b;
    const Value data = b.buffer(dtype, 0);
    const Value at = b.group_id(Int64, 0);
    b.store(b.buffer(dtype, 1), at, formula({&b, b.load(data, at, lanes)}).value);
    return assembly("x86_64,icelake-server", b.finish("formula"));
  };
  const std::string relu = code(Float32, 16, [](Expr x) { return x.apply(TG_OP_MAX, 0); });
  INFO(relu);
  CHECK((lines_with(relu, "vmaxps") == 1 && lines_with(relu, "vcmp") == 0));
  const std::string exp = code(Float32, 16, [](Expr x) { return x.apply(TG_OP_EXP); });
  INFO(exp);
  CHECK(lines_with(exp, "\tv", "ps\t") - lines_with(exp, "\tvmov") == 12);
  CHECK(lines_with(exp, "vscalefps", "{z}") == 1);
  const std::string quotient = code(Int64, 1, [](Expr x) { return x / 7; });
  CHECK(lines_with(quotient, "div") + lines_with(quotient, "cmov") == 0);
}

TEST_CASE("buffers are aligned, and running out of memory is an error") {
  const Rig rig("CPU");
  const tg_allocator_api& allocator = rig.plugin->allocator;
  tg_buffer* buffer = nullptr;
  for (const std::uint64_t bytes : {std::uint64_t{1} << 50, ~std::uint64_t{0}}) {
    loader::Sink error;
    CHECK(allocator.alloc(rig.device, bytes, &buffer, error.get()) == TG_OUT_OF_MEMORY);
    CHECK_THAT(error.take(), ContainsSubstring(std::to_string(bytes)));
  }
  for (const std::uint64_t bytes : {1, 100, 300'001, 5'000'001}) {
    REQUIRE(allocator.alloc(rig.device, bytes, &buffer, nullptr) == TG_OK);
    auto* start = static_cast<char*>(allocator.host_pointer(rig.device, buffer));
    CHECK(reinterpret_cast<std::uintptr_t>(start) % 64 == 0);
    std::fill_n(start, bytes, 1);
    allocator.free(rig.device, buffer);
  }
}

TEST_CASE("the pool loses no group, whether its threads spin or sleep") {
  const Rig rig("CPU", GENERATE(2, 5));
  std::vector<std::int32_t> counts(300);
  std::vector<std::int32_t> expected(counts.size());
  const tg_native_memory memory{sizeof memory, 1, reinterpret_cast<std::uintptr_t>(counts.data()),
                                0, 1200};
  tg_binding binding{.bytes = memory.bytes, .access = TG_READ | TG_WRITE};
  REQUIRE(rig.plugin->allocator.import_memory(rig.device, &memory, &binding.buffer, nullptr) ==
          TG_OK);
  const Rig::Program program = rig.build(counting());
  tg_command command{.size = sizeof command,
                     .bindings = &binding,
                     .binding_count = 1,
                     .program = program.get(),
                     .grid = {1, 1, 1}};
  tg_ticket ticket = 0;
  for (std::uint32_t round = 0; round < 20'000; ++round) {
    command.grid[0] = 1 + round * round % (round % 2 == 0 ? 7 : 299);
    rig.plugin->launcher.submit(rig.device, &command, 1, 0, &ticket, nullptr);
    for (std::uint32_t group = 0; group < command.grid[0]; ++group) ++expected[group];
    if (round % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  CHECK(ticket == 20'000);
  CHECK(counts == expected);
  rig.plugin->allocator.free(rig.device, binding.buffer);
}

// The thread sanitizer cannot follow threads that start after a fork.
#ifndef __SANITIZE_THREAD__
TEST_CASE("a forked child has a working device") {
  auto rig = std::make_unique<Rig>("CPU", 3);
  REQUIRE(counts_each_group_once(*rig, 1000));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool works = counts_each_group_once(*rig, 1000);
    rig.reset();
    _exit(works ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(counts_each_group_once(*rig, 1000));
}
#endif

TEST_CASE("a cgroup's limits, and its ancestors', bound cores and memory") {
  const test::TempFolder folder;
  const std::string root = folder.path();
  constexpr std::uint64_t unlimited = 1 << 30;
  folder.write("proc/self/cgroup", "0::/outer/inner\n");
  folder.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  folder.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  CHECK(os::cores_in_cgroup(unlimited, root) == unlimited);
  folder.write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  folder.write("sys/fs/cgroup/outer/memory.max", "1048576\n");
  CHECK(os::cores_in_cgroup(unlimited, root) == 1);
  CHECK(os::memory_in_cgroup(unlimited, root) == 1048576);

  folder.write("proc/self/cgroup", "4:cpu,cpuacct:/job\n3:memory:/job\n");
  folder.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  folder.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(os::cores_in_cgroup(unlimited, root) == unlimited);
  folder.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  CHECK(os::cores_in_cgroup(unlimited, root) == 1);
}

}  // namespace tg::conformance
