#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <tg/models/hub.hpp>

namespace model {

/// What every command takes.
struct Source {
  std::string name;
  tg::models::LoadOptions options;
};

/// A command with MODEL and --revision.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& description,
                      Source& source);

void add_text_commands(CLI::App& app);
void add_speech_commands(CLI::App& app);
void add_image_commands(CLI::App& app);

}  // namespace model
