// The CPU plugin without LLVM, which runs saved programs and compiles nothing.
#include "compiler.hpp"
#include "host.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::cpu {

Description describe_chip(const char* arch, std::uint32_t cores, bool /*must_run*/) {
  if (*arch != '\0')
    throw sdk::Failure(TG_INVALID_ARGUMENT, "this CPU plugin has no compiler, so it takes no ARCH");
  // It allows whatever a blob may use, since each blob is checked against the host as it loads.
  tg_target target = plain_target(cores);
  target.dtypes |= 1U << TG_F16;
  sdk::add_op(target, TG_OP_SCALE);
  sdk::name_target(target, "LLVM", host_family);
  return {std::string(host_family) + " with no compiler", target};
}

void compile(const tg_target* /*target*/, const tg_kernel* /*kernel*/,
             const tg_compile_output* /*output*/) {
  throw sdk::Failure(TG_DECLINED,
                     "this CPU plugin was built without LLVM, and only runs saved programs");
}

}  // namespace tg::cpu
