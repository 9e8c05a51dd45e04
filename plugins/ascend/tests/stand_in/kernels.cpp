// aclrtc, and AscendCL's binaries and launches.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "binary.hpp"
#include "host_build.hpp"
#include "runtime.hpp"

namespace model {
namespace {

constexpr int bad_option = 176002, compile_error = 176003;
constexpr std::size_t most_words = 128;

struct Program {
  std::string source, binary, log;
};

struct Binary : Object {
  Binary(std::string_view code, CoreKind core) : object(code), kind(core) {}

  tg::sdk::SharedObject object;
  CoreKind kind;
};

struct Function : Object {
  std::string name;
  std::weak_ptr<Binary> binary;
  void* entry = nullptr;
};

struct LoadOptions {
  struct Option {
    int type;
    std::array<std::uint32_t, 4> value;
  };
  const Option* options;
  std::size_t count;
};

CoreKind kind_of(const LoadOptions& options) {
  require(options.count == 1 && options.options->type == 2, "a binary is loaded with no magic");
  const std::uint32_t magic = options.options->value[0];
  if (magic == 0x43554245) return whole_core;
  require(soc().is_split && (magic == 0x41415246 || magic == 0x41494343),
          "{} has no cores for this magic", soc().core);
  return magic == 0x41415246 ? vector_core : cube_core;
}

/// Every parameter is one word, and the host's convention lets a function ignore those at the end.
template <std::size_t... Positions>
void call_entry(void* entry, const std::vector<std::uint64_t>& words,
                std::index_sequence<Positions...> /*positions*/) {
  reinterpret_cast<void (*)(decltype(Positions)...)>(entry)(
      (Positions < words.size() ? words[Positions] : 0)...);
}

void run_kernel(const Function& function, const std::vector<std::uint64_t>& words,
                std::uint32_t blocks) try {
  const std::shared_ptr<Binary> binary = function.binary.lock();
  require(binary != nullptr, "its binary was unloaded before it ran");
  Launch launch{soc(), binary->kind, blocks, {}, runtime().cores_started + 1};
  runtime().cores_started += blocks;
  for (const std::uint64_t word : words) {
    if (Allocation* allocation = allocation_of(std::bit_cast<const void*>(word), 1))
      launch.allocations.push_back(allocation);
  }
  controls().counters.most_cores = std::max<std::int64_t>(controls().counters.most_cores, blocks);
  for (long index = blocks; index-- > 0;) {
    const Core running_core(launch, index);
    call_entry(function.entry, words, std::make_index_sequence<most_words>());
    core().finish();
  }
} catch (const std::logic_error& broken) {
  throw std::logic_error(function.name + ": " + broken.what());
}

}  // namespace

std::string build_binary(const std::string& source, const std::string& core) {
  return core + '\n' +
         stand_in::build_for_host(
             source, TG_MODEL_HEADERS,
             {"-std=c++17", "-O0", "-fno-math-errno", "-Werror=constant-conversion"});
}

// NOLINTBEGIN(readability-identifier-naming)
/// It is not safe for several threads.
static std::atomic<bool> compiler_is_busy = false;

TG_EXPORT int aclrtcCreateProg(Program** program, const char* source, const char* /*name*/,
                               int /*header_count*/, const char** /*headers*/,
                               const char** /*names*/) {
  if (compiler_is_busy.exchange(true)) return compile_error;
  *program = new Program{source};
  return 0;
}

TG_EXPORT int aclrtcCompileProg(Program* program, int count, const char** options) try {
  if (std::count(options, options + count, std::string_view("--npu-arch=dav-2201")) != 1)
    return bad_option;
  program->binary = build_binary(program->source, "dav-c220");
  return 0;
} catch (const std::exception& error) {
  program->log = error.what();
  return compile_error;
}

TG_EXPORT int aclrtcDestroyProg(Program** program) {
  delete std::exchange(*program, nullptr);
  compiler_is_busy = false;
  return 0;
}

TG_EXPORT int aclrtcGetBinDataSize(Program* program, std::size_t* size) {
  *size = program->binary.size();
  return 0;
}

TG_EXPORT int aclrtcGetBinData(Program* program, char* binary) {
  std::ranges::copy(program->binary, binary);
  return 0;
}

TG_EXPORT int aclrtcGetCompileLogSize(Program* program, std::size_t* size) {
  *size = program->log.size() + 1;
  return 0;
}

TG_EXPORT int aclrtcGetCompileLog(Program* program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return 0;
}

TG_EXPORT int aclrtBinaryLoadFromData(const char* data, std::size_t bytes,
                                      const LoadOptions* options, void** binary) {
  return serve([&] {
    const std::string_view all(data, bytes);
    const std::string core = std::string(soc().core) + '\n';
    require(all.starts_with(core), "a binary is for another chip than {}", soc_name());
    create(binary, std::make_shared<Binary>(all.substr(core.size()), kind_of(*options)));
  });
}

TG_EXPORT int aclrtBinaryGetFunction(void* handle, const char* name, void** result) {
  return serve([&] {
    const auto binary = find<Binary>(handle);
    void* entry = nullptr;
    try {
      entry = binary->object.function<void*>(name);
    } catch (const std::runtime_error& missing) {
      throw Refusal{invalid_parameter, missing.what()};
    }
    auto& function = create<Function>(result);
    function.name = name;
    function.binary = binary;
    function.entry = entry;
  });
}

TG_EXPORT int aclrtBinaryUnLoad(void* handle) {
  return serve([&] {
    const auto binary = find<Binary>(handle);
    std::erase_if(runtime().objects, [&](const auto& entry) {
      const auto* function = dynamic_cast<const Function*>(entry.second.get());
      return entry.second == binary || (function != nullptr && function->binary.lock() == binary);
    });
  });
}

TG_EXPORT int aclrtLaunchKernelWithHostArgs(void* handle, std::uint32_t blocks, void* stream,
                                            void* config, const std::uint64_t* arguments,
                                            std::size_t bytes, void* /*placeholders*/,
                                            std::size_t placeholder_count) {
  return serve([&] {
    require(blocks >= 1 && blocks <= 65535, "a launch has {} blocks", blocks);
    require_modelled(config == nullptr && placeholder_count == 0 && bytes % 8 == 0 &&
                     bytes <= 8 * most_words);
    find<Stream>(stream)->work.emplace_back(
        [function = find<Function>(handle), blocks,
         words = std::vector(arguments, arguments + bytes / 8)] {
          run_kernel(*function, words, blocks);
        });
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace model
