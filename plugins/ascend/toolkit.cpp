#include "toolkit.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <mutex>

#include "driver.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/toolchain.hpp"

namespace tg::ascend {
namespace {

/// The first orders the instructions of one pipe. The second keeps a product's rounding.
constexpr const char *auto_sync = "--cce-auto-sync", *no_contraction = "-ffp-contract=off";

std::string build_in_process(const std::string& source) {
  const RuntimeCompiler& compiler = aclrtc();
  // It loads its back end on first use with no lock, and promises nothing about threads.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Handle program = nullptr;
  const auto run = [&](const auto& call, auto... args) {
    const Result code = call.unchecked(args...);
    if (code == api::success) return;
    std::string log;
    if (std::size_t size = 0;
        program != nullptr && compiler.aclrtcGetCompileLogSize.unchecked(program, &size) == 0) {
      log.resize(size);
      compiler.aclrtcGetCompileLog.unchecked(program, log.data());
    }
    throw sdk::Failure(TG_ERROR,
                       fmt::format("{} failed with error {}\n{}", call.name, code, log.c_str()));
  };
  run(compiler.aclrtcCreateProg, &program, source.c_str(), "kernel.asc", 0, nullptr, nullptr);
  const std::unique_ptr<Handle, Result (*)(Handle*)> owner(&program,
                                                           compiler.aclrtcDestroyProg.unchecked);
  std::array options{"--npu-arch=dav-2201", "-O2", auto_sync, no_contraction};
  run(compiler.aclrtcCompileProg, program, options.size(), options.data());
  std::size_t size = 0;
  run(compiler.aclrtcGetBinDataSize, program, &size);
  std::string binary(size, '\0');
  run(compiler.aclrtcGetBinData, program, binary.data());
  return binary;
}

std::string build_with_programs(const std::string& source, const Chip& chip) {
  const char* home = std::getenv("ASCEND_HOME_PATH");
  const std::string root =
      home != nullptr && *home != '\0' ? home : "/usr/local/Ascend/ascend-toolkit/latest";
  const std::string programs = root + "/compiler/ccec_compiler/bin/";
  if (sdk::find_program(programs + "ccec").empty()) {
    throw sdk::Failure(TG_ERROR, fmt::format("the Ascend {} needs {}ccec; install CANN's toolkit, "
                                             "and set ASCEND_HOME_PATH to it",
                                             chip.name, programs));
  }
  const std::string headers = "-I" + root + "/compiler/tikcpp/tikcfw";
  const std::string object = sdk::run_compiler(
      {programs + "ccec", "-c", "-O2", "-std=c++17", "--cce-aicore-only",
       fmt::format("--cce-aicore-arch={}", chip.core.name), auto_sync, no_contraction, headers,
       headers + "/interface", headers + "/impl", "kernel.cce", "-o", "kernel.o"},
      "kernel.cce", source, "kernel.o");
  return sdk::run_compiler(
      {programs + "ld.lld", "-m", "aicorelinux", "-Ttext=0", "kernel.o", "-static", "-o", "kernel"},
      "kernel.o", object, "kernel");
}

}  // namespace

std::string build_binary(const std::string& source, const Chip& chip) {
  return chip.core.is_split ? build_in_process(source) : build_with_programs(source, chip);
}

}  // namespace tg::ascend
