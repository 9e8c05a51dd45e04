// The environment and the disk cache, which take whole processes to test.
#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <future>
#include <iterator>

#include "catch.hpp"
#include "loader/registry.hpp"
#include "runtime/disk_cache.hpp"
#include "temp_folder.hpp"

namespace tg::test {
namespace {

namespace fs = std::filesystem;

const std::string compiled = "[9, 13] on CPU, compiled\n";
const std::string cached = "[9, 13] on CPU, cached\n";

class Probe {
 public:
  /// What the probe prints in `folder`, which is its home too, with only these other variables.
  std::string run(std::string_view variables, std::string_view option = "") const {
    const fs::path program = loader::bundled_folder().parent_path() / "runtime_probe";
    const std::string command =
        fmt::format("cd '{0}' && env -i HOME='{0}' {1} '{2}' {3} 2>&1", folder.path().string(),
                    variables, program.string(), option);
    std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor)
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
    return pclose(pipe) == 0 ? output : output + "crashed";
  }

  std::vector<fs::path> cache_files() const {
    return {fs::directory_iterator(kernels), fs::directory_iterator()};
  }

  TempFolder folder;
  fs::path kernels = folder.path() / ".cache/tg/kernels";
};

TEST_CASE_METHOD(Probe, "DEV names the device, and TG_DEV wins over it") {
  CHECK(run("DEV=ref") == "[9, 13] on REF, compiled\n");
  CHECK(run("DEV=REF TG_DEV=cpu") == compiled);
  CHECK_THAT(run("DEV=CUDAA"), ContainsSubstring("error: cannot open the device \"CUDAA\""));
  CHECK_THAT(run("TG_DEV=true"), ContainsSubstring("error: cannot open the device \"true\""));
  CHECK_THAT(run("DEV="), ContainsSubstring("[9, 13]") && !ContainsSubstring("REF"));
}

TEST_CASE_METHOD(Probe, "another program's DEV or DEBUG warns once and is ignored") {
  const std::string advice = ", which seems meant for another program; ";
  CHECK(run("DEV=CPU DEBUG='*'") ==
        "tg: ignoring DEBUG=*" + advice + "TG_DEBUG overrides it\n" + compiled);
  CHECK(run("DEV=CPU DEBUG=true TG_DEBUG=0") == cached);
  CHECK_THAT(run("DEV=true"),
             ContainsSubstring("ignoring DEV=true" + advice) && ContainsSubstring("[9, 13]"));
}

TEST_CASE_METHOD(Probe, "tg's own variables are checked") {
  CHECK_THAT(run("DEV=CPU DEBUG=2"), ContainsSubstring("opened CPU") && ContainsSubstring("GB/s"));
  CHECK(run("TG_DEBUG=yes") == "error: TG_DEBUG=yes is not a level from 0 to 7\n");
  CHECK_THAT(run("TG_THREADS=-1"), ContainsSubstring("error: TG_THREADS=-1 is not a count"));
  CHECK(run("TG_VALIDATE=yes") == "error: TG_VALIDATE=yes is neither 0 nor 1\n");
  CHECK_THAT(run("TG_COMPARE=nothing"), ContainsSubstring("error: cannot compare with the device"));
  CHECK_THAT(run("DEV=CPU TG_VALIDATE=1 TG_COMPARE=ref"), ContainsSubstring("[9, 13] on CPU"));
}

TEST_CASE_METHOD(Probe, "the timeline and the page are written when the process ends") {
  CHECK(run("DEV=CPU TG_TRACE=trace.json VIZ=1 BEAM=1") == compiled);
  for (const char* name : {"trace.json", "tg-viz.html", ".cache/tg/schedules.txt"})
    CHECK(fs::file_size(folder.path() / name) > 0);
  CHECK_THAT(run("DEV=CPU TG_TRACE=no/trace.json"),
             ContainsSubstring(cached) && ContainsSubstring("no/trace.json"));
  CHECK(run("TG_BEAM=wide") == "error: TG_BEAM=wide is not a count\n");
}

TEST_CASE_METHOD(Probe, "the host can ignore the environment and the disk") {
  CHECK_THAT(run("DEV=nothing TG_DEBUG=7 TG_THREADS=x", "no-environment"),
             ContainsSubstring("[9, 13]") && !ContainsSubstring("opened"));
  CHECK(run("DEV=CPU", "no-disk") == compiled);
  CHECK(!fs::exists(folder.path() / ".cache/tg"));  // A driver may keep a cache of its own.
}

TEST_CASE_METHOD(Probe, "plugins come from TG_PLUGIN_PATH first, never the working directory") {
  const fs::path copy = folder.path() / "tg_ref.so";
  fs::copy_file(loader::bundled_folder() / "tg_ref.so", copy);
  CHECK_THAT(run("DEV=REF DEBUG=1 TG_PLUGIN_PATH=absent:."), ContainsSubstring(folder.path()));
  CHECK_THAT(run("DEV=REF DEBUG=1 TG_PLUGIN_PATH=:"),
             ContainsSubstring(loader::bundled_folder() / "tg_ref.so"));
}

TEST_CASE_METHOD(Probe, "the disk cache serves a second process, unless it is damaged") {
  REQUIRE(run("DEV=CPU") == compiled);
  REQUIRE(run("DEV=CPU") == cached);
  CHECK(fs::status(kernels).permissions() == fs::perms::owner_all);
  const fs::path file = cache_files().at(0);
  for (const std::uintmax_t size : {fs::file_size(file) - 1, std::uintmax_t{5}}) {
    fs::resize_file(file, size);
    CHECK(run("DEV=CPU") == compiled);
  }
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(40) << "damage";
  CHECK(run("DEV=CPU") == compiled);
  CHECK(run("DEV=CPU") == cached);
}

TEST_CASE_METHOD(Probe, "another build of a plugin does not use the old kernels") {
  REQUIRE(run("DEV=REF") == "[9, 13] on REF, compiled\n");
  std::ifstream original(loader::bundled_folder() / "tg_ref.so", std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(original), {});
  folder.write("same/tg_ref.so", bytes);
  // The ELF note of type 3 that "GNU" owns is the build's id.
  const std::string_view note("\3\0\0\0GNU\0", 8);
  REQUIRE(bytes.find(note) != std::string::npos);
  bytes[bytes.find(note) + note.size()] ^= 1;
  folder.write("rebuilt/tg_ref.so", bytes);
  CHECK(run("DEV=REF TG_PLUGIN_PATH=same") == "[9, 13] on REF, cached\n");
  CHECK(run("DEV=REF TG_PLUGIN_PATH=rebuilt") == "[9, 13] on REF, compiled\n");
}

TEST_CASE_METHOD(Probe, "a kernel of constants survives a shared start and a cut-off cache too") {
  auto other = std::async(std::launch::async, [&] { return run("DEV=CPU", "constants"); });
  CHECK_THAT(run("DEV=CPU", "constants"), ContainsSubstring("[9, 13] on CPU"));
  CHECK_THAT(other.get(), ContainsSubstring("[9, 13] on CPU"));
  CHECK(run("DEV=CPU", "constants") == cached);
  fs::resize_file(cache_files().at(0), 5);
  CHECK(run("DEV=CPU", "constants") == compiled);
}

TEST_CASE_METHOD(Probe, "a cache that cannot be used or trusted only costs time") {
  folder.write("file", "");
  CHECK(run("DEV=CPU TG_CACHE_DIR=file/below") == compiled);
  REQUIRE(run("DEV=CPU") == compiled);
  fs::permissions(kernels, fs::perms::all);
  CHECK(run("DEV=CPU") == compiled);
}

TEST_CASE("the disk cache drops what was used longest ago") {
  const TempFolder folder;
  const std::string blob(1000, 'x');
  const runtime::DiskCache roomy(folder.path());
  for (std::uint64_t key = 0; key < 4; ++key) roomy.write({0, key}, blob);
  for (const auto& file : fs::directory_iterator(folder.path() / "kernels")) {
    fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  }
  CHECK(roomy.read({0, 1}) == blob);
  runtime::DiskCache(folder.path(), 2 * 4096).write({0, 4}, blob);
  for (std::uint64_t key = 0; key < 5; ++key) {
    CHECK(roomy.read({0, key}).has_value() == (key == 1 || key == 4));
  }
}

}  // namespace
}  // namespace tg::test
