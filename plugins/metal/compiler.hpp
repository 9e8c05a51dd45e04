// A blob is MSL and then an sdk::Signature. Metal compiles it on loading, and keeps its own cache.
#pragma once

#include "tg/sdk/source_emitter.hpp"

namespace tg::metal {

sdk::Dialect dialect();

/// Of every GPU from the family Apple7 on. A `max_buffer_bytes` of 0 is no limit.
tg_target target_of(const tg_request& request, std::uint64_t max_buffer_bytes);
void describe(const tg_request* request, const tg_device_sink* devices);

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output);
void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output);

}  // namespace tg::metal
