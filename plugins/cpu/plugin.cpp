// CPU: kernels compiled by LLVM, run on the host's cores.
#include <vector>

#include "blob.hpp"
#include "compiler.hpp"
#include "host.hpp"
#include "native_code.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/host_device.hpp"
#include "tg/sdk/system.hpp"
#include "thread_pool.hpp"

namespace tg::cpu {
namespace {

constexpr std::uint32_t most_threads = 4096;

/// One dispatch. Its items are the groups, with the first axis running fastest.
struct Launch final : Job {
  void run(std::uint64_t begin, std::uint64_t end, std::uint32_t thread) const noexcept override {
    std::byte* const own_arena = arena + thread * arena_stride;
    std::uint64_t x = begin % grid[0];
    std::uint64_t y = begin / grid[0] % grid[1];
    std::uint64_t z = begin / grid[0] / grid[1];
    for (; begin < end; ++begin) {
      entry(bindings, scalars, own_arena, x, y, z);
      if (++x < grid[0]) continue;
      x = 0;
      if (++y < grid[1]) continue;
      y = 0;
      ++z;
    }
  }

  Entry entry = nullptr;
  std::byte* const* bindings = nullptr;
  const std::uint64_t* scalars = nullptr;
  const std::uint32_t* grid = nullptr;
  std::byte* arena = nullptr;
  std::uint64_t arena_stride = 0;
};

class Device : public sdk::HostDevice {
 public:
  explicit Device(std::uint32_t threads) : pool_(threads) {}

  std::unique_ptr<sdk::HostProgram> load(std::string_view blob) override;

  void launch(Entry entry, const BlobHeader& needs, const tg_command& dispatch) {
    sdk::require_arguments(dispatch, needs.binding_count, needs.scalar_count);
    std::uint64_t groups = 0;
    if (__builtin_mul_overflow(std::uint64_t{dispatch.grid[0]} * dispatch.grid[1], dispatch.grid[2],
                               &groups) ||
        groups == 0) {
      throw sdk::Failure(TG_INVALID_ARGUMENT, "a grid is empty, or has 2^64 groups or more");
    }
    addresses_.resize(needs.binding_count);
    for (std::uint32_t binding = 0; binding < needs.binding_count; ++binding) {
      addresses_[binding] = sdk::bytes_of(dispatch.bindings[binding]).data();
    }
    if (needs.arena_bytes > arena_stride_) grow_arena(needs.arena_bytes);
    Launch launch;
    launch.entry = entry;
    launch.bindings = addresses_.data();
    launch.scalars = dispatch.scalars;
    launch.grid = dispatch.grid;
    launch.arena = arena_.data();
    launch.arena_stride = arena_stride_;
    pool_.run(launch, groups);
  }

 private:
  /// It takes whole huge pages, on which a staged tile spreads evenly over a cache's sets.
  void grow_arena(std::uint64_t bytes_per_thread) {
    const std::uint64_t wanted = sdk::round_up(bytes_per_thread, page) * pool_.threads();
    arena_ = sdk::HostMemory(sdk::round_up(wanted, sdk::HostMemory::huge_page));
    arena_stride_ = arena_.size() / pool_.threads() / page * page;
  }

  static constexpr std::uint64_t page = 4096;
  ThreadPool pool_;
  sdk::HostMemory arena_;
  std::uint64_t arena_stride_ = 0;
  std::vector<std::byte*> addresses_;
};

class Program : public sdk::HostProgram {
 public:
  Program(Device& device, const BlobHeader& header, std::string_view object)
      : device_(device), header_(header), code_(object, entry_name) {}

  void run(const tg_command& dispatch) override {
    device_.launch(reinterpret_cast<Entry>(code_.entry()), header_, dispatch);
  }

 private:
  Device& device_;
  BlobHeader header_;
  NativeCode code_;
};

std::unique_ptr<sdk::HostProgram> Device::load(std::string_view blob) {
  const auto header = sdk::take<BlobHeader>(blob);
  const std::string_view needs = sdk::bytes_at(blob, 0, header.needs_bytes);
  require_on_host(needs);
  return std::make_unique<Program>(*this, header, blob.substr(needs.size()));
}

std::uint32_t threads_for(const tg_request& request) {
  if (request.threads <= most_threads)
    return request.threads > 0 ? request.threads : sdk::usable_cores();
  throw sdk::Failure(TG_INVALID_ARGUMENT, std::to_string(request.threads) +
                                              " threads are more than the " +
                                              std::to_string(most_threads) + " that CPU allows");
}

Description chip_for(const tg_request& request, bool must_run) {
  sdk::require_renderer(request, "LLVM");
  return describe_chip(request.arch, threads_for(request), must_run);
}

void add(const Description& chip, const tg_device_sink& devices) {
  const std::uint32_t threads = chip.target.cores;
  const std::string text =
      chip.model + ", " + std::to_string(threads) + (threads == 1 ? " thread" : " threads");
  const tg_device_info info{sizeof info, TG_RANK_CPU, text.c_str(), sdk::HostMemory::capacity(),
                            &chip.target};
  devices.add(devices.context, &info);
}

void describe(const tg_request* request, const tg_device_sink* devices) {
  add(chip_for(*request, false), *devices);
}

void enumerate(const tg_request* request, const tg_device_sink* devices) {
  add(chip_for(*request, true), *devices);
}

void open(const tg_request* request, std::uint32_t index, tg_device** device) {
  sdk::require_first_device(index);
  chip_for(*request, true);
  *device = sdk::to_handle(std::make_unique<Device>(threads_for(*request)));
}

constexpr tg_device_api device_api{.size = sizeof(tg_device_api),
                                   .enumerate = sdk::guarded<enumerate>,
                                   .open = sdk::guarded<open>,
                                   .close = sdk::close_host_device,
                                   .describe = sdk::guarded<describe>};
constexpr tg_compiler_api compiler_api{.size = sizeof(tg_compiler_api),
                                       .compile = sdk::guarded<compile>};

}  // namespace
}  // namespace tg::cpu

const tg_plugin* tg_plugin_entry(uint32_t /*abi_major*/, uint32_t /*abi_minor*/) {
  static const tg_plugin plugin =
      tg::sdk::host_plugin("CPU", TG_VERSION, tg::cpu::device_api, tg::cpu::compiler_api);
  return &plugin;
}
