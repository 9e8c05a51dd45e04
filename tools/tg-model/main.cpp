// tg-model: runs pretrained models on the default device.
#include <cstdio>
#include <tg/error.hpp>
#include <tg/version.hpp>

#include "commands.hpp"

namespace model {

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& description,
                      Source& source) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("MODEL", source.name, "A name on Hugging Face's hub, or a folder")->required();
  command.add_option("--revision", source.options.revision, "A branch, tag or commit on the hub");
  return command;
}

}  // namespace model

int main(int argc, char** argv) try {
  CLI::App app("Runs pretrained models. DEV picks the device.");
  app.set_version_flag("--version", std::string("tg-model ") + tg::version());
  app.require_subcommand(1);
  model::add_text_commands(app);
  model::add_speech_commands(app);
  model::add_image_commands(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (std::fflush(stdout) != 0) throw tg::Error("cannot write to stdout");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tg-model: %s\n", error.what());
  return 1;
}
