#include "rig.hpp"

#include <cstring>
#include <memory>
#include <stdexcept>

#include "loader/registry.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::testing {
namespace {

template <typename Slot, typename... Args>
void call(Slot slot, Args... args) {
  loader::Sink error;
  const tg_status status = slot(args..., error.get());
  if (status != TG_OK) throw std::runtime_error(error.cause(status));
}

std::string packed(const Column& column) {
  std::string bytes;
  for (const std::uint64_t& bits : column.bits) {
    bytes.append(reinterpret_cast<const char*>(&bits), element_size(column.dtype));
  }
  return bytes;
}

void unpack(const std::string& bytes, Column& column) {
  const auto size = static_cast<std::size_t>(element_size(column.dtype));
  for (std::size_t i = 0; i < column.bits.size(); ++i) {
    std::memcpy(&column.bits[i], &bytes[i * size], size);
  }
}

tg_command transfer(std::uint32_t kind, const tg_binding& binding, std::string& host) {
  return {.size = sizeof(tg_command),
          .kind = kind,
          .bindings = &binding,
          .binding_count = 1,
          .host = host.data()};
}

}  // namespace

Column Column::of(DType dtype, const std::vector<double>& values) {
  Column column{dtype, {}};
  const int abi = static_cast<int>(dtype);
  for (const double value : values) {
    column.bits.push_back(sdk::is_float(abi)
                              ? sdk::float_to_bits(abi, value)
                              : sdk::low_bits(abi, static_cast<std::int64_t>(value)));
  }
  return column;
}

std::vector<double> Column::values() const {
  std::vector<double> values;
  values.reserve(bits.size());
  const int abi = static_cast<int>(dtype);
  for (const std::uint64_t word : bits) {
    values.push_back(sdk::is_float(abi) ? sdk::float_from_bits(abi, word)
                                        : static_cast<double>(sdk::integer_from_bits(abi, word)));
  }
  return values;
}

const loader::Plugin& plugin_named(const std::string& name) {
  static loader::Registry registry;
  registry.set_folders({loader::bundled_folder()});
  return registry.find(name);
}

tg_target described_target(const std::string& dev) {
  const loader::DevString parsed = loader::parse_dev(dev);
  const tg_request request = parsed.request(0);
  tg_target target{};
  const tg_device_sink sink{&target, [](void* out, const tg_device_info* info) {
                              *static_cast<tg_target*>(out) = *info->target;
                            }};
  call(plugin_named(parsed.name).device.describe, &request, &sink);
  return target;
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
  call(plugin_named(plugin).compiler.compile, &target, &view, &output);
  return {blob.take(), source.take(), assembly.take()};
}

std::vector<std::string> cpu_devices() {
  std::vector<std::string> devices{"CPU"};
#ifdef __x86_64__
  if (described_target("CPU").vector_bytes == 64) devices.emplace_back("CPU::-avx512f");
  devices.emplace_back("CPU::x86_64,x86-64");
#endif
  return devices;
}

std::vector<std::string> with_cpu_devices(std::vector<std::string> devices) {
  for (const std::string& dev : cpu_devices()) devices.push_back(dev);
  return devices;
}

Rig::Rig(const std::string& dev, std::uint32_t threads) {
  const loader::DevString parsed = loader::parse_dev(dev);
  const tg_request request = parsed.request(threads);
  plugin = &plugin_named(parsed.name);
  target = plugin->enumerate(parsed, threads).at(0).target;
  call(plugin->device.open, &request, parsed.index, &device);
}

Rig::~Rig() { plugin->device.close(device); }

tg_program* Rig::load(const std::string& blob) const {
  tg_program* program = nullptr;
  call(plugin->launcher.load, device, blob.data(), blob.size(), &program);
  return program;
}

std::vector<Column> Rig::run(const ir::Kernel& kernel, std::vector<Column> columns,
                             const std::vector<std::uint64_t>& scalars,
                             std::array<std::uint32_t, 3> grid) const {
  const std::shared_ptr<tg_program> program(
      load(compile(plugin->name, target, kernel).blob),
      [&](tg_program* p) { plugin->launcher.unload(device, p); });
  std::vector<std::shared_ptr<tg_buffer>> buffers;
  std::vector<std::string> host(columns.size());
  std::vector<tg_binding> bindings(columns.size());
  std::vector<tg_command> commands;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    host[i] = packed(columns[i]);
    bindings[i] = {.bytes = host[i].size(), .access = TG_READ | TG_WRITE};
    call(plugin->allocator.alloc, device, host[i].size(), &bindings[i].buffer);
    buffers.emplace_back(bindings[i].buffer,
                         [&](tg_buffer* b) { plugin->allocator.free(device, b); });
    commands.push_back(transfer(TG_COMMAND_UPLOAD, bindings[i], host[i]));
  }
  commands.push_back({.size = sizeof(tg_command),
                      .kind = TG_COMMAND_DISPATCH,
                      .bindings = bindings.data(),
                      .scalars = scalars.data(),
                      .binding_count = static_cast<std::uint32_t>(bindings.size()),
                      .scalar_count = static_cast<std::uint32_t>(scalars.size()),
                      .program = program.get(),
                      .grid = {grid[0], grid[1], grid[2]}});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    commands.push_back(transfer(TG_COMMAND_DOWNLOAD, bindings[i], host[i]));
  }
  tg_ticket ticket = 0;
  call(plugin->launcher.submit, device, commands.data(), commands.size(), 0, &ticket);
  call(plugin->launcher.wait, device, ticket, TG_WAIT_FOREVER);
  for (std::size_t i = 0; i < columns.size(); ++i) unpack(host[i], columns[i]);
  return columns;
}

std::vector<Column> Rig::map(std::vector<Column> inputs, int lanes, const Formula& formula) const {
  const std::size_t count = inputs.at(0).bits.size();
  const std::size_t padded = (count + lanes - 1) / lanes * lanes;
  ir::Builder b;
  const ir::Value i =
      b.begin_loop(b.integer(DType::Int64, 0),
                   b.integer(DType::Int64, static_cast<std::int64_t>(padded)), lanes);
  std::vector<Column> columns = std::move(inputs);
  std::vector<ir::Expr> operands;
  int binding = 0;
  for (Column& input : columns) {
    input.bits.resize(padded, input.bits.back());
    operands.push_back({&b, b.load(b.buffer(input.dtype, binding++), i, lanes)});
  }
  for (const ir::Expr& result : formula(operands)) {
    b.store(b.buffer(result.dtype(), binding++), i, b.splat(result.value, lanes));
    columns.push_back({result.dtype(), std::vector<std::uint64_t>(padded)});
  }
  b.end();
  columns = run(b.finish("map"), std::move(columns));
  columns.erase(columns.begin(), columns.begin() + std::ssize(operands));
  for (Column& column : columns) column.bits.resize(count);
  return columns;
}

}  // namespace tg::testing
