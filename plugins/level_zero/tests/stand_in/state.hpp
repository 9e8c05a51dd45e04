// A stand-in for a Level Zero driver, typed by the API's header. The real loader takes it through
// ZE_ENABLE_ALT_DRIVERS.
#pragma once

#include <level_zero/ze_ddi.h>

#include <optional>

#include "opencl.hpp"

namespace stand_in {

struct Gpu {
  const char* name;
  std::uint32_t id;
  std::uint32_t most_threads;
  std::uint32_t shared_bytes;
  bool has_f64;
  bool is_integrated = false;
};

constexpr std::uint32_t compute_group = 1;
constexpr std::size_t largest_usual_allocation = 128 << 20;
constexpr std::uint64_t nanoseconds_per_tick = 52;
constexpr std::uint32_t timestamp_bits = 32;

/// It is a misuse if there is none.
const Gpu& gpu_of(ze_device_handle_t device);

struct Context : Counted {
  /// A context serves one device.
  void use(ze_device_handle_t device);
  /// Throws if it is lost.
  void require_alive() const;
  Memory& memory_at(std::uint64_t address) {
    return host.region_at(address).bytes.empty() ? memory : host;
  }

  const Gpu* gpu = nullptr;
  int fault = 0;
  Memory memory;
  Memory host{true};
};

/// Of a context, which has to outlive it.
struct Member : Counted {
  std::shared_ptr<Context> context;
};

/// What the SPIR-V says of its one kernel.
struct Entry {
  static Entry read(std::string_view spirv);

  std::string name;
  std::vector<bool> is_address;
  Extent group_size{};
  std::uint32_t subgroup_size = 0;
  std::uint64_t shared_bytes = 0;
  bool has_f64 = false;
};

struct Module : Member {
  std::string spirv;
  Entry entry;
  /// There is none while kernels are only gathered.
  std::optional<HostProgram> program;
};

struct Kernel : Member {
  std::shared_ptr<Module> module;
  Extent group_size{};
  std::vector<std::optional<std::uint64_t>> arguments;
};

Objects& objects();

template <typename Kind, typename Handle>
std::shared_ptr<Kind> find(Handle handle) {
  return objects().find(reinterpret_cast<Kind*>(handle));
}

template <typename Kind, typename Handle>
Kind& add(Handle* handle) {
  Kind* object = nullptr;
  objects().add(&object);
  *handle = reinterpret_cast<Handle>(object);
  return *object;
}

template <typename Kind, typename Handle>
Kind& add_to(const std::shared_ptr<Context>& context, Handle* handle) {
  context->require_alive();
  Kind& member = add<Kind>(handle);
  member.context = context;
  return member;
}

/// What refers to an object holds it, so that is a misuse.
template <typename Kind, typename Handle>
void destroy(Handle handle) {
  require(find<Kind>(handle).use_count() == 2, "nothing uses an object that is destroyed",
          ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  objects().remove(reinterpret_cast<Kind*>(handle));
}

/// The validation layer looks at pointers and enumerations, but not at this.
void require_type(const auto* structure, ze_structure_type_t type) {
  require(structure->stype == type && structure->pNext == nullptr, "a struct has its own type");
}

/// Answers a call that asks first for a count, and then for the items.
template <typename Count, typename Item>
void answer(Count* count, Item* items, std::span<const std::type_identity_t<Item>> all) {
  if (*count == 0 || *count > all.size()) *count = all.size();
  if (items != nullptr) std::copy_n(all.begin(), *count, items);
}

/// A table's entry for a function that throws.
template <auto Function, typename... Args>
ze_result_t entry(Args... args) {
  return static_cast<ze_result_t>(run_call([&] { Function(args...); }));
}

__attribute__((visibility("default"))) ze_dditable_t all_tables();
/// Each file fills the entries that it implements.
void add_modules(ze_dditable_t& tables);
void add_commands(ze_dditable_t& tables);

}  // namespace stand_in
