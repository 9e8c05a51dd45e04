// The part of Foundation and Metal that the plugin uses, as Apple's headers declare it.
#pragma once

#include <cstdint>

#include "objc.hpp"

namespace tg::metal::api {

/// NSUInteger and NSInteger. A BOOL is one byte.
using Unsigned = unsigned long;
using Signed = long;

struct Size {
  Unsigned width, height, depth;
};

constexpr Unsigned utf8 = 4, shared_storage = 0, language_3_1 = (3 << 16) + 1;
constexpr Unsigned status_completed = 4, status_error = 5;
constexpr Signed family_apple7 = 1007;

// NSObject, NSArray, NSString and NSError
constexpr Message<Id()> alloc{"alloc"}, init{"init"}, retain{"retain"};
constexpr Message<void()> release{"release"};
constexpr Message<bool(Selector)> responds_to{"respondsToSelector:"};
constexpr Message<Unsigned()> count{"count"};
constexpr Message<Id(Unsigned)> object_at{"objectAtIndex:"};
constexpr Message<Id(const char*, Unsigned)> string_with{"stringWithCString:encoding:"};
constexpr Message<const char*()> utf8_string{"UTF8String"};
constexpr Message<Id()> localized_description{"localizedDescription"};

// MTLDevice
constexpr Message<Id()> name{"name"}, new_command_queue{"newCommandQueue"};
constexpr Message<bool(Signed)> supports_family{"supportsFamily:"};
constexpr Message<std::uint64_t()> working_set_size{"recommendedMaxWorkingSetSize"};
constexpr Message<Unsigned()> allocated_size{"currentAllocatedSize"},
    max_buffer_length{"maxBufferLength"};
constexpr Message<Id(Unsigned, Unsigned)> new_buffer{"newBufferWithLength:options:"};
constexpr Message<Id(Id, Id, Id*)> new_library{"newLibraryWithSource:options:error:"};
constexpr Message<Id(Id, Id*)> new_pipeline{"newComputePipelineStateWithFunction:error:"};

// MTLBuffer, MTLCompileOptions, MTLLibrary and MTLComputePipelineState
constexpr Message<void*()> contents{"contents"};
constexpr Message<void(bool)> set_fast_math{"setFastMathEnabled:"};
constexpr Message<void(Unsigned)> set_language_version{"setLanguageVersion:"};
constexpr Message<Id(Id)> new_function{"newFunctionWithName:"};
constexpr Message<Unsigned()> max_threads{"maxTotalThreadsPerThreadgroup"};

// MTLCommandQueue and MTLCommandBuffer
constexpr Message<Id()> command_buffer{"commandBuffer"}, compute_encoder{"computeCommandEncoder"},
    blit_encoder{"blitCommandEncoder"}, error{"error"};
constexpr Message<void()> commit{"commit"}, wait_until_completed{"waitUntilCompleted"};
constexpr Message<Unsigned()> status{"status"};
constexpr Message<double()> gpu_start_time{"GPUStartTime"}, gpu_end_time{"GPUEndTime"};

// The encoders
constexpr Message<void(Id)> set_pipeline{"setComputePipelineState:"};
constexpr Message<void(Id, Unsigned, Unsigned)> set_buffer{"setBuffer:offset:atIndex:"};
constexpr Message<void(const void*, Unsigned, Unsigned)> set_bytes{"setBytes:length:atIndex:"};
constexpr Message<void(Size, Size)> dispatch{"dispatchThreadgroups:threadsPerThreadgroup:"};
constexpr Message<void(Id, Unsigned, Id, Unsigned, Unsigned)> copy{
    "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"};
constexpr Message<void()> end_encoding{"endEncoding"};

}  // namespace tg::metal::api
