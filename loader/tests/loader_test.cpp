#include <cstddef>
#include <filesystem>
#include <string>

#include "catch.hpp"
#include "loader/error.hpp"
#include "loader/registry.hpp"
#include "temp_folder.hpp"

namespace tg::loader {
namespace {

namespace fs = std::filesystem;

template <typename Result, typename... Args>
void fill(Result (*&slot)(Args...)) {
  slot = [](Args...) { return Result(); };
}

/// A plugin that only enumerates. Each `Id` has tables and an entry of its own.
template <int Id>
struct Fake {
  Fake(const char* name, std::vector<std::uint32_t> device_ranks) : ranks(std::move(device_ranks)) {
    self = this;
    table.name = name;
    device.enumerate = enumerate;
    fill(device.open);
    fill(device.close);
    fill(allocator.alloc);
    fill(allocator.free);
    fill(compiler.compile);
    fill(launcher.load);
    fill(launcher.unload);
    fill(launcher.submit);
    fill(launcher.wait);
  }

  static const tg_plugin* entry(std::uint32_t /*major*/, std::uint32_t /*minor*/) {
    return &self->table;
  }

  static tg_status enumerate(const tg_request* request, const tg_device_sink* devices,
                             const tg_sink* error) {
    self->requests.push_back({request->name, 0, request->renderer, request->arch});
    if (self->ranks.empty()) {
      error->write(error->context, "no driver", 9);
      return TG_NO_DEVICE;
    }
    const tg_target target{sizeof target};
    for (const std::uint32_t rank : self->ranks) {
      const tg_device_info info{sizeof info, rank, "fake", 0, &target};
      devices->add(devices->context, &info);
    }
    return TG_OK;
  }

