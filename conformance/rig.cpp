#include "rig.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "loader/registry.hpp"
#include "os/path.hpp"
#include "runtime/settings.hpp"
#include "tg/runtime.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::conformance {
namespace {

loader::Registry& registry() {
  static loader::Registry instance;
  instance.set_folders(search_folders());
  return instance;
}

void unpack(std::string_view bytes, Column& column) {
  const auto size = static_cast<std::size_t>(element_size(column.dtype));
  for (std::size_t i = 0; i < column.bits.size(); ++i) {
    std::memcpy(&column.bits[i], &bytes[i * size], size);
  }
}

}  // namespace

Column Column::of(DType dtype, const Values& values) {
  Column column{dtype, {}};
  const int abi = abi_of(dtype);
  for (const double value : values) {
    column.bits.push_back(sdk::is_float(abi)
                              ? sdk::float_to_bits(abi, value)
                              : sdk::low_bits(abi, static_cast<std::int64_t>(value)));
  }
  return column;
}

Column Column::zeros(DType dtype, std::size_t count) {
  return {dtype, std::vector<std::uint64_t>(count)};
}

double Column::value(std::size_t index) const {
  const int abi = abi_of(dtype);
  return sdk::is_float(abi) ? sdk::float_from_bits(abi, bits[index])
                            : static_cast<double>(sdk::integer_from_bits(abi, bits[index]));
}

Values Column::values() const {
  Values values(bits.size());
  for (std::size_t i = 0; i < bits.size(); ++i) values[i] = value(i);
  return values;
}

std::string Column::bytes() const {
  std::string bytes;
  for (const std::uint64_t& word : bits) {
    bytes.append(reinterpret_cast<const char*>(&word), element_size(dtype));
  }
  return bytes;
}

std::string Column::text(std::size_t index) const {
  const int abi = abi_of(dtype);
  if (sdk::is_float(abi)) return fmt::format("{} ({:#x})", value(index), bits[index]);
  return sdk::is_signed(abi) ? std::to_string(sdk::integer_from_bits(abi, bits[index]))
                             : std::to_string(bits[index]);
}

