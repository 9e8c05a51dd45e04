// FAULTY: REF behind the manners of a GPU, with the one fault that RENDERER names. It has no host
// pointer, and runs commands only when they are waited for.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "faults.hpp"
#include "tg/sdk/entry.hpp"

namespace tg::faulty {
namespace {

const tg_plugin& ref() {
  static const tg_plugin* const table = reinterpret_cast<tg_plugin_entry_fn>(
      dlsym(dlopen(TG_REF_PLUGIN, RTLD_NOW), "tg_plugin_entry"))(TG_ABI_MAJOR, TG_ABI_MINOR);
  return *table;
}

struct Queued {
  tg_command command;
  std::vector<tg_binding> bindings;
  std::vector<std::uint64_t> scalars;
};
using Batch = std::vector<Queued>;

Batch copy_of(const tg_command* commands, std::uint32_t count) {
  Batch batch;
  for (const auto* next = reinterpret_cast<const std::byte*>(commands); batch.size() < count;
       next += commands->size) {
    const auto& c = *reinterpret_cast<const tg_command*>(next);
    batch.push_back(
        {c, {c.bindings, c.bindings + c.binding_count}, {c.scalars, c.scalars + c.scalar_count}});
  }
  return batch;
}

struct Device {
  tg_device* inner = nullptr;
  std::string fault;
  std::mutex mutex;
  std::deque<Batch> queue;
  tg_ticket complete = 0;

  tg_ticket enqueue(Batch batch) {
    if (fault == "COPIES_GO_FIRST") {
      std::ranges::stable_partition(
          batch, [](const Queued& q) { return q.command.kind == TG_COMMAND_COPY; });
    }
    const std::scoped_lock lock(mutex);
    queue.push_back(std::move(batch));
    return complete + queue.size();
  }

