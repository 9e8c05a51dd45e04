// A whole backend, to copy. It emits C, builds that with the system's compiler, and runs it on the
// calling thread. Each "YOUR CHIP" marks where a real driver comes in.
//
// tg/plugin.h states what each function must do. Those here throw on failure, and `sdk::guarded`
// turns that into a status and a message.
#include <sys/utsname.h>
#include <tg/plugin.h>

#include <cstdlib>
#include <cstring>
#include <string>
#include <tg/sdk/entry.hpp>
#include <tg/sdk/host_memory.hpp>
#include <tg/sdk/source_emitter.hpp>
#include <tg/sdk/toolchain.hpp>
#include <vector>

namespace sdk = tg::sdk;

// The handles are yours to define: the core only passes them back.
// YOUR CHIP: a context with its queue, an allocation on the device, and a loaded module.
struct tg_device {
  tg_ticket latest_ticket = 0;
};

struct tg_buffer {
  sdk::HostMemory memory;
};

struct tg_program {
  explicit tg_program(std::string_view blob) : code(blob) {}
  sdk::SharedObject code;
  sdk::CKernel run_group = code.function<sdk::CKernel>(sdk::c_kernel_name);
};

namespace {

/// What DEV calls this plugin.
constexpr const char* plugin_name = "TEMPLATE";

// ---- Compiler ----

/// YOUR CHIP: copy this table, and append a rule for each opcode that your language spells
/// otherwise.
const sdk::Dialect& dialect() { return sdk::c_dialect(); }

/// One program, by name or path. No shell reads it.
std::string c_compiler() {
  const char* chosen = std::getenv("TG_CC");
  return chosen != nullptr && *chosen != '\0' ? chosen : "cc";
}

/// Several threads call this at once, and the core keeps the blob on disk for later processes.
void compile(const tg_target* /*target*/, const tg_kernel* kernel,
             const tg_compile_output* output) {
  const std::string source = sdk::emit_source(*kernel, dialect());
  sdk::write(output->source, source);
  // YOUR CHIP: your compiler, for the target's `arch`. It must not use fast math.
  const std::vector<std::string> command{c_compiler(),
                                         "-std=c99",
                                         "-O2",
                                         "-ffp-contract=off",
                                         "-fno-strict-aliasing",
                                         "-fno-math-errno",
                                         "-fPIC",
                                         "-shared",
                                         "-o",
                                         "kernel.so",
                                         "kernel.c",
                                         "-lm"};
  sdk::write(output->blob, sdk::run_compiler(command, "kernel.c", source, "kernel.so"));
}

// ---- Devices ----

/// All that the core knows of the chip. It sends only kernels that stay within this.
tg_target make_target(const tg_request& request) {
  sdk::require_renderer(request, "C");
  utsname host{};
  uname(&host);
  const std::string arch = host.machine;
  if (*request.arch != '\0' && request.arch != arch) {
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "unknown ARCH '" + std::string(request.arch) + "': the only one is " + arch);
  }
  // YOUR CHIP: start as plainly as this, and declare more once the suite passes.
  tg_target target{};
  target.size = sizeof target;
  sdk::name_target(target, "C", arch);
  sdk::declare_abilities(target, dialect());
  target.index_bits = 64;
  target.cores = 1;
  target.vector_registers = 16;
  target.cache_bytes[0] = 32 << 10;
  target.cache_bytes[1] = 512 << 10;
  target.cache_line_bytes = 64;
  target.max_group_invocations = 1;
  for (std::uint32_t& size : target.max_group_size) size = 1;
  target.binding_alignment = 1;
  target.max_private_bytes = 256 << 10;  // It lies on the caller's stack.
  return target;
}

/// Needs no hardware, so that kernels can be compiled anywhere.
void describe(const tg_request* request, const tg_device_sink* devices) {
  const tg_target target = make_target(*request);
  tg_device_info info{};
  info.size = sizeof info;
  info.rank = TG_RANK_EMULATED;
  info.description = "C on one core of the host";
  info.memory_bytes = sdk::HostMemory::capacity();
  info.target = &target;
  devices->add(devices->context, &info);
}

/// YOUR CHIP: open the driver here, with dlopen. If you cannot, give the reason and the remedy.
void require_driver() {
  if (!sdk::find_program(c_compiler()).empty()) return;
  throw sdk::Failure(TG_NO_DEVICE, "the C compiler '" + c_compiler() +
                                       "' was not found: install one, or name it in TG_CC");
}

void enumerate(const tg_request* request, const tg_device_sink* devices) {
  require_driver();
  describe(request, devices);
}

