// The stand-in device of --compile-only.
#include <algorithm>
#include <cstring>

#include "io/file.hpp"
#include "os/path.hpp"
#include "subject.hpp"
#include "suite.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::conformance {
namespace {

struct StandIn {
  const loader::Plugin* plugin = nullptr;
  const loader::Plugin* ref = nullptr;
  tg_target target{};
  std::filesystem::path folder;
  tg_device_api device{};
  tg_compiler_api compiler{};
  tg_plugin table{};
} stand_in;

/// The ABI does not name a plugin's formats, so they are told by their marks.
const char* suffix_of(std::string_view bytes, const char* otherwise) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\x03\x02\x23\x07")) return ".spv";
  if (bytes.starts_with("MTLB")) return ".metallib";
  if (bytes.starts_with("BC\xC0\xDE")) return ".bc";
  if (bytes.starts_with("\177ELF") && bytes.size() >= 20) {
    const std::string_view machine = bytes.substr(18, 2);
    if (machine == "\xE0\0"sv) return ".hsaco";
    if (machine == "\xBE\0"sv) return ".cubin";
    return bytes[16] == 3 ? ".so" : ".o";
  }
  if (bytes.substr(0, bytes.size() - 1).find('\0') != std::string_view::npos) return otherwise;
  constexpr std::array<std::pair<const char*, const char*>, 9> marks{{{".address_size", ".ptx"},
                                                                      {"target triple", ".ll"},
                                                                      {"OpCapability", ".spvasm"},
                                                                      {"@compute", ".wgsl"},
                                                                      {"metal_stdlib", ".metal"},
                                                                      {"__aicore__", ".cce"},
                                                                      {"__global__", ".cu"},
                                                                      {"__kernel", ".cl"},
                                                                      {"#include", ".c"}}};
  for (const auto& [mark, suffix] : marks) {
    if (bytes.find(mark) != std::string_view::npos) return suffix;
  }
  return otherwise;
}

/// Has the plugin compile through `slot`, and writes what it yields.
tg_status compile_and_dump(const tg_kernel& kernel,
                           const std::function<tg_status(const tg_compile_output*)>& slot) {
  loader::Sink blob;
  loader::Sink source;
  loader::Sink assembly;
  const tg_compile_output output{sizeof output, blob.get(), source.get(), assembly.get()};
  const tg_status status = slot(&output);
  if (status != TG_OK || stand_in.folder.empty()) return status;
  // Names repeat, and so the kernel's hash tells them apart.
  const std::size_t hash = std::hash<std::string>{}(sdk::to_text(kernel));
  std::vector<std::string> suffixes;
  for (const auto& [sink, otherwise] :
       {std::pair{&blob, ".bin"}, {&source, ".txt"}, {&assembly, ".s"}}) {
    const std::string bytes = sink->take();
    if (bytes.empty()) continue;
    std::string suffix = suffix_of(bytes, otherwise);
    if (std::ranges::count(suffixes, suffix) > 0) suffix += otherwise;
    suffixes.push_back(suffix);
    io::AtomicFile file(
        os::to_utf8(stand_in.folder / fmt::format("{}-{:016x}{}", kernel.name, hash, suffix)));
    file.write(std::as_bytes(std::span(bytes)));
    file.commit();
  }
  return status;
}

tg_status compile_twice(const tg_target* target, const tg_kernel* kernel,
                        const tg_compile_output* output, const tg_sink* error) try {
  const tg_status status = compile_and_dump(*kernel, [&](const tg_compile_output* dumped) {
    return stand_in.plugin->compiler.compile(target, kernel, dumped, error);
  });
  return status == TG_OK ? stand_in.ref->compiler.compile(target, kernel, output, error) : status;
} catch (...) {
  return sdk::report_exception(error);
}

tg_status claim_twice(const tg_target* target, const tg_kernel* kernel, tg_claim* claim,
                      const tg_compile_output* output, const tg_sink* error) try {
  const tg_status status = compile_and_dump(*kernel, [&](const tg_compile_output* dumped) {
    tg_claim unused = *claim;
    return stand_in.plugin->compiler.claim(target, kernel, &unused, dumped, error);
  });
  if (status != TG_OK) return status;
  tg_target claiming = *target;
  sdk::name_target(claiming, "IR", "claim");
  return stand_in.ref->compiler.claim(&claiming, kernel, claim, output, error);
} catch (...) {
  return sdk::report_exception(error);
}

tg_status enumerate_stand_in(const tg_request* /*request*/, const tg_device_sink* devices,
                             const tg_sink* /*error*/) {
  const tg_device_info info{sizeof info, TG_RANK_INTERPRETER, "compiled only, and run on REF", 0,
                            &stand_in.target};
  devices->add(devices->context, &info);
  return TG_OK;
}

}  // namespace

std::string attach_compile_only(const std::string& dev, const std::string& dump_folder) {
  const loader::DevString parsed = loader::parse_dev(dev);
  const loader::Plugin& plugin = plugin_named(parsed.name);
  const loader::Plugin& ref = plugin_named("REF");
  if (!dump_folder.empty()) std::filesystem::create_directories(os::to_path(dump_folder));
  stand_in = {.plugin = &plugin,
              .ref = &ref,
              .target = plugin.describe(parsed, 0).target,
              .folder = os::to_path(dump_folder),
              .device = {.size = sizeof(tg_device_api),
                         .enumerate = enumerate_stand_in,
                         .open = ref.device.open,
                         .close = ref.device.close},
              .compiler = {.size = sizeof(tg_compiler_api),
                           .compile = compile_twice,
                           .claim = plugin.compiler.claim != nullptr ? claim_twice : nullptr},
              .table = *ref.entry(TG_ABI_MAJOR, TG_ABI_MINOR)};
  stand_in.table.name = "COMPILE_ONLY";
  stand_in.table.device = &stand_in.device;
  stand_in.table.compiler = &stand_in.compiler;
  return add_plugin(
             [](std::uint32_t, std::uint32_t) -> const tg_plugin* { return &stand_in.table; })
      .name;
}

}  // namespace tg::conformance
