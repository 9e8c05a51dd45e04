// Runs source in a vendor's own language, through a plugin's C table.
#pragma once

#include "rig.hpp"

namespace tg::conformance {

/// Returns the bindings as the kernel leaves them. `signature` has no instructions.
inline std::vector<Column> run_source(const Rig& rig, const char* language,
                                      const std::string& source, const ir::Kernel& signature,
                                      std::vector<Column> bindings,
                                      const std::vector<std::uint64_t>& scalars, Grid grid) {
  const tg_kernel view = signature.view();
  loader::Sink blob;
  const tg_compile_output output{sizeof output, blob.get()};
  call("compile_source", rig.plugin->compiler.compile_source, &rig.target, language, source.c_str(),
       &view, &output);
  const Rig::Program program = rig.load(blob.take());
  return rig.run({.program = program.get(), .scalars = scalars, .grid = grid},
                 signature.binding_access, std::move(bindings));
}

}  // namespace tg::conformance
