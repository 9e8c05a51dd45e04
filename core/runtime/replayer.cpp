#include "runtime/replayer.hpp"

#include "runtime/settings.hpp"
#include "tg/error.hpp"

namespace tg::runtime {

Replayer::~Replayer() {
  if (graph_ == nullptr) return;
  try {
    driver_.wait(last_launch_);
  } catch (const Error& error) {
    log(Level::Warning, error.what());  // A lost device's graphs can still be destroyed.
  }
  driver_.destroy_graph(graph_);
}

void Replayer::submit(std::span<const tg_command> commands) {
  // Recording costs more than a submit, and gains nothing for one command.
  if (++submits_ == 2 && commands.size() > 1) graph_ = driver_.create_graph(commands);
  if (graph_ != nullptr && driver_.launch_graph(graph_, commands)) {
    last_launch_ = driver_.last_ticket();
  } else {
    driver_.submit(commands, 0);
  }
}

}  // namespace tg::runtime