void open_device(const tg_request* request, std::uint32_t index, tg_device** device) {
  require_driver();
  make_target(*request);  // It refuses a wrong RENDERER or ARCH.
  if (index != 0) throw sdk::Failure(TG_INVALID_ARGUMENT, "there is only device 0");
  *device = new tg_device;
}

void close_device(tg_device* device) { delete device; }

// ---- Allocator ----

/// YOUR CHIP: the driver's allocator, with no pool: the core has one. When memory runs out, throw
/// TG_OUT_OF_MEMORY, as HostMemory does.
void allocate(tg_device* /*device*/, std::uint64_t bytes, tg_buffer** buffer) {
  *buffer = new tg_buffer{sdk::HostMemory(bytes)};
}

void release(tg_device* /*device*/, tg_buffer* buffer) { delete buffer; }

// ---- Launcher ----

void load(tg_device* /*device*/, const void* blob, std::uint64_t bytes, tg_program** program) {
  *program = new tg_program({static_cast<const char*>(blob), bytes});
}

void unload(tg_device* /*device*/, tg_program* program) { delete program; }

void* address(const tg_binding& binding) {
  return binding.bytes == 0 ? nullptr : binding.buffer->memory.data() + binding.offset;
}

/// YOUR CHIP: set the arguments, and launch the grid.
void dispatch(const tg_command& command) {
  std::vector<void*> bindings(command.binding_count);
  for (std::size_t i = 0; i < bindings.size(); ++i) bindings[i] = address(command.bindings[i]);
  std::uint32_t group[3];
  for (group[2] = 0; group[2] < command.grid[2]; ++group[2]) {
    for (group[1] = 0; group[1] < command.grid[1]; ++group[1]) {
      for (group[0] = 0; group[0] < command.grid[0]; ++group[0]) {
        command.program->run_group(bindings.data(), command.scalars, group);
      }
    }
  }
}

/// YOUR CHIP: the driver's copies.
void run(const tg_command& command) {
  const tg_binding* bindings = command.bindings;
  const auto copy = [&](void* to, const void* from) {
    if (bindings[0].bytes > 0) std::memcpy(to, from, bindings[0].bytes);
  };
  switch (command.kind) {
    case TG_COMMAND_DISPATCH: return dispatch(command);
    case TG_COMMAND_UPLOAD: return copy(address(bindings[0]), command.host);
    case TG_COMMAND_DOWNLOAD: return copy(command.host, address(bindings[0]));
    case TG_COMMAND_COPY: return copy(address(bindings[1]), address(bindings[0]));
    default: throw sdk::Failure(TG_INVALID_ARGUMENT, "a command's kind is unknown");
  }
}

/// YOUR CHIP: queue the commands, record an event for the ticket, and return without waiting.
void submit(tg_device* device, const tg_command* commands, std::uint32_t count,
            std::uint32_t /*flags*/, tg_ticket* ticket) {
  // A newer core's commands may be longer than ours.
  const auto* next = reinterpret_cast<const char*>(commands);
  for (; count > 0; --count, next += commands->size) {
    run(*reinterpret_cast<const tg_command*>(next));
  }
  *ticket = ++device->latest_ticket;
}

/// YOUR CHIP: wait for the ticket's event, or throw TG_TIMEOUT. This may run during a `submit`.
void wait_for(tg_device* /*device*/, tg_ticket /*ticket*/, std::uint64_t /*timeout_ns*/) {}

// ---- Entry ----

// The slots that are left out are optional, and the core does without them.
constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<enumerate>,
                                   .open = sdk::guarded<open_device>,
                                   .close = close_device,
                                   .describe = sdk::guarded<describe>};
constexpr tg_allocator_api allocator_api{
    .size = sizeof(tg_allocator_api), .alloc = sdk::guarded<allocate>, .free = release};
constexpr tg_compiler_api compiler_api{.size = sizeof(tg_compiler_api),
                                       .compile = sdk::guarded<compile>};
constexpr tg_launcher_api launcher_api{.size = sizeof(tg_launcher_api),
                                       .load = sdk::guarded<load>,
                                       .unload = unload,
                                       .submit = sdk::guarded<submit>,
                                       .wait = sdk::guarded<wait_for>};

}  // namespace

const tg_plugin* tg_plugin_entry(std::uint32_t /*abi_major*/, std::uint32_t /*abi_minor*/) {
  static const tg_plugin plugin{.size = sizeof(tg_plugin),
                                .abi_major = TG_ABI_MAJOR,
                                .abi_minor = TG_ABI_MINOR,
                                .name = plugin_name,
                                .aliases = "",
                                .version = TG_VERSION,
                                .build_id = sdk::build_id(),
                                .device = &device_api,
                                .allocator = &allocator_api,
                                .compiler = &compiler_api,
                                .launcher = &launcher_api};
  return &plugin;
}
