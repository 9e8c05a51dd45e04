#include <nlohmann/json.hpp>

#include "catch.hpp"
#include "temp_folder.hpp"
#include "tg/sdk/toolchain.hpp"

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// A folder of faulty plugins that tg-devices searches first.
class Machine {
 public:
  explicit Machine(const std::vector<std::string>& faults = {}) {
    for (const std::string& fault : faults) fs::copy_file(TG_UNWELL, file(fault));
  }

  fs::path file(const std::string& name) const { return folder.path() / ("tg_" + name + ".so"); }

  std::string run(int status, const std::vector<std::string>& arguments) const {
    std::vector<std::string> command{"env", "TG_DEV=", "DEV=" + dev,
                                     "TG_PLUGIN_PATH=" + folder.path().string(), TG_DEVICES};
    command.insert(command.end(), arguments.begin(), arguments.end());
    const tg::sdk::ProgramResult result = tg::sdk::run_program(command, 300);
    INFO(result.output);
    CHECK(result.failure == (status == 0 ? "" : "exited with status " + std::to_string(status)));
    return result.output;
  }

  Json report(int status, std::vector<std::string> arguments = {}) const {
    arguments.emplace_back("--json");
    return Json::parse(run(status, arguments));
  }

  tg::test::TempFolder folder;
  std::string dev;
};

Json plugin_in(const Json& report, const std::string& filename) {
  for (const Json& plugin : report["plugins"]) {
    if (fs::path(plugin["path"].get<std::string>()).filename() == filename) return plugin;
  }
  throw std::runtime_error("the report lacks " + filename);
}

std::string error_in(const Json& report, const std::string& filename) {
  return plugin_in(report, filename).at("error");
}

}  // namespace

TEST_CASE("the report describes each plugin and device, and marks the default") {
  Machine machine;
  Json report = machine.report(0);
  Json cpu = plugin_in(report, "tg_cpu.so"), ref = plugin_in(report, "tg_ref.so")["devices"][0];
  CHECK(cpu["name"] == "CPU");
  CHECK_THAT(cpu["abi"].get<std::string>(), ContainsSubstring("1."));
  CHECK_THAT(cpu["version"].get<std::string>(), ContainsSubstring("."));
  CHECK(cpu["devices"][0]["works"] == true);
  CHECK(cpu["devices"][0]["emulated"] == false);
  CHECK(cpu["devices"][0]["memory_bytes"] > 1 << 20);
  CHECK(ref["dev"] == "REF");
  CHECK(ref["emulated"] == true);
  CHECK(ref["default"] == false);
  CHECK(ref["target"]["vector_bytes"] == 64);
  CHECK_THAT(machine.run(0, {}),
             ContainsSubstring("DEV=" + report["default"].get<std::string>() + " (default)"));
  machine.dev = "ref";
  CHECK(plugin_in(machine.report(0), "tg_ref.so")["devices"][0]["default"] == true);
  machine.dev = "ref:7";
  CHECK_THAT(machine.run(0, {}), ContainsSubstring("no default: cannot open"));
}

TEST_CASE("a plugin that is unwell is one line, and hides no other") {
  // The digit is no part of a name, so the last takes REF's.
  const Machine machine({"crashes", "exits", "absent", "dies_early", "wrong", "ref2"});
  machine.folder.write("tg_text.so", "not a library");
  fs::create_symlink("nowhere", machine.file("dangling"));
  fs::create_symlink(machine.file("absent"), machine.file("link"));
  const Json report = machine.report(0);
  CHECK_THAT(error_in(report, "tg_crashes.so"),
             ContainsSubstring("crashed (Abort") && ContainsSubstring("chatter"));
  CHECK_THAT(error_in(report, "tg_exits.so"), ContainsSubstring("ended the process"));
  CHECK(error_in(report, "tg_absent.so") == "no card was found: plug one in");
  CHECK_THAT(error_in(report, "tg_dies_early.so"), ContainsSubstring("crashed"));
  CHECK_THAT(error_in(report, "tg_text.so"), ContainsSubstring("too short"));
  CHECK_THAT(error_in(report, "tg_dangling.so"), ContainsSubstring("not a file"));
  CHECK_THAT(error_in(report, "tg_ref.so"), ContainsSubstring("the name REF is taken by"));
  CHECK_THROWS(plugin_in(report, "tg_link.so"));
  CHECK(plugin_in(report, "tg_wrong.so")["devices"][0]["error"] ==
        "2 * [1, 2, 3, 4] + 1 gave [0, 5, 7, 9]");
  CHECK(plugin_in(report, "tg_cpu.so")["devices"][0]["works"] == true);
  CHECK_THAT(machine.run(0, {}),
             ContainsSubstring("\n  no device: no card was found: plug one in\n"));

  for (const char* dev : {"crashes", "exits", "absent", "dies_early", "wrong", "text"}) {
    CHECK(machine.report(1, {dev})["works"] == false);
  }
}

TEST_CASE("a plugin that hangs is stopped, and a named device does not wait for it") {
  const Machine machine({"hangs"});
  CHECK_THAT(machine.run(1, {"hangs", "--timeout", "0.5"}),
             ContainsSubstring("timed out after 0.5 s"));
  CHECK(machine.report(0, {"ref", "--timeout", "1000"})["plugins"].size() == 1);
  CHECK(machine.report(1, {"nothing", "--timeout", "1000"})["error"] ==
        "no plugin is named NOTHING");
}

TEST_CASE("each device is tried alone, and its text stays text") {
  const Machine machine({"pair"});
  Json report = machine.report(0);
  Json devices = plugin_in(report, "tg_pair.so")["devices"];
  CHECK(devices[0]["works"] == false);
  CHECK(devices[1]["works"] == true);
  CHECK(devices[1]["description"] == "a \"chip\"\n\x1b[2J\xEF\xBF\xBD");
  CHECK(report["default"] == "PAIR:1");
  CHECK_THAT(machine.run(0, {"twins:1"}), ContainsSubstring("DEV=TWINS:1: a \"chip\"  [2J"));
  machine.run(1, {"twins"});
  CHECK_THAT(machine.run(1, {"pair:2"}), ContainsSubstring("the last device has index 1"));
}

TEST_CASE("a DEV reaches the plugin whole, and a wrong argument is refused") {
  const Machine machine;
  CHECK(machine.report(0, {"ref::v16"})["plugins"][0]["devices"][0]["target"]["vector_bytes"] ==
        16);
  CHECK_THAT(machine.run(1, {"ref::fast"}), ContainsSubstring("unknown ARCH option 'fast'"));
  for (const char* wrong : {"9lives", "--jsn", "--timeout=0", "--timeout=nan", "--timeout=x"}) {
    CHECK(!machine.run(2, {wrong}).empty());
  }
  CHECK_THAT(machine.run(0, {"--help"}), ContainsSubstring("--json"));
  CHECK_THAT(machine.run(0, {"--version"}), ContainsSubstring("tg-devices 1."));
}
