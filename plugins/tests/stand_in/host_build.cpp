#include "host_build.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "tg/sdk/toolchain.hpp"

namespace stand_in {
namespace {

namespace fs = std::filesystem;

/// Empty if there is no such file.
std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

std::string own_library() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&own_library), &library);
  return fs::weakly_canonical(library.dli_fname);
}

void keep(const fs::path& file, const std::string& bytes) {
  static std::atomic<int> count = 0;
  const fs::path draft = fmt::format("{}.{}.{}", file.string(), getpid(), ++count);
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  if (std::ofstream(draft, std::ios::binary) << bytes << std::flush)
    fs::rename(draft, file, ignored);
}

}  // namespace

std::string build_for_host(const std::string& source, const std::string& headers,
                           const std::vector<std::string>& options) {
  std::vector<std::string> command{TG_CLANG,
                                   "-c",
                                   "-fPIC",
                                   "-fno-exceptions",
                                   "-nostdinc",
                                   "-I",
                                   headers,
                                   "-funwind-tables",
                                   "-fno-rtti",
                                   "-o",
                                   "kernel.o",
                                   "-ffp-contract=off",
                                   "-fno-strict-aliasing"};
  command.insert(command.end(), options.begin(), options.end());
  command.emplace_back("kernel.cpp");
  std::string key = source;
  for (const std::string& word : command) key += word;
  for (const fs::path& header : std::set<fs::path>(fs::directory_iterator(headers), {}))
    key += contents_of(header);
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  const fs::path file = fmt::format("{}/{:016x}{:016x}", TG_HOST_BUILDS, hash.high64, hash.low64);
  std::string built = contents_of(file);
  if (!built.empty()) return built;
  built = tg::sdk::run_compiler(
      {TG_LINKER, "-shared", "-s", "--eh-frame-hdr", "-z", "noseparate-code", "kernel.o",
       own_library(), "-o", "kernel.so"},
      "kernel.o", tg::sdk::run_compiler(command, "kernel.cpp", source, "kernel.o"), "kernel.so");
  keep(file, built);
  return built;
}

}  // namespace stand_in
