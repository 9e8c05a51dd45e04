#include "device.hpp"

#include <algorithm>
#include <optional>

#include "api.hpp"
#include "commands.hpp"
#include "compiler.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::metal {
namespace {

/// The caller has an AutoreleasePool.
class CommittedBatch final : public sdk::PendingBatch {
 public:
  explicit CommittedBatch(Strong buffer) : buffer_(std::move(buffer)) {}

  bool is_complete() override {
    const api::Unsigned status = api::status(buffer_);
    if (status != api::status_error) return status == api::status_completed;
    throw sdk::Failure(TG_DEVICE_LOST,
                       "a command buffer failed: " + description_of(api::error(buffer_)));
  }
  void await() override { api::wait_until_completed(buffer_); }

 private:
  Strong buffer_;
};

}  // namespace

std::vector<Found> find_devices(const tg_request& request) {
  const AutoreleasePool pool;
  const Strong all = all_devices();
  std::vector<Found> found;
  std::string others;
  for (api::Unsigned i = 0; i < api::count(all); ++i) {
    Id device = api::object_at(all, i);
    const std::string name = from_string_object(api::name(device));
    // `architecture` came with macOS 14, as MSL 3.1 did.
    if (api::supports_family(device, api::family_apple7) &&
        api::responds_to(device, selector_named("architecture"))) {
      found.push_back({.device = retain(device),
                       .description = name,
                       .memory_bytes = api::working_set_size(device),
                       .target = target_of(request, api::max_buffer_length(device))});
    } else {
      others += "; there is " + name;
    }
  }
  if (found.empty())
    throw sdk::Failure(TG_NO_DEVICE, "it needs an M1 or later, and macOS 14 or later" + others);
  return found;
}

Device::Device(Found found) : found_(std::move(found)) {
  const AutoreleasePool pool;
  queue_ = adopt(api::new_command_queue(found_.device));
  if (!queue_) throw sdk::Failure(TG_ERROR, found_.description + " gave no command queue");
}

tg_buffer* Device::allocate(std::uint64_t bytes) const {
  const AutoreleasePool pool;
  Strong object;
  // Metal's validation ends the process at a larger one.
  if (bytes <= found_.target.max_binding_bytes)
    object = adopt(api::new_buffer(found_.device, bytes, api::shared_storage));
  if (!object)
    throw sdk::Failure(TG_OUT_OF_MEMORY,
                       "Metal has no room for " + std::to_string(bytes) + " bytes");
  return new tg_buffer{object, static_cast<std::byte*>(api::contents(object)), bytes};
}

void Device::free(tg_buffer* buffer) { delete buffer; }

void* Device::host_pointer(tg_buffer* buffer) { return buffer->contents; }

void Device::memory_info(std::uint64_t& free_bytes, std::uint64_t& total_bytes) const {
  const AutoreleasePool pool;
  total_bytes = found_.memory_bytes;
  free_bytes =
      total_bytes - std::min<std::uint64_t>(api::allocated_size(found_.device), total_bytes);
}

tg_program* Device::load(std::string_view blob) const {
  const AutoreleasePool pool;
  const sdk::Signature signature = sdk::Signature::take_last(blob);
  const std::string entry = signature.entry.data();
  const Strong options = adopt(api::init(api::alloc(class_named("MTLCompileOptions"))));
  api::set_fast_math(options, false);
  api::set_language_version(options, api::language_3_1);
  Id error = nullptr;
  const auto require = [&](Id made) {
    if (made != nullptr) return adopt(made);
    throw sdk::Failure(TG_ERROR, "Metal did not compile " + entry + ": " + description_of(error));
  };
  const Strong library = require(
      api::new_library(found_.device, to_string_object(std::string(blob)), options.get(), &error));
  const Strong function = adopt(api::new_function(library, to_string_object(entry)));
  if (!function) throw sdk::Failure(TG_INVALID_ARGUMENT, "the source has no kernel named " + entry);
  const Strong pipeline = require(api::new_pipeline(found_.device, function.get(), &error));
  signature.require(signature.threads(), api::max_threads(pipeline), "threads");
  return new tg_program{signature, pipeline};
}

void Device::unload(tg_program* program) { delete program; }

tg_ticket Device::submit(const tg_command* commands, std::uint32_t count, bool timed) {
  const AutoreleasePool pool;
  std::vector<Strong> committed;
  std::optional<Recording> recording;
  const auto commit = [&] {
    committed.push_back(recording->commit());
    recording.reset();
    latest_ = tickets_.add(std::make_shared<CommittedBatch>(committed.back()));
  };
  try {
    for (std::uint32_t i = 0; i < count; ++i) {
      const tg_command& command = sdk::nth_command(commands, i);
      if (can_encode(command)) {
        if (!recording) recording.emplace(queue_);
        recording->add(command);
        continue;
      }
      if (recording) commit();
      tickets_.wait(latest_, TG_WAIT_FOREVER);
      run_on_host(command);
    }
    // If the host did all the work, an empty command buffer earns the ticket.
    if (!recording && committed.empty()) recording.emplace(queue_);
    if (recording) commit();
  } catch (...) {
    if (!committed.empty()) api::wait_until_completed(committed.back());
    throw;
  }
  if (timed) timed_ = std::move(committed);
  return latest_;
}

bool Device::wait(tg_ticket ticket, std::uint64_t timeout_ns) {
  const AutoreleasePool pool;
  return tickets_.wait(ticket, timeout_ns);
}

std::uint64_t Device::elapsed_nanoseconds() const {
  if (timed_.empty()) throw sdk::Failure(TG_INVALID_ARGUMENT, "no batch was timed");
  const AutoreleasePool pool;
  const double seconds = api::gpu_end_time(timed_.back()) - api::gpu_start_time(timed_.front());
  return static_cast<std::uint64_t>(std::max(seconds, 0.0) * 1e9);
}

}  // namespace tg::metal
