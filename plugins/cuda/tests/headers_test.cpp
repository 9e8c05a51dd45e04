// The plugin's own declarations, against NVIDIA's headers and libraries.
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <type_traits>

#include "../api.hpp"
#include "catch.hpp"
#include "declarations.hpp"

namespace stand_in {

template <typename Theirs>
constexpr bool stands_for<tg::cuda::Opaque, Theirs> = std::is_class_v<Theirs>;
template <>
constexpr bool stands_for<tg::cuda::KernelNode, CUDA_KERNEL_NODE_PARAMS_v2> = true;
template <>
constexpr bool stands_for<tg::cuda::CopyNode, CUDA_MEMCPY3D> = true;

}  // namespace stand_in

namespace tg::cuda {
namespace {

#define TG_MATCH(name, ...) \
  static_assert(stand_in::is_alike<Result(__VA_ARGS__), decltype(name)>());
TG_CUDA_CALLS(TG_MATCH)
TG_NVRTC_CALLS(TG_MATCH)

#define TG_EQUAL(name, theirs, value) static_assert(api::name == (theirs));
TG_CUDA_CONSTANTS(TG_EQUAL)

static_assert(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS));
#define TG_KERNEL_FIELD(ours, theirs) \
  static_assert(offsetof(KernelNode, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS, theirs))
TG_KERNEL_FIELD(function, func);
TG_KERNEL_FIELD(grid, gridDimX);
TG_KERNEL_FIELD(block, blockDimX);
TG_KERNEL_FIELD(shared_bytes, sharedMemBytes);
TG_KERNEL_FIELD(parameters, kernelParams);

static_assert(sizeof(CopyNode) == sizeof(CUDA_MEMCPY3D));
#define TG_COPY_FIELD(ours, theirs) \
  static_assert(offsetof(CopyNode, ours) == offsetof(CUDA_MEMCPY3D, theirs))
TG_COPY_FIELD(from.memory_type, srcMemoryType);
TG_COPY_FIELD(from.device, srcDevice);
TG_COPY_FIELD(from.pitch, srcPitch);
TG_COPY_FIELD(from.height, srcHeight);
TG_COPY_FIELD(to.device, dstDevice);
TG_COPY_FIELD(width, WidthInBytes);
TG_COPY_FIELD(height, Height);
TG_COPY_FIELD(depth, Depth);

#define TG_SYMBOL(name, ...) #name,
#define TG_TEXT(name) #name
#define TG_RENAMED(name, ...) TG_TEXT(name),

TEST_CASE("the toolkit's stub has each symbol that is looked up, and the header means the same") {
  void* stub = dlopen(TG_CUDA_STUB, RTLD_NOW | RTLD_LOCAL);
  REQUIRE(stub != nullptr);
  const std::vector<std::string> symbols{TG_CUDA_CALLS(TG_SYMBOL)};
  const std::vector<std::string> renamed{TG_CUDA_CALLS(TG_RENAMED)};
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    INFO(symbols[i]);
    CHECK(dlsym(stub, symbols[i].c_str()) != nullptr);
    // Its second version has the same parameters, and came only with CUDA 12.8.
    if (symbols[i] != "cuEventElapsedTime") CHECK(symbols[i] == renamed[i]);
  }
  dlclose(stub);
}

}  // namespace
}  // namespace tg::cuda
