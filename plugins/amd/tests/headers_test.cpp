// The plugin's own declarations, against AMD's header.
#include <hip/hip_runtime_api.h>

#include "../api.hpp"
#include "declarations.hpp"

namespace stand_in {

template <typename Theirs>
constexpr bool stands_for<tg::amd::Opaque, Theirs> = std::is_class_v<Theirs>;
template <>
constexpr bool stands_for<tg::amd::KernelNode, hipKernelNodeParams> = true;

}  // namespace stand_in

namespace tg::amd {
namespace {

#define TG_MATCH(name, ...) \
  static_assert(stand_in::is_alike<Result(__VA_ARGS__), decltype(name)>());
TG_HIP_CALLS(TG_MATCH)

#define TG_EQUAL(name, theirs, value) static_assert(api::name == (theirs));
TG_HIP_CONSTANTS(TG_EQUAL)

static_assert(sizeof(KernelNode) == sizeof(hipKernelNodeParams));
#define TG_FIELD(ours, theirs) \
  static_assert(offsetof(KernelNode, ours) == offsetof(hipKernelNodeParams, theirs))
TG_FIELD(block, blockDim);
TG_FIELD(extra, extra);
TG_FIELD(function, func);
TG_FIELD(grid, gridDim);
TG_FIELD(parameters, kernelParams);
TG_FIELD(shared_bytes, sharedMemBytes);

static_assert(sizeof(Properties5) == sizeof(hipDeviceProp_t) &&
              offsetof(Properties5, arch) == offsetof(hipDeviceProp_t, gcnArchName));

}  // namespace
}  // namespace tg::amd
