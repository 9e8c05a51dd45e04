#include "runtime/replayer.hpp"

namespace tg::runtime {

Replayer::~Replayer() {
  if (graph_ == nullptr) return;
  driver_.wait_quietly(last_launch_);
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