  static inline Fake* self = nullptr;
  std::vector<std::uint32_t> ranks;
  std::vector<DevString> requests;
  tg_device_api device{sizeof device};
  tg_allocator_api allocator{sizeof allocator};
  tg_compiler_api compiler{sizeof compiler};
  tg_launcher_api launcher{sizeof launcher};
  tg_plugin table{sizeof table, TG_ABI_MAJOR, TG_ABI_MINOR, "",        "",       "1",
                  "build",      &device,      &allocator,   &compiler, &launcher};
};

TEST_CASE("DEV strings parse in any letter case") {
  CHECK(parse_dev("CPU") == DevString{"CPU"});
  CHECK(parse_dev("cuda:1") == DevString{"CUDA", 1});
  CHECK(parse_dev(" Cl\r\n") == DevString{"CL"});
  CHECK(parse_dev("level_zero:007") == DevString{"LEVEL_ZERO", 7});
  CHECK(parse_dev("AMD::gfx950") == DevString{"AMD", 0, "", "gfx950"});
  CHECK(parse_dev("NV:CUDA:sm_70") == DevString{"NV", 0, "CUDA", "sm_70"});
  CHECK(parse_dev("nv:2:ptx:SM_90") == DevString{"NV", 2, "PTX", "sm_90"});
  CHECK(parse_dev("AMD:1::gfx90a:xnack+") == DevString{"AMD", 1, "", "gfx90a:xnack+"});
  CHECK(parse_dev("CPU:LLVM:x86_64,znver2,avx2,-avx512f") ==
        DevString{"CPU", 0, "LLVM", "x86_64,znver2,avx2,-avx512f"});
}

TEST_CASE("a DEV string's own spelling parses to itself") {
  for (const char* text : {"CPU", "CUDA:1", "AMD::gfx950", "NV:3:CUDA", "NV:CUDA:sm_70", "A::9"}) {
    CHECK(parse_dev(text).str() == text);
  }
}

TEST_CASE("a bad DEV string names the wrong part") {
  for (const char* text : {"", ":0", "1CPU", "../cpu", "C PU", "CPU,CL"}) {
    CHECK_THROWS_WITH(parse_dev(text), ContainsSubstring("NAME is a letter"));
  }
  CHECK_THROWS_WITH(parse_dev("CUDA:-1"), ContainsSubstring("\"-1\" is neither"));
  CHECK_THROWS_WITH(parse_dev("CUDA:1:2"), ContainsSubstring("\"2\" is neither"));
  CHECK_THROWS_WITH(parse_dev("CUDA:4294967296"), ContainsSubstring("INDEX is too large"));
  CHECK_THROWS_WITH(parse_dev("CPU::a b"), ContainsSubstring("no spaces"));
  CHECK_THROWS_WITH(parse_dev(std::string(5000, 'A')), ContainsSubstring("over 4096 bytes"));
}

TEST_CASE("versions are negotiated") {
  Fake<0> fake("CHIP", {TG_RANK_CPU});
  SECTION("another major is refused") {
    fake.table.abi_major = 2;
    CHECK_THROWS_WITH(Plugin(fake.entry, ""), ContainsSubstring("ABI 2.0"));
  }
  SECTION("the lower minor is used") {
    fake.table.abi_minor = 99;
    CHECK(Plugin(fake.entry, "").abi_minor == TG_ABI_MINOR);
  }
  SECTION("slots past a table's size are absent") {
    fill(fake.allocator.host_pointer);
    CHECK(Plugin(fake.entry, "").allocator.host_pointer != nullptr);
    fake.allocator.size = offsetof(tg_allocator_api, host_pointer);
    CHECK(Plugin(fake.entry, "").allocator.host_pointer == nullptr);
  }
  SECTION("required slots are named") {
    fake.allocator.free = nullptr;
    fake.table.compiler = nullptr;
    CHECK_THROWS_WITH(Plugin(fake.entry, ""), "it lacks allocator.free, compiler.compile");
  }
  SECTION("graphs are all or nothing") {
    fill(fake.launcher.graph_create);
    CHECK_THROWS_WITH(Plugin(fake.entry, ""), ContainsSubstring("launcher.graph_launch"));
  }
  SECTION("names are upper case") {
    fake.table.aliases = "A,b";
    CHECK_THROWS_WITH(Plugin(fake.entry, ""), ContainsSubstring("\"b\""));
  }
}

TEST_CASE("a named device starts no other driver, and never falls back") {
  Fake<0> chip("CHIP", {TG_RANK_DISCRETE, TG_RANK_INTEGRATED});
  Fake<1> other("OTHER", {TG_RANK_CPU});
  Fake<2> broken("BROKEN", {});
  chip.table.aliases = "CH,NPU";
  Registry registry;
  for (const auto entry : {other.entry, chip.entry, broken.entry}) registry.add(entry);

  CHECK(registry.resolve(parse_dev("npu:1:asm:V2"), 0).info.rank == TG_RANK_INTEGRATED);
  CHECK(chip.requests == std::vector{DevString{"NPU", 0, "ASM", "v2"}});
  CHECK_THROWS_WITH(registry.resolve(parse_dev("CHIP:2"), 0), ContainsSubstring("no index 2"));
  CHECK_THROWS_WITH(registry.resolve(parse_dev("BROKEN"), 0), "no driver");
  CHECK_THROWS_WITH(registry.resolve(parse_dev("CHOP"), 0), ContainsSubstring("CHIP or CH or NPU"));
  CHECK(other.requests.empty());
}

TEST_CASE("devices are ranked, and an interpreter is never among them") {
  const Fake<0> gpu("GPU", {TG_RANK_EMULATED, TG_RANK_DISCRETE});
  const Fake<1> host("HOST", {TG_RANK_CPU});
  const Fake<2> slow("SLOW", {TG_RANK_INTERPRETER});
  const Fake<3> broken("BROKEN", {});
  Registry registry;
  for (const auto entry : {slow.entry, gpu.entry, host.entry, broken.entry}) registry.add(entry);

  std::string reasons;
  std::vector<std::string> order;
  for (const Candidate& candidate : registry.rank(0, reasons)) order.push_back(candidate.dev.str());
  CHECK(order == std::vector<std::string>{"GPU:1", "HOST", "GPU"});
  CHECK_THAT(reasons, ContainsSubstring("DEV=SLOW") && ContainsSubstring("BROKEN: no driver"));
}

TEST_CASE("plugins are found in the given folders, in order") {
  const test::TempFolder folder;
  const fs::path ref = bundled_folder() / "tg_ref.so";
  Registry registry;
  SECTION("the first folder wins") {
    fs::copy_file(ref, folder.path() / "tg_ref.so");
    registry.set_folders({folder.path(), bundled_folder()});
    CHECK(registry.find("REF").origin == (folder.path() / "tg_ref.so").string());
  }
  SECTION("a plugin's name need not be its file's") {
    fs::create_symlink(ref, folder.path() / "tg_renamed.so");
    registry.set_folders({folder.path()});
    CHECK(registry.find("REF").name == "REF");
  }
  SECTION("one that is linked in is preferred") {
    const Fake<0> fake("REF", {TG_RANK_CPU});
    registry.add(fake.entry);
    registry.set_folders({bundled_folder()});
    CHECK(registry.find("REF").origin == "the program");
  }
  SECTION("a broken file hides no other") {
    folder.write("tg_ref.so", "not a library");
    registry.set_folders({folder.path(), bundled_folder()});
    CHECK(registry.find("REF").origin == ref.string());
  }
  SECTION("the error lists each folder and each refused file") {
    const fs::path junk = folder.write("tg_junk.so", "not a library");
    registry.set_folders({folder.path(), folder.path() / "absent"});
    CHECK_THROWS_WITH(registry.find("REF"),
                      ContainsSubstring("looked in " + folder.path().string() + "\n") &&
                          ContainsSubstring("absent (no such folder)") &&
                          ContainsSubstring("refused " + junk.string()));
  }
}

TEST_CASE("one bad plugin never hides the others") {
  const test::TempFolder folder;
  const fs::path ref = bundled_folder() / "tg_ref.so";
  folder.write("tg_a_text.so", "not a library");
  folder.write("tg_empty.so", "");
  fs::create_directory(folder.path() / "tg_folder.so");
  fs::create_symlink("absent", folder.path() / "tg_dangling.so");
  fs::create_symlink("tg_loop.so", folder.path() / "tg_loop.so");
  fs::create_symlink(ref, folder.path() / "tg_link.so");
  fs::copy_file(ref, folder.path() / "tg_twin.so");
  Registry registry;
  registry.set_folders(
      {bundled_folder().parent_path() / "bad_plugins", folder.path(), bundled_folder()});

  std::string reasons;
  registry.rank(0, reasons);
  CHECK(registry.resolve(parse_dev("REF"), 0).info.rank == TG_RANK_INTERPRETER);
  CHECK(reasons.find("  REF:") == reasons.rfind("  REF:"));
  const std::string report = registry.report();
  for (const char* line :
       {"tg_a_text.so: ", "tg_empty.so: ", "tg_folder.so: it is not a file",
        "tg_dangling.so: it is not a file", "tg_loop.so: it is not a file",
        "tg_no_entry.so: it does not export tg_plugin_entry", "tg_refuses.so: it refused ABI 1.",
        "tg_wrong_major.so: it has ABI 2.0, and this tg needs major version 1",
        "tg_missing_slot.so: it lacks device.enumerate, device.open",
        "tg_missing_dependency.so: libbad_absent.so", "tg_twin.so: the name REF is taken by"}) {
    CHECK_THAT(report, ContainsSubstring(line));
  }
  // A link and its file are one plugin.
  CHECK_THAT(report, !ContainsSubstring("tg_link.so: ") && !ContainsSubstring("tg_ref.so: "));
}

TEST_CASE("a plugin may be registered twice, but not two under one name") {
  const Fake<0> chip("CHIP", {TG_RANK_CPU});
  const Fake<1> twin("CHIP", {TG_RANK_CPU});
  Registry registry;
  registry.add(chip.entry);
  CHECK_NOTHROW(registry.add(chip.entry));
  CHECK_THROWS_WITH(registry.add(twin.entry), "the name CHIP is taken by the program");
  CHECK_THROWS_WITH(registry.add(nullptr), "its entry is null");
}

}  // namespace
}  // namespace tg::loader
