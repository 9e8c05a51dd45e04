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
  check_explaining(
      code, load.name,
      code == api::ptx_too_new
          ? "the driver is older than the compiler; update it, or use an older ARCH and the "
            "renderer LLVM"
          : "the driver did not take " + entry + "\n" + log.data());
  return sdk::own(module, cu().cuModuleUnload);
}

}  // namespace

tg_program load_program(std::string_view blob, std::uint32_t shared_bytes) {
  tg_program program{sdk::take<sdk::Signature>(blob)};
  sdk::Signature& signature = program.signature;
  signature.entry.back() = '\0';
  const std::string entry = signature.entry.data();
  signature.require(signature.shared_bytes, shared_bytes, "bytes of shared memory");
  program.module = load_module(std::string(blob), entry);
  cu().cuModuleGetFunction(&program.function, program.module.get(), entry.c_str());
  int threads = 0;
  cu().cuFuncGetAttribute(&threads, api::most_threads, program.function);
  signature.require(signature.threads(), threads, "threads");
  cu().cuFuncSetAttribute(program.function, api::dynamic_shared_bytes,
                          static_cast<int>(signature.shared_bytes));
  return program;
}

Launch::Launch(const tg_command& dispatch)
    : program_(*dispatch.program), arguments_(sdk::Arguments::of(dispatch)) {
  sdk::require_arguments(dispatch, program_.signature.bindings, program_.signature.scalars);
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
