#include "runtime/lone_command.hpp"

namespace tg::runtime {

std::vector<std::byte> read_holding_lock(Driver& driver, const Buffer& buffer) {
  const tg_binding binding = buffer.binding(TG_READ);
  std::vector<std::byte> bytes(binding.bytes);
  const tg_command command{.size = sizeof(tg_command),
                           .kind = TG_COMMAND_DOWNLOAD,
                           .bindings = &binding,
                           .binding_count = 1,
                           .host = bytes.data()};
  driver.wait(driver.submit({&command, 1}, 0));
  return bytes;
}

double run_alone(Driver& driver, const lower::Step& step, tg_program* program,
                 std::span<const std::shared_ptr<Buffer>> buffers,
                 std::span<const std::uint64_t> parameters) {
  std::vector<tg_binding> bindings;
  for (const int slot : step.slots) {
    bindings.push_back(buffers[slot]->binding(step.kernel.binding_access[bindings.size()]));
  }
  std::vector<std::uint64_t> scalars;
  for (const int parameter : step.parameters) scalars.push_back(parameters[parameter]);
  const tg_command command{.size = sizeof(tg_command),
                           .kind = TG_COMMAND_DISPATCH,
                           .bindings = bindings.data(),
                           .scalars = scalars.data(),
                           .binding_count = static_cast<std::uint32_t>(bindings.size()),
                           .scalar_count = static_cast<std::uint32_t>(scalars.size()),
                           .program = program,
                           .grid = {step.grid[0], step.grid[1], step.grid[2]}};
  return driver.run_timed(command);
}

}  // namespace tg::runtime
