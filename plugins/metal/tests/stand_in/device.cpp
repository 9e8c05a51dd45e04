// MTLDevice, and what it makes.
#include <cstdlib>
#include <cstring>

#include "objects.hpp"

namespace stand_in {
namespace {

constexpr std::size_t page_bytes = 16 << 10;
constexpr unsigned long longest_buffer = 1UL << 30, msl_3_1 = 0x30001;

struct CompileOptions : Object {
  Id init() {
    is_initialized = true;
    return self;
  }
  void set_fast_math(bool is_on) { has_fast_math = is_on; }
  void set_version(unsigned long number) { version = number; }
  static const Class& type() {
    static const Class& own =
        new_class({{"init", method<&CompileOptions::init>},
                   {"setFastMathEnabled:", method<&CompileOptions::set_fast_math>},
                   {"setLanguageVersion:", method<&CompileOptions::set_version>}});
    return own;
  }

  Id self = nullptr;
  bool is_initialized = false, has_fast_math = true;
  unsigned long version = 0;
};

struct Function : Object {
  explicit Function(Kernel code) : kernel(std::move(code)) {}
  static const Class& type() {
    static const Class& own = new_class({});
    return own;
  }

  Kernel kernel;
};

struct Library : Object {
  Id new_function(Id name) {
    const auto found = kernels.find(text_of(name));
    return found == kernels.end() ? nullptr : owned(std::make_shared<Function>(found->second));
  }
  static const Class& type() {
    static const Class& own = new_class({{"newFunctionWithName:", method<&Library::new_function>}});
    return own;
  }

  std::map<std::string, Kernel> kernels;
};

struct MetalDevice : Object {
  MetalDevice(Gpu& state, bool is_apples) : gpu(state), is_apples(is_apples) {}

  Id name() { return new_string(is_apples ? "a stand-in for Apple's GPU" : "another GPU"); }
  bool supports(long family) { return is_apples && family >= 1001 && family <= 1007; }
  Id architecture() { return nullptr; }
  std::uint64_t working_set() { return std::uint64_t{4} << 30; }
  unsigned long allocated() { return gpu.allocated_bytes; }
  unsigned long longest() { return longest_buffer; }
  Id new_queue() { return new_command_queue(gpu); }

  Id new_buffer(unsigned long bytes, unsigned long options) {
    require(bytes > 0 && bytes <= longest_buffer, "a buffer has up to maxBufferLength bytes");
    require(options == 0, "a buffer has shared storage, and its hazards are tracked");
    if (gpu.allocated_bytes + bytes > controls().memory_bytes) return nullptr;
    return owned(std::make_shared<Buffer>(gpu, bytes));
  }

  Id new_library(Id source, Id options, Id* error) try {
    const auto chosen = as<CompileOptions>(options);
    require(chosen->is_initialized && !chosen->has_fast_math && chosen->version == msl_3_1,
            "the source is MSL 3.1, with fast math off");
    const auto library = std::make_shared<Library>();
    library->kernels = compile_msl(text_of(source));
    return owned(library);
  } catch (const std::runtime_error& failure) {
    *error = new_error(failure.what());
    return nullptr;
  }

  Id new_pipeline(Id function, Id* error) {
    if (!controls().compiles_fail)
      return owned(std::make_shared<Pipeline>(gpu, as<Function>(function)->kernel));
    *error = new_error("the compiler was told to fail");
    return nullptr;
  }

  static const Class& type() {
    using Self = MetalDevice;
    static const Class& own =
        new_class({{"name", method<&Self::name>},
                   {"supportsFamily:", method<&Self::supports>},
                   {"architecture", method<&Self::architecture>},
                   {"recommendedMaxWorkingSetSize", method<&Self::working_set>},
                   {"currentAllocatedSize", method<&Self::allocated>},
                   {"maxBufferLength", method<&Self::longest>},
                   {"newCommandQueue", method<&Self::new_queue>},
                   {"newBufferWithLength:options:", method<&Self::new_buffer>},
                   {"newLibraryWithSource:options:error:", method<&Self::new_library>},
                   {"newComputePipelineStateWithFunction:error:", method<&Self::new_pipeline>}});
    return own;
  }

  Gpu& gpu;
  bool is_apples;
};

}  // namespace

Buffer::Buffer(Gpu& owner, std::size_t size) : gpu(owner), bytes(size), memory(nullptr, std::free) {
  const std::size_t alignment = size < page_bytes ? 256 : page_bytes;
  memory.reset(static_cast<std::byte*>(
      std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment)));
  // As a float of any size, this is a NaN.
  std::memset(memory.get(), 0xFF, size);
  gpu.allocated_bytes += size;
}

const Class& Buffer::type() {
  static const Class& own = new_class({{"contents", method<&Buffer::contents>}});
  return own;
}

const Class& Pipeline::type() {
  static const Class& own =
      new_class({{"maxTotalThreadsPerThreadgroup", method<&Pipeline::most_threads>}});
  return own;
}

Id new_compile_options() {
  const auto options = std::make_shared<CompileOptions>();
  return options->self = owned(options);
}

// The first is of another vendor.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) Id MTLCopyAllDevices() {
  static std::array<Gpu, 3> gpus;
  Id all = nullptr;
  run_call([&] {
    std::vector<Id> devices;
    for (Gpu& gpu : gpus)
      devices.push_back(owned(std::make_shared<MetalDevice>(gpu, !devices.empty())));
    all = new_array(devices);
  });
  return all;
}

}  // namespace stand_in
