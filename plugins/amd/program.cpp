#include "program.hpp"

#include <elf.h>

#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_device.hpp"

tg_program::tg_program(std::string_view blob, std::uint32_t shared_bytes)
    : signature(tg::sdk::Signature::take_last(blob)), code_object(blob) {
  using namespace tg::amd;
  // HIP is told no size, and trusts the file's own tables.
  const auto header = tg::sdk::read_at<Elf64_Ehdr>(blob, 0);
  if (!blob.starts_with(ELFMAG) || header.e_machine != EM_AMDGPU)
    throw tg::sdk::Failure(TG_INVALID_ARGUMENT, "a compiled kernel is no code object");
  tg::sdk::bytes_at(blob, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  signature.require(signature.shared_bytes, shared_bytes, "bytes of shared memory");

  Handle loaded = nullptr;
  check(hip().hipModuleLoadData.unchecked(&loaded, code_object.data()),
        std::string("hipModuleLoadData of ") + signature.entry.data());
  module = tg::sdk::own(loaded, hip().hipModuleUnload);
  hip().hipModuleGetFunction(&function, loaded, signature.entry.data());
  int threads = 0;
  hip().hipFuncGetAttribute(&threads, api::most_threads, function);
  signature.require(signature.threads(), threads, "threads");
}

namespace tg::amd {

Launch::Launch(const tg_command& dispatch)
    : arguments_(sdk::Arguments::of(dispatch)),
      argument_bytes_(arguments_.words.size() * sizeof(std::uint64_t)),
      extra_{pointer(arguments_mark), arguments_.words.data(), pointer(size_mark), &argument_bytes_,
             pointer(end_mark)},
      node_{.block = dispatch.program->signature.group_size,
            .extra = extra_.data(),
            .function = dispatch.program->function,
            .grid = arguments_.grid} {
  const sdk::Signature& signature = dispatch.program->signature;
  sdk::require_arguments(dispatch, signature.bindings, signature.scalars);
}

}  // namespace tg::amd