std::vector<std::filesystem::path> search_folders() {
  std::vector<std::filesystem::path> folders = runtime::settings::plugin_path();
  const std::filesystem::path here = loader::bundled_folder().parent_path();
  // Where they are installed, and where they are built.
  if (os::is_windows) folders.push_back(loader::bundled_folder());
  for (const char* libraries : {TG_BIN_TO_LIB, "../lib"}) {
    const std::filesystem::path folder = (here / libraries / "tg").lexically_normal();
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  return folders;
}

const loader::Plugin& plugin_named(const std::string& name) { return registry().find(name); }

const loader::Plugin& add_plugin(tg_plugin_entry_fn entry) {
  registry().add(entry);
  register_plugin(entry);
  return plugin_named(loader::Plugin(entry, "").name);
}

tg_target described_target(const std::string& dev) {
  const loader::DevString parsed = loader::parse_dev(dev);
  return plugin_named(parsed.name).describe(parsed, 0).target;
}

Compiled compile(const std::string& plugin, const tg_target& target, const ir::Kernel& kernel,
                 bool with_text) {
  const ir::Kernel legal = ir::legalize(kernel, target);
  ir::verify(legal, target);
  const tg_kernel view = legal.view();
  loader::Sink blob;
  loader::Sink source;
  loader::Sink assembly;
  const tg_compile_output output{sizeof output, blob.get(), with_text ? source.get() : nullptr,
                                 with_text ? assembly.get() : nullptr};
  call("compile", plugin_named(plugin).compiler.compile, &target, &view, &output);
  return {blob.take(), source.take(), assembly.take()};
}

tg_binding binding_of(tg_buffer* buffer, std::uint64_t offset, std::uint64_t bytes,
                      std::uint32_t access) {
  return {.buffer = buffer, .offset = offset, .bytes = bytes, .access = access};
}

Command Command::upload(tg_binding to, const void* from) {
  to.access = TG_WRITE;
  return {.bindings = {to}, .kind = TG_COMMAND_UPLOAD, .host = const_cast<void*>(from)};
}

Command Command::download(tg_binding from, void* to) {
  from.access = TG_READ;
  return {.bindings = {from}, .kind = TG_COMMAND_DOWNLOAD, .host = to};
}

Command Command::copy(tg_binding from, tg_binding to) {
  from.access = TG_READ;
  to.access = TG_WRITE;
  return {.bindings = {from, to}, .kind = TG_COMMAND_COPY};
}

tg_command Command::view() const {
  return {.size = sizeof(tg_command),
          .kind = kind,
          .bindings = bindings.data(),
          .scalars = scalars.data(),
          .binding_count = static_cast<std::uint32_t>(bindings.size()),
          .scalar_count = static_cast<std::uint32_t>(scalars.size()),
          .program = program,
          .host = host,
          .workspace = workspace,
          .grid = {grid[0], grid[1], grid[2]}};
}

std::vector<tg_command> views_of(const std::vector<Command>& commands) {
  std::vector<tg_command> views;
  for (const Command& command : commands) views.push_back(command.view());
  return views;
}

Rig::Rig(const std::string& dev, std::uint32_t threads) {
  const loader::DevString parsed = loader::parse_dev(dev);
  const tg_request request = parsed.request(threads);
  plugin = &plugin_named(parsed.name);
  const std::vector<loader::DeviceInfo> devices = plugin->enumerate(parsed, threads);
  call("open", plugin->device.open, &request, parsed.index, &device);
  target = devices.at(parsed.index).target;
}

Rig::~Rig() { plugin->device.close(device); }

Rig::Buffer Rig::alloc(std::uint64_t bytes) const {
  tg_buffer* buffer = nullptr;
  call("alloc", plugin->allocator.alloc, device, bytes, &buffer);
  return {buffer, [this](tg_buffer* dead) { plugin->allocator.free(device, dead); }};
}

Rig::Buffer Rig::buffer_with(const std::string& bytes) const {
  Buffer buffer = alloc(bytes.size());
  finish(Command::upload(binding_of(buffer.get(), 0, bytes.size()), bytes.data()));
  return buffer;
}

std::string Rig::read(const Buffer& buffer, std::uint64_t bytes, std::uint64_t offset) const {
  std::string host(bytes, '\0');
  finish(Command::download(binding_of(buffer.get(), offset, bytes), host.data()));
  return host;
}

Rig::Program Rig::load(const std::string& blob) const {
  tg_program* program = nullptr;
  call("load", plugin->launcher.load, device, blob.data(), blob.size(), &program);
  return {program, [this](tg_program* dead) { plugin->launcher.unload(device, dead); }};
}

Rig::Program Rig::build(const ir::Kernel& kernel) const {
  return load(compile(plugin->name, target, kernel).blob);
}

tg_ticket Rig::submit(const std::vector<Command>& commands, std::uint32_t flags) const {
  const std::vector<tg_command> views = views_of(commands);
  tg_ticket ticket = 0;
  call("submit", plugin->launcher.submit, device, views.data(), views.size(), flags, &ticket);
  return ticket;
}

void Rig::wait(tg_ticket ticket) const {
  call("wait", plugin->launcher.wait, device, ticket, TG_WAIT_FOREVER);
}

std::vector<Column> Rig::run(const ir::Kernel& kernel, std::vector<Column> bindings,
                             const std::vector<std::uint64_t>& scalars, Grid grid) const {
  const Program program = build(kernel);
  return run({.program = program.get(), .scalars = scalars, .grid = grid}, kernel.binding_access,
             std::move(bindings));
}

std::vector<Column> Rig::run(Command dispatch, const std::vector<std::uint32_t>& access,
                             std::vector<Column> bindings) const {
  const std::string guard(std::max(target.binding_alignment, 256U), '\xA5');
  std::vector<Buffer> buffers;
  for (std::size_t i = 0; i < access.size(); ++i) {
    const std::string bytes = bindings.at(i).bytes();
    buffers.push_back(buffer_with(guard + bytes + guard));
    dispatch.bindings.push_back(
        binding_of(buffers[i].get(), guard.size(), bytes.size(), access[i]));
  }
  finish(dispatch);
  for (std::size_t i = 0; i < access.size(); ++i) {
    const std::string whole = read(buffers[i], dispatch.bindings[i].bytes + 2 * guard.size());
    const std::string bytes = whole.substr(guard.size(), dispatch.bindings[i].bytes);
    const char* fault = !whole.starts_with(guard) ? "before the start of"
                        : !whole.ends_with(guard) ? "past the end of"
                        : access[i] == TG_READ && bytes != bindings[i].bytes() ? "into read-only"
                                                                               : nullptr;
    if (fault != nullptr) {
      throw std::runtime_error(
          fmt::format("the dispatch wrote {} binding {}, which has {} bytes at offset {}", fault, i,
                      bytes.size(), guard.size()));
    }
    unpack(bytes, bindings[i]);
  }
  return bindings;
}

}  // namespace tg::conformance
