// lld, in this process.
#include <lld/Common/Driver.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "compiler.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/toolchain.hpp"

LLD_HAS_DRIVER(elf)

/// CMakeLists.txt sends the calls here that lld is better off without.
extern "C" void tg_do_nothing() {}

namespace tg::amd {

std::string link(std::string_view object) {
  // lld makes its output only as a file in a folder.
  const sdk::ScratchFolder folder;
  const std::string input = folder.write("kernel.o", object);
  const std::string output = folder.path() + "/kernel.hsaco";
  // It keeps its state in globals.
  static std::mutex mutex;
  static bool can_run = true;
  const std::scoped_lock lock(mutex);
  if (!can_run) throw sdk::Failure(TG_ERROR, "lld cannot run again after its earlier failure");
  std::string messages;
  llvm::raw_string_ostream log(messages);
  // Local symbols would bring in the path of the input, which differs each time.
  const lld::Result result = lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--discard-all",
                                           "--threads=1", input.c_str(), "-o", output.c_str()},
                                          log, log, {{lld::Gnu, &lld::elf::link}});
  can_run = result.canRunAgain;
  if (result.retCode != 0) throw sdk::Failure(TG_ERROR, messages);
  return folder.read("kernel.hsaco");
}

}  // namespace tg::amd
