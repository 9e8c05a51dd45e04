// Buffers and transfers. Each command is submitted alone and waited for.
#include <algorithm>
#include <cstring>

#include "bytes.hpp"
#include "optional_slot.hpp"

namespace tg::conformance {
namespace {

void check_round_trip(const Rig& rig, std::initializer_list<std::uint64_t> sizes) {
  for (const std::uint64_t size : sizes) {
    const std::string bytes = noise_bytes(size, size);
    expect_bytes(rig.read(rig.buffer_with(bytes), size), bytes, "uploaded and downloaded");
  }
}

void check_buffers_are_apart(const Rig& rig) {
  std::vector<Rig::Buffer> buffers(200);
  const auto contents = [](unsigned i) { return noise_bytes(1 + i * 37 % 500, i); };
  // The second round fills the holes that it makes.
  for (const unsigned step : {1, 3}) {
    for (unsigned i = 0; i < buffers.size(); i += step) buffers[i].reset();
    for (unsigned i = 0; i < buffers.size(); i += step) buffers[i] = rig.buffer_with(contents(i));
  }
  for (unsigned i = 0; i < buffers.size(); ++i) {
    expect_bytes(rig.read(buffers[i], contents(i).size()), contents(i),
                 fmt::format("buffer {} of 200", i));
  }
}

/// Moves part of a buffer, at offsets that are odd multiples of `unit`. A binding is never empty,
/// so empty tensors are left to the tiers that go through the core.
void check_parts(const Rig& rig, std::uint32_t kind, std::uint64_t unit,
                 std::initializer_list<std::uint64_t> sizes) {
  const std::uint64_t whole = 7 * unit + 1100;
  const std::string source = noise_bytes(whole, 1);
  const std::string before = noise_bytes(whole, 2);
  for (const std::uint64_t size : sizes) {
    for (const auto& [from, to] : {std::pair{unit, 3 * unit}, {7 * unit, 0}, {0, unit}}) {
      const Rig::Buffer input = rig.buffer_with(source);
      const Rig::Buffer output = rig.buffer_with(before);
      const tg_binding read = binding_of(input.get(), from, size);
      const tg_binding written = binding_of(output.get(), to, size);
      std::string host = before;
      rig.finish(kind == TG_COMMAND_UPLOAD ? Command::upload(written, &source[from])
                 : kind == TG_COMMAND_COPY ? Command::copy(read, written)
                                           : Command::download(read, &host[to]));
      expect_bytes(
          kind == TG_COMMAND_DOWNLOAD ? host : rig.read(output, whole),
          std::string(before).replace(to, size, source, from, size),
          fmt::format("after moving {} bytes from offset {} to offset {}", size, from, to));
    }
  }
}

void check_copy_within(const Rig& rig) {
  const std::uint64_t half = std::max(rig.target.binding_alignment, 64U);
  const std::string bytes = noise_bytes(2 * half, 3);
  const Rig::Buffer buffer = rig.buffer_with(bytes);
  rig.finish(
      Command::copy(binding_of(buffer.get(), half, half), binding_of(buffer.get(), 0, half)));
  expect_bytes(rig.read(buffer, 2 * half), bytes.substr(half) + bytes.substr(half),
               "after copying a buffer's second half to its first");
}

void check_out_of_memory(const Rig& rig) {
  const std::string bytes = noise_bytes(1000, 4);
  const Rig::Buffer earlier = rig.buffer_with(bytes);
  // The last two wrap round if they are cut to 32 bits, or rounded up.
  for (const std::uint64_t size : {1ULL << 50, (1ULL << 50) + 64, ~0ULL}) {
    tg_buffer* buffer = nullptr;
    loader::Sink error;
    const tg_status status = rig.plugin->allocator.alloc(rig.device, size, &buffer, error.get());
    expect(status == TG_OUT_OF_MEMORY, "alloc of {} bytes returned {}, not TG_OUT_OF_MEMORY", size,
           status);
    expect(!error.take().empty(), "alloc failed without writing a cause");
  }
  expect_bytes(rig.read(earlier, bytes.size()), bytes, "a buffer from before the failure");
  check_round_trip(rig, {1 << 20});
}

void check_host_pointer(const Rig& rig) {
  const auto host_pointer = rig.plugin->allocator.host_pointer;
  if (host_pointer == nullptr) throw Skip{"the plugin has no host_pointer slot"};
  const std::string first = noise_bytes(5000, 5);
  const std::string second = noise_bytes(5000, 6);
  const Rig::Buffer buffer = rig.buffer_with(first);
  auto* const start = static_cast<char*>(host_pointer(rig.device, buffer.get()));
  if (start == nullptr) throw Skip{"a buffer has no address on the host"};
  expect(reinterpret_cast<std::uintptr_t>(start) % 8 == 0,
         "the address is not aligned for a double");
  expect_bytes({start, first.size()}, first, "read through the host pointer");
  std::ranges::copy(second, start);
  expect_bytes(rig.read(buffer, second.size()), second, "written through the host pointer");
  expect(host_pointer(rig.device, buffer.get()) == start, "the buffer's address has changed");
}

/// What is left of `memory` after `skipped` bytes.
Rig::Buffer import_rest(const Rig& rig, tg_native_memory memory, std::uint64_t skipped) {
  const tg_allocator_api& allocator = rig.plugin->allocator;
  memory.offset += skipped;
  memory.bytes -= skipped;
  tg_buffer* buffer = nullptr;
  call_optional("import_memory", allocator.import_memory, rig.device, &memory, &buffer);
  return {buffer, [&](tg_buffer* dead) { allocator.free(rig.device, dead); }};
}

/// Imports the second of two pages, reads it and overwrites it. Returns what both should hold.
std::string overwrite_second_page(const Rig& rig, const tg_native_memory& memory,
                                  const std::string& pages) {
  const std::size_t page = pages.size() / 2;
  const Rig::Buffer alias = import_rest(rig, memory, page);
  expect_bytes(rig.read(alias, page), pages.substr(page), "imported memory");
  const std::string fresh = noise_bytes(page, 8);
  rig.finish(Command::upload(binding_of(alias.get(), 0, page), fresh.data()));
  return pages.substr(0, page) + fresh;
}

void check_import(const Rig& rig) {
  constexpr std::int32_t dlpack_cpu = 1;
  alignas(4096) static std::array<char, 8192> host;
  const std::string pages = noise_bytes(host.size(), 7);
  std::ranges::copy(pages, host.begin());
  const tg_native_memory memory{sizeof memory, dlpack_cpu,
                                reinterpret_cast<std::uintptr_t>(host.data()), 0, host.size()};
  const std::string expected = overwrite_second_page(rig, memory, pages);
  expect_bytes({host.data(), host.size()}, expected,
               "the host's memory, after its import is freed");
}

void check_export(const Rig& rig) {
  const std::string pages = noise_bytes(8192, 7);
  const Rig::Buffer buffer = rig.buffer_with(pages);
  tg_native_memory memory{sizeof memory};
  call_optional("export_memory", rig.plugin->allocator.export_memory, rig.device, buffer.get(),
                &memory);
  expect(memory.dlpack_device_type > 0 && memory.bytes >= pages.size(),
         "{} bytes are exported as {}, of DLPack device type {}", pages.size(), memory.bytes,
         memory.dlpack_device_type);
  const std::string expected = overwrite_second_page(rig, memory, pages);
  expect_bytes(rig.read(buffer, pages.size()), expected, "the buffer, after writing to its export");
}

void check_memory_info(const Rig& rig) {
  std::uint64_t free_bytes = ~0ULL;
  std::uint64_t total_bytes = 0;
  call_optional("memory_info", rig.plugin->allocator.memory_info, rig.device, &free_bytes,
                &total_bytes);
  expect(total_bytes > 0 && free_bytes <= total_bytes, "{} of {} bytes are free", free_bytes,
         total_bytes);
}

/// The source is the same device, opened once more.
void check_peer_copy(const Suite& suite) {
  const Rig& rig = suite.rig();
  if (rig.plugin->launcher.copy_peer == nullptr) throw Skip{"the plugin has no copy_peer slot"};
  const Rig peer(suite.dev);
  const std::string bytes = noise_bytes(1024, 9);
  std::string expected(1024, '.');
  const Rig::Buffer source = peer.buffer_with(bytes);
  const Rig::Buffer destination = rig.buffer_with(expected);
  const tg_binding to = binding_of(destination.get(), 3, 500, TG_WRITE);
  const tg_binding from = binding_of(source.get(), 257, 500, TG_READ);
  tg_ticket ticket = 0;
  call_optional("copy_peer", rig.plugin->launcher.copy_peer, rig.device, &to, peer.device, &from,
                &ticket);
  rig.wait(ticket);
  expect_bytes(rig.read(destination, 1024), expected.replace(3, 500, bytes, 257, 500),
               "a buffer after a copy from a peer");
}

}  // namespace

void add_memory_cases(Suite& suite) {
  suite.add("memory/round-trip",
            [&] { check_round_trip(suite.rig(), {256, 4096, 1, 3, 65, 300'001, 5'000'001}); });
  suite.add("memory/many-buffers", [&] { check_buffers_are_apart(suite.rig()); });
  for (const auto& [name, kind] : {std::pair{"upload", TG_COMMAND_UPLOAD},
                                   {"download", TG_COMMAND_DOWNLOAD},
                                   {"copy", TG_COMMAND_COPY}}) {
    suite.add(fmt::format("memory/{}/offsets", name),
              [&suite, kind = kind] { check_parts(suite.rig(), kind, 256, {64, 1024}); });
    suite.add(fmt::format("memory/{}/odd-sizes", name),
              [&suite, kind = kind] { check_parts(suite.rig(), kind, 1, {1, 2, 7, 1021}); });
  }
  suite.add("memory/copy/within-a-buffer", [&] { check_copy_within(suite.rig()); });
  suite.add("memory/copy/from-a-peer", [&] { check_peer_copy(suite); });
  suite.add("memory/out-of-memory", [&] { check_out_of_memory(suite.rig()); });
  suite.add("memory/host-pointer", [&] { check_host_pointer(suite.rig()); });
  suite.add("memory/import", [&] { check_import(suite.rig()); });
  suite.add("memory/export", [&] { check_export(suite.rig()); });
  suite.add("memory/info", [&] { check_memory_info(suite.rig()); });
}

}  // namespace tg::conformance
