#include "compiler.hpp"

#include "tg/sdk/blob.hpp"

namespace tg::webgpu {
namespace {

/// Gives an imm of 1 to each MULADD that adds a term to a variable's sum. The dialect lets the
/// driver reorder those, and so a matrix product's inner loop is nothing but multiply-adds.
std::vector<tg_inst> mark_sums(std::span<const tg_inst> original) {
  std::vector insts(original.begin(), original.end());
  const auto adds_to = [&](std::uint32_t at) {
    while (insts[at].op == TG_OP_MULADD) at = insts[at].args[2];
    return insts[at].op == TG_OP_GET ? insts[at].args[0] : TG_NO_VALUE;
  };
  for (const tg_inst& inst : original) {
    if (inst.op != TG_OP_SET || adds_to(inst.args[1]) != inst.args[0]) continue;
    for (auto at = inst.args[1]; insts[at].op == TG_OP_MULADD; at = insts[at].args[2])
      insts[at].imm = 1;
  }
  return insts;
}

}  // namespace

void compile(const tg_target* /*target*/, const tg_kernel* kernel,
             const tg_compile_output* output) {
  Signature signature{.bindings = kernel->binding_count, .scalars = kernel->scalar_count};
  if (signature.bindings > most_bindings || signature.scalars > most_scalars)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a kernel has too many bindings or scalars");
  for (std::uint32_t i = 0; i < signature.bindings; ++i) {
    if ((kernel->binding_access[i] & TG_WRITE) != 0) signature.written |= 1U << i;
  }
  const std::vector<tg_inst> insts = mark_sums(sdk::instructions(*kernel));
  tg_kernel marked = *kernel;
  marked.insts = insts.data();
  std::string source = sdk::emit_source(marked, dialect());
  if (signature.scalars > 0) {
    source += "@group(0) @binding(" + std::to_string(scalars_binding) +
              ") var<uniform> scalars: array<vec4u, " +
              std::to_string(signature.scalar_bytes() / 16) + ">;\n";
  }
  sdk::write(output->source, source);
  std::string blob;
  sdk::append_bytes(blob, signature);
  sdk::write(output->blob, blob + source);
}

}  // namespace tg::webgpu