  tg_status run(Queued& queued, const tg_sink* error) const {
    auto& [command, bindings, scalars] = queued;
    const auto is = [&](std::string_view name, std::uint32_t kind) {
      return fault == name && queued.command.kind == kind;
    };
    const auto submit = [&](const tg_command& one) {
      tg_ticket unused = 0;
      return ref().launcher->submit(inner, &one, 1, 0, &unused, error);
    };
    command.bindings = bindings.data();
    command.scalars = scalars.data();
    for (tg_binding& binding : bindings) {
      if (is("UPLOADS_IGNORE_OFFSETS", TG_COMMAND_UPLOAD)) binding.offset = 0;
      if (is("DISPATCHES_IGNORE_OFFSETS", TG_COMMAND_DISPATCH)) binding.offset = 0;
      if (is("COPIES_WHOLE_WORDS", TG_COMMAND_COPY)) binding.bytes = (binding.bytes + 3) / 4 * 4;
    }
    if (is("WRITES_PAST_THE_END", TG_COMMAND_DISPATCH)) {
      // REF refuses this where the buffer ends there too.
      const tg_binding beyond{bindings.back().buffer,
                              bindings.back().offset + bindings.back().bytes, 1};
      char stray = 0;
      submit({.size = sizeof(tg_command),
              .kind = TG_COMMAND_UPLOAD,
              .bindings = &beyond,
              .binding_count = 1,
              .host = &stray});
    }
    return submit(command);
  }
};

Device& own(tg_device* device) { return *reinterpret_cast<Device*>(device); }

tg_request without_fault(tg_request request) {
  request.renderer = "";
  return request;
}

/// The fault goes into the Target, where the compiler finds it.
tg_status enumerate(const tg_request* request, const tg_device_sink* devices,
                    const tg_sink* error) {
  tg_target target{};
  const tg_device_sink keep{&target, [](void* out, const tg_device_info* info) {
                              *static_cast<tg_target*>(out) = *info->target;
                            }};
  const tg_request plain = without_fault(*request);
  if (const tg_status status = ref().device->enumerate(&plain, &keep, error)) return status;
  sdk::name_target(target, request->renderer, request->arch);
  if (std::string_view(request->renderer) == "DIRTY_TARGET") target.arch[2000] = 'x';
  if (std::string_view(request->renderer) == "FROM_THE_FUTURE") target.flags |= 1U << 20;
  const tg_device_info info{sizeof info, TG_RANK_INTERPRETER, "REF with a fault", 0, &target};
  devices->add(devices->context, &info);
  return TG_OK;
}

tg_status open(const tg_request* request, std::uint32_t index, tg_device** device,
               const tg_sink* error) {
  const std::string fault = request->renderer;
  const tg_request plain = without_fault(*request);
  tg_device* inner = nullptr;
  const tg_status status =
      ref().device->open(&plain, fault == "OPENS_ANY_INDEX" ? 0 : index, &inner, error);
  if (status == TG_OK) *device = reinterpret_cast<tg_device*>(new Device{inner, fault});
  return status;
}

void close(tg_device* device) {
  ref().device->close(own(device).inner);
  delete &own(device);
}

tg_status alloc(tg_device* device, std::uint64_t bytes, tg_buffer** buffer, const tg_sink* error) {
  if (own(device).fault == "SIZES_HAVE_32_BITS") bytes = static_cast<std::uint32_t>(bytes);
  const tg_status status = ref().allocator->alloc(own(device).inner, bytes, buffer, error);
  while (status != TG_OK && own(device).fault == "HANGS_WHEN_FULL") pause();
  return status;
}

tg_status compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output,
                  const tg_sink* error) {
  static std::atomic<int> calls;
  const std::string_view fault = target->renderer;
  tg_target real = *target;
  if (fault == "FALSE_FMA") real.flags &= ~TG_TARGET_FMA;
  const sdk::Kernel damaged = miscompiled(*kernel, fault);
  const tg_kernel view = damaged.view();
  const tg_status status = ref().compiler->compile(&real, &view, output, error);
  if (fault == "IMPURE_COMPILER") sdk::write(output->blob, std::to_string(++calls));
  return status;
}

tg_status claim(const tg_target* target, const tg_kernel* kernel, tg_claim* answer,
                const tg_compile_output* output, const tg_sink* error) {
  const sdk::Kernel damaged = miscompiled(*kernel, target->renderer);
  const tg_kernel view = damaged.view();
  return ref().compiler->claim(target, &view, answer, output, error);
}

void submit(tg_device* device, const tg_command* commands, std::uint32_t count,
            std::uint32_t /*flags*/, tg_ticket* ticket) {
  *ticket = own(device).enqueue(copy_of(commands, count));
}

tg_status wait(tg_device* handle, tg_ticket ticket, std::uint64_t timeout_ns,
               const tg_sink* error) {
  Device& device = own(handle);
  const std::scoped_lock lock(device.mutex);
  if (device.fault == "POLLS_LIE" && timeout_ns == 0) return TG_OK;
  if (device.fault == "WAITS_END_EARLY") ticket = std::min(ticket, device.complete + 1);
  while (device.complete < ticket) {
    Batch batch = std::move(device.queue.front());
    device.queue.pop_front();
    ++device.complete;
    for (Queued& queued : batch) {
      if (const tg_status status = device.run(queued, error)) return status;
    }
    if (timeout_ns != TG_WAIT_FOREVER) return TG_TIMEOUT;
  }
  return TG_OK;
}

void create_graph(tg_device* /*device*/, const tg_command* commands, std::uint32_t count,
                  tg_graph** graph) {
  *graph = reinterpret_cast<tg_graph*>(new Batch(copy_of(commands, count)));
}

void launch_graph(tg_device* device, tg_graph* graph, const tg_command* commands,
                  std::uint32_t count, tg_ticket* ticket) {
  Batch batch = copy_of(commands, count);
  for (std::uint32_t i = 0; i < count && own(device).fault == "GRAPHS_KEEP_SCALARS"; ++i) {
    batch[i].scalars = (*reinterpret_cast<Batch*>(graph))[i].scalars;
  }
  *ticket = own(device).enqueue(std::move(batch));
}

constexpr tg_device_api device_api{sizeof device_api, enumerate, open, close};
constexpr tg_allocator_api allocator_api{
    sizeof allocator_api, alloc,
    [](tg_device* device, tg_buffer* buffer) { ref().allocator->free(own(device).inner, buffer); }};
constexpr tg_compiler_api compiler_api{sizeof compiler_api, compile, claim};
constexpr tg_launcher_api launcher_api{
    .size = sizeof launcher_api,
    .load =
        [](tg_device* device, const void* blob, std::uint64_t bytes, tg_program** program,
           const tg_sink* error) {
          return ref().launcher->load(own(device).inner, blob, bytes, program, error);
        },
    .unload = [](tg_device* device,
                 tg_program* program) { ref().launcher->unload(own(device).inner, program); },
    .submit = sdk::guarded<submit>,
    .wait = wait,
    .graph_create = sdk::guarded<create_graph>,
    .graph_launch = sdk::guarded<launch_graph>,
    .graph_destroy = [](tg_device*, tg_graph* graph) { delete reinterpret_cast<Batch*>(graph); }};
constexpr tg_plugin table{sizeof table, TG_ABI_MAJOR, TG_ABI_MINOR, "FAULTY",       "",
                          "1",          "faulty",     &device_api,  &allocator_api, &compiler_api,
                          &launcher_api};

}  // namespace
}  // namespace tg::faulty

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  return &tg::faulty::table;
}
