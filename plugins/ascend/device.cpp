#include "device.hpp"

#include <bit>

#include "chips.hpp"
#include "compiler.hpp"
#include "tg/sdk/addresses.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_device.hpp"

struct tg_program {
  struct Launch {
    tg::ascend::Handle function;
    std::uint32_t cores;
  };

  tg::ascend::BlobHeader header;
  /// The driver may read a binary only when it first runs.
  std::string blob;
  std::vector<tg::ascend::Owned> binaries;
  std::vector<Launch> launches;
};

namespace tg::ascend {
namespace {

/// More than any device has, and safe for the driver to round up.
constexpr std::uint64_t largest_buffer = std::uint64_t{1} << 42;
constexpr std::uint32_t most_blocks = 65535;

void* pointer_to(const tg_binding& binding) {
  return std::bit_cast<void*>(sdk::address_of(binding));
}

/// The caller has entered the event's context.
class RecordedBatch final : public sdk::PendingBatch {
 public:
  explicit RecordedBatch(Owned event) : event_(std::move(event)) {}

  bool is_complete() override {
    int status = 0;
    acl().aclrtQueryEventStatus(event_.get(), &status);
    // Only a wait tells of a kernel's fault.
    if (status == api::event_is_complete) await();
    return status == api::event_is_complete;
  }
  void await() override { acl().aclrtSynchronizeEvent(event_.get()); }

 private:
  Owned event_;
};

}  // namespace

Device::Device(const Found& found) : context_(new_context(found.ordinal)) {
  const Current current(context_.get());
  // It holds for the streams that are made after it. The older chips can only saturate.
  if (chip_named(found.target.arch).core.is_split)
    acl().aclrtSetDeviceSatMode(api::infinity_and_nan);
  Handle stream = nullptr;
  acl().aclrtCreateStream(&stream);
  stream_ = own(context_, stream, acl().aclrtDestroyStream);
}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  if (bytes > largest_buffer)
    throw sdk::Failure(TG_OUT_OF_MEMORY, "no device has " + std::to_string(bytes) + " bytes");
  const Current current(context_.get());
  void* address = nullptr;
  acl().aclrtMalloc(&address, bytes, api::huge_pages_first);
  return sdk::new_buffer(
      {std::bit_cast<std::uintptr_t>(address), bytes, own(context_, address, acl().aclrtFree)});
}

void Device::free(tg_buffer* buffer) { sdk::delete_buffer(buffer); }

void Device::memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const {
  const Current current(context_.get());
  std::size_t unused = 0, all = 0;
  acl().aclrtGetMemInfo(api::high_bandwidth_memory, &unused, &all);
  free_bytes = unused;
  total_bytes = all;
}

tg_program* Device::load(std::string_view blob) const {
  const Current current(context_.get());
  auto program = std::make_unique<tg_program>();
  program->header = sdk::take<BlobHeader>(blob);
  std::vector<BlobLaunch> launches;
  while (launches.size() < program->header.launches)
    launches.push_back(sdk::take<BlobLaunch>(blob));
  std::string_view rest = program->blob = blob;
  while (program->binaries.size() < program->header.binaries) {
    const auto [magic, bytes] = sdk::take<BinaryHeader>(rest);
    api::LoadOption kind{.value = {static_cast<std::uint32_t>(magic)}};
    const api::LoadOptions options{&kind, 1};
    Handle binary = nullptr;
    acl().aclrtBinaryLoadFromData(sdk::bytes_at(rest, 0, bytes).data(), bytes, &options, &binary);
    program->binaries.push_back(own(context_, binary, acl().aclrtBinaryUnLoad));
    rest.remove_prefix(bytes);
  }
  for (BlobLaunch& launch : launches) {
    launch.entry.back() = '\0';
    Handle function = nullptr;
    acl().aclrtBinaryGetFunction(program->binaries.at(launch.binary).get(), launch.entry.data(),
                                 &function);
    program->launches.push_back({function, launch.cores});
  }
  return program.release();
}

void Device::unload(tg_program* program) { delete program; }

void Device::launch(const tg_command& dispatch) const {
  const BlobHeader& header = dispatch.program->header;
  sdk::require_arguments(dispatch, header.bindings, header.scalars);
  std::vector<std::uint64_t> words = sdk::Arguments::of(dispatch).words;
  if (header.is_native == 0) {
    words.push_back(dispatch.workspace.buffer != nullptr ? sdk::address_of(dispatch.workspace) : 0);
    words.insert(words.end(), dispatch.grid, dispatch.grid + 3);
  } else if (dispatch.grid[0] > most_blocks || dispatch.grid[1] != 1 || dispatch.grid[2] != 1) {
    throw sdk::Failure(TG_INVALID_ARGUMENT,
                       "the grid of an Ascend C kernel is one number, of at most 65535");
  }
  for (const auto& [function, cores] : dispatch.program->launches) {
    acl().aclrtLaunchKernelWithHostArgs(function, header.is_native != 0 ? dispatch.grid[0] : cores,
                                        stream_.get(), nullptr, words.data(),
                                        words.size() * sizeof words[0], nullptr, 0);
  }
}

void Device::transfer(const tg_command& command) const {
  const std::uint64_t bytes = command.bindings[0].bytes;
  void* from = pointer_to(command.bindings[0]);
  void* to = command.host;
  int kind = api::device_to_host;
  if (command.kind == TG_COMMAND_UPLOAD) {
    std::swap(from, to);
    kind = api::host_to_device;
  } else if (command.kind == TG_COMMAND_COPY) {
    to = pointer_to(command.bindings[1]);
    kind = api::device_to_device;
    if ((command.bindings[0].offset | command.bindings[1].offset) % line_bytes == 0)
      return acl().aclrtMemcpyAsync(to, bytes, from, bytes, kind, stream_.get());
  }
  // A stream takes neither pageable memory, nor a copy on the device that starts within a line.
  acl().aclrtSynchronizeStream(stream_.get());
  acl().aclrtMemcpy(to, bytes, from, bytes, kind);
}

Owned Device::record(bool timed) const {
  Handle handle = nullptr;
  acl().aclrtCreateEventExWithFlag(&handle, timed ? api::timed_event : api::progress_event);
  Owned event = own(context_, handle, acl().aclrtDestroyEvent);
  acl().aclrtRecordEvent(handle, stream_.get());
  return event;
}

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const Current current(context_.get());
  try {
    if (timed) start_ = record(true);
    for (std::uint32_t i = 0; i < count; ++i) {
      const tg_command& command = sdk::nth_command(commands, i);
      command.kind == TG_COMMAND_DISPATCH ? launch(command) : transfer(command);
    }
    const Owned end = record(timed);
    if (timed) end_ = end;
    return tickets_.add(std::make_shared<RecordedBatch>(end));
  } catch (...) {
    acl().aclrtSynchronizeStream.unchecked(stream_.get());
    throw;
  }
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const Current current(context_.get());
  return tickets_.wait(ticket, timeout_ns);
}

std::uint64_t Device::elapsed_nanoseconds() const {
  if (!end_) throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch was timed");
  const Current current(context_.get());
  float milliseconds = 0;
  acl().aclrtEventElapsedTime(&milliseconds, start_.get(), end_.get());
  return static_cast<std::uint64_t>(milliseconds * 1e6);
}

}  // namespace tg::ascend
