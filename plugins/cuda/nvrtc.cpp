#include "nvrtc.hpp"

#include <memory>
#include <vector>

#include "api.hpp"
#include "tg/sdk/driver_library.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::cuda {
namespace {

struct Nvrtc {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TG_DECLARE(name, ...) Result (*name)(__VA_ARGS__);
  TG_NVRTC_CALLS(TG_DECLARE)  // NOLINT(readability-identifier-naming)
#undef TG_DECLARE
};

/// The newest that serves the chip, even if the process has an older one already.
sdk::DriverLibrary nvrtc_library(const Chip& chip) {
  const std::string remedy = "or use the renderer LLVM";
  if (chip.capability < turing) {
    return {"libnvrtc.so.12",
            "CUDA 13 dropped " + chip.name() + ", so install NVRTC 12, " + remedy};
  }
  try {
    return {"libnvrtc.so.13", "install NVRTC again, " + remedy};
  } catch (const sdk::Failure&) {
    return {"libnvrtc.so.12", "install that or libnvrtc.so.13, " + remedy};
  }
}

Nvrtc open_nvrtc(const Chip& chip) {
  const sdk::DriverLibrary library = nvrtc_library(chip);
  Nvrtc nvrtc{};
#define TG_FIND(name, ...) library.find(nvrtc.name, #name);
  TG_NVRTC_CALLS(TG_FIND)
#undef TG_FIND
  return nvrtc;
}

void check_nvrtc(Result code) {
  if (code != 0) throw sdk::Failure(TG_ERROR, "NVRTC failed with error " + std::to_string(code));
}

std::pair<int, int> version_of(const Nvrtc& nvrtc) {
  std::pair<int, int> version;
  check_nvrtc(nvrtc.nvrtcVersion(&version.first, &version.second));
  return version;
}

}  // namespace

std::string nvrtc_version_for(const Chip& chip) {
  const auto [major, minor] = version_of(open_nvrtc(chip));
  return std::to_string(major) + "." + std::to_string(minor);
}

std::string compile_with_nvrtc(const Chip& chip, const std::string& source) {
  const Nvrtc nvrtc = open_nvrtc(chip);
  Handle program = nullptr;
  check_nvrtc(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "tg.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Handle, Result (*)(Handle*)> owner(&program, nvrtc.nvrtcDestroyProgram);
  const auto text = [&](auto get_size, auto get) {
    std::size_t size = 0;
    check_nvrtc(get_size(program, &size));
    std::string bytes(size + 1, '\0');
    check_nvrtc(get(program, bytes.data()));
    return bytes.erase(bytes.find('\0'));
  };
  const std::string arch = "--gpu-architecture=compute_" + std::to_string(chip.capability);
  std::vector options{arch.c_str(), "--std=c++17", "--fmad=false", "--disable-warnings"};
  // Its own cache would start the driver.
  if (version_of(nvrtc) >= std::pair(12, 9)) options.push_back("--no-cache");
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != 0) {
    throw sdk::Failure(TG_ERROR,
                       "NVRTC: " + text(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog));
  }
  return text(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
}

}  // namespace tg::cuda
