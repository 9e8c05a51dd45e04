#include "commands.hpp"

#include <bit>

#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_device.hpp"

namespace tg::cuda {
namespace {

Owned load_module(const std::string& ptx, const std::string& entry) {
  std::array<char, 4096> log{};
  std::array options{api::error_log, api::error_log_bytes};
  std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  Handle module = nullptr;
  const auto& load = cu().cuModuleLoadDataEx;
  const Result code =
      load.unchecked(&module, ptx.c_str(), options.size(), options.data(), values.data());
  check(code, load.name,
        code == api::ptx_too_new
            ? "the driver is older than the compiler; update it, or use an older ARCH and the "
              "renderer LLVM"
            : "the driver did not take " + entry + "\n" + log.data());
  return Owned(module, {cu().cuModuleUnload.unchecked});
}

}  // namespace

tg_program load_program(std::string_view blob, std::uint32_t shared_bytes) {
  tg_program program{sdk::take<Signature>(blob)};
  Signature& signature = program.signature;
  signature.entry.back() = '\0';
  const std::string entry = signature.entry.data();
  const auto require = [&](std::uint64_t needed, std::uint64_t most, const char* what) {
    if (needed <= most) return;
    throw sdk::Failure(TG_TOO_FEW_RESOURCES, entry + " needs " + std::to_string(needed) + what +
                                                 ", but can have " + std::to_string(most));
  };
  require(signature.shared_bytes, shared_bytes, " bytes of shared memory");
  program.module = load_module(std::string(blob), entry);
  cu().cuModuleGetFunction(&program.function, program.module.get(), entry.c_str());
  int threads = 0;
  cu().cuFuncGetAttribute(&threads, api::most_threads, program.function);
  const auto [x, y, z] = signature.group_size;
  require(std::uint64_t{x} * y * z, threads, " threads");
  cu().cuFuncSetAttribute(program.function, api::dynamic_shared_bytes,
                          static_cast<int>(signature.shared_bytes));
  return program;
}

Address address_of(const tg_binding& binding) {
  if (binding.buffer == nullptr || binding.offset > binding.buffer->bytes ||
      binding.bytes > binding.buffer->bytes - binding.offset) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a binding reaches outside its buffer");
  }
  return binding.buffer->address + binding.offset;
}

const tg_command& command_at(const tg_command* commands, std::uint32_t position) {
  return *reinterpret_cast<const tg_command*>(reinterpret_cast<const std::byte*>(commands) +
                                              std::size_t{position} * commands->size);
}

Launch::Launch(const tg_command& dispatch)
    : program_(*dispatch.program), arguments_{std::to_array(dispatch.grid)} {
  sdk::require_arguments(dispatch, program_.signature.bindings, program_.signature.scalars);
  std::vector<std::uint64_t>& words = arguments_.words;
  words.reserve(dispatch.binding_count + dispatch.scalar_count);
  for (const tg_binding& binding : std::span(dispatch.bindings, dispatch.binding_count))
    words.push_back(address_of(binding));
  words.insert(words.end(), dispatch.scalars, dispatch.scalars + dispatch.scalar_count);
}

KernelNode Launch::node() {
  pointers_.resize(arguments_.words.size());
  for (std::size_t i = 0; i < pointers_.size(); ++i) pointers_[i] = &arguments_.words[i];
  return {program_.function, arguments_.grid, program_.signature.group_size,
          program_.signature.shared_bytes, pointers_.data()};
}

void Launch::enqueue(Handle stream) {
  const KernelNode k = node();
  cu().cuLaunchKernel(k.function, k.grid[0], k.grid[1], k.grid[2], k.block[0], k.block[1],
                      k.block[2], k.shared_bytes, stream, k.parameters, nullptr);
}

}  // namespace tg::cuda
