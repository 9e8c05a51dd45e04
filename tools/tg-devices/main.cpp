// tg-devices: says which plugins there are, and which of their devices work.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "loader/dev_string.hpp"
#include "report.hpp"
#include "tg/version.hpp"

namespace {

int failed(const std::exception& error, int status) {
  fmt::print(stderr, "tg-devices: {}\n", error.what());
  return status;
}

}  // namespace

int main(int argc, char** argv) try {
  namespace devices = tg::devices;
  if (argc == 6 && argv[1] == devices::child_flag) {
    devices::answer(argv[2], argv[3], argv[4], argv[5]);
  }

  CLI::App app(
      "Lists tg's plugins and devices, and runs a small kernel on each device.\n"
      "Exits with 0 if DEV, or with no DEV any device, works; 1 if not; 2 on a wrong argument.",
      "tg-devices");
  app.set_version_flag("--version", std::string("tg-devices ") + tg::version());
  std::string dev;
  bool json = false;
  double seconds = 20;
  const auto* named =
      app.add_option("DEV", dev, "Only this device: NAME[:INDEX][:RENDERER[:ARCH]]");
  app.add_flag("--json", json, "Print JSON");
  app.add_option("--timeout", seconds, "Seconds that one plugin or device may take")
      ->capture_default_str();
  try {
    app.parse(argc, argv);
    if (!(seconds > 0)) throw std::invalid_argument("--timeout needs a number above 0");
    if (*named) dev = tg::loader::parse_dev(dev).str();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    return failed(error, 2);
  }

  const devices::Json report = devices::make_report(devices::Prober(seconds), dev);
  fmt::print("{}", json ? devices::to_text(report, 2) + "\n" : devices::format_report(report));
  return report["works"] == true ? 0 : 1;
} catch (const std::exception& error) {
  return failed(error, 1);
}
