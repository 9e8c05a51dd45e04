/* Pins the ABI's numbers, and its layout with 64-bit pointers. Plugins that are already built rely
 * on each line: add to these lists, and change only the size of a struct that may grow. */
#include "tg/kernel.h"
#include "tg/plugin.h"
/* After them, to show that they need nothing else. */
#include <stddef.h>
#include <stdio.h>

typedef struct {
  const char* name;
  uint64_t actual, pinned;
} tg_pin;

/* clang-format off */
#define IS(name, value) {#name, name, value}
#define SIZE(type, bytes) {"the size of " #type, sizeof(type), bytes}
#define AT(type, field, offset) {#type "." #field, offsetof(type, field), offset}

static const tg_pin numbers[] = {
  IS(TG_ABI_MAJOR, 1), IS(TG_NO_VALUE, 0xFFFFFFFF), IS(TG_WAIT_FOREVER, UINT64_MAX),
  IS(TG_BOOL, 0), IS(TG_U8, 1), IS(TG_I8, 2), IS(TG_U16, 3), IS(TG_I16, 4), IS(TG_U32, 5),
  IS(TG_I32, 6), IS(TG_U64, 7), IS(TG_I64, 8), IS(TG_F16, 9), IS(TG_BF16, 10), IS(TG_F32, 11),
  IS(TG_F64, 12), IS(TG_VOID, 255),
  IS(TG_OP_CONST, 0), IS(TG_OP_SCALAR, 1), IS(TG_OP_GROUP_ID, 2), IS(TG_OP_LOCAL_ID, 3),
  IS(TG_OP_BUFFER, 8), IS(TG_OP_PRIVATE, 9), IS(TG_OP_SHARED, 10), IS(TG_OP_LOAD, 11),
  IS(TG_OP_STORE, 12), IS(TG_OP_PREFETCH, 13), IS(TG_OP_VAR, 16), IS(TG_OP_GET, 17),
  IS(TG_OP_SET, 18), IS(TG_OP_LOOP, 20), IS(TG_OP_IF, 21), IS(TG_OP_END, 22), IS(TG_OP_BARRIER, 23),
  IS(TG_OP_SPLAT, 24), IS(TG_OP_IOTA, 25), IS(TG_OP_SHUFFLE, 26), IS(TG_OP_EXTRACT, 27),
  IS(TG_OP_NEG, 32), IS(TG_OP_ABS, 33), IS(TG_OP_NOT, 34), IS(TG_OP_SQRT, 35), IS(TG_OP_FLOOR, 36),
  IS(TG_OP_CEIL, 37), IS(TG_OP_TRUNC, 38), IS(TG_OP_RINT, 39), IS(TG_OP_CAST, 40),
  IS(TG_OP_BITCAST, 41), IS(TG_OP_ADD, 48), IS(TG_OP_SUB, 49), IS(TG_OP_MUL, 50), IS(TG_OP_DIV, 51),
  IS(TG_OP_REM, 52), IS(TG_OP_MAX, 53), IS(TG_OP_MIN, 54), IS(TG_OP_AND, 55), IS(TG_OP_OR, 56),
  IS(TG_OP_XOR, 57), IS(TG_OP_SHL, 58), IS(TG_OP_SHR, 59), IS(TG_OP_EQ, 60), IS(TG_OP_NE, 61),
  IS(TG_OP_LT, 62), IS(TG_OP_LE, 63), IS(TG_OP_SELECT, 64), IS(TG_OP_MULADD, 65), IS(TG_OP_EXP, 80),
  IS(TG_OP_LOG, 81), IS(TG_OP_SIN, 82), IS(TG_OP_COS, 83), IS(TG_OP_TANH, 84), IS(TG_OP_ERF, 85),
  IS(TG_OP_POW, 86), IS(TG_OP_SCALE, 87), IS(TG_OP_SUBGROUP_XOR, 96), IS(TG_OP_FRAGMENT_FILL, 97),
  IS(TG_OP_FRAGMENT_LEFT, 98), IS(TG_OP_FRAGMENT_RIGHT, 99), IS(TG_OP_FRAGMENT_MMA, 100),
  IS(TG_OP_FRAGMENT_STORE, 101), IS(TG_OP_AXIS, 112), IS(TG_OP_REDUCE, 113),
  IS(TG_OP_CONTRACT, 114), IS(TG_OP_SCALAR_HIGH, 4), IS(TG_OP_STORE_BITS, 14), IS(TG_OP_STAGE, 15),
  IS(TG_READ, 1), IS(TG_WRITE, 2),
  IS(TG_MAX_AXES, 64),
  IS(TG_KERNEL_SCHEDULED, 0), IS(TG_KERNEL_STRUCTURED, 1),
  IS(TG_OK, 0), IS(TG_ERROR, 1), IS(TG_INVALID_ARGUMENT, 2), IS(TG_NO_DEVICE, 3),
  IS(TG_OUT_OF_MEMORY, 4), IS(TG_TOO_FEW_RESOURCES, 5), IS(TG_DEVICE_LOST, 6), IS(TG_TIMEOUT, 7),
  IS(TG_DECLINED, 8),
  IS(TG_TARGET_FMA, 1), IS(TG_TARGET_FLUSHES_DENORMALS, 2), IS(TG_TARGET_EXCLUSIVE_BINDINGS, 4),
  IS(TG_RANK_INTERPRETER, 10), IS(TG_RANK_EMULATED, 20), IS(TG_RANK_CPU, 30),
  IS(TG_RANK_INTEGRATED, 40), IS(TG_RANK_DISCRETE, 50),
  IS(TG_COMMAND_DISPATCH, 0), IS(TG_COMMAND_UPLOAD, 1), IS(TG_COMMAND_DOWNLOAD, 2),
  IS(TG_COMMAND_COPY, 3),
  IS(TG_SUBMIT_TIMED, 1),
};

static const tg_pin layout[] = {
  SIZE(tg_status, 4), SIZE(tg_ticket, 8),
  SIZE(tg_inst, 32), AT(tg_inst, op, 0), AT(tg_inst, dtype, 2), AT(tg_inst, lanes, 3),
  AT(tg_inst, args, 4), AT(tg_inst, reserved, 20), AT(tg_inst, imm, 24),
  SIZE(tg_kernel, 72), AT(tg_kernel, size, 0), AT(tg_kernel, form, 4), AT(tg_kernel, name, 8),
  AT(tg_kernel, insts, 16), AT(tg_kernel, table, 24), AT(tg_kernel, binding_access, 32),
  AT(tg_kernel, inst_count, 40), AT(tg_kernel, table_count, 44), AT(tg_kernel, binding_count, 48),
  AT(tg_kernel, scalar_count, 52), AT(tg_kernel, group_size, 56), AT(tg_kernel, reserved, 68),
  SIZE(tg_sink, 16), AT(tg_sink, context, 0), AT(tg_sink, write, 8),
  SIZE(tg_fragment, 8), AT(tg_fragment, m, 0), AT(tg_fragment, n, 2), AT(tg_fragment, k, 4),
  AT(tg_fragment, input_dtype, 6), AT(tg_fragment, accumulator_dtype, 7),
  SIZE(tg_target, 2384), AT(tg_target, size, 0), AT(tg_target, flags, 4),
  AT(tg_target, renderer, 8), AT(tg_target, arch, 40), AT(tg_target, dtypes, 2088),
  AT(tg_target, ops, 2096), AT(tg_target, index_bits, 2128), AT(tg_target, cores, 2132),
  AT(tg_target, vector_bytes, 2136), AT(tg_target, vector_registers, 2140),
  AT(tg_target, cache_bytes, 2144), AT(tg_target, cache_line_bytes, 2168),
  AT(tg_target, subgroup_size, 2172), AT(tg_target, max_group_invocations, 2176),
  AT(tg_target, max_group_size, 2180), AT(tg_target, max_grid, 2192),
  AT(tg_target, max_bindings, 2204), AT(tg_target, max_scalars, 2208),
  AT(tg_target, binding_alignment, 2212), AT(tg_target, max_binding_bytes, 2216),
  AT(tg_target, shared_bytes, 2224), AT(tg_target, max_private_bytes, 2232),
  AT(tg_target, max_loop_iterations, 2240), AT(tg_target, fragment_count, 2248),
  AT(tg_target, reserved, 2252), AT(tg_target, fragments, 2256),
  SIZE(tg_request, 32), AT(tg_request, size, 0), AT(tg_request, threads, 4),
  AT(tg_request, name, 8), AT(tg_request, renderer, 16), AT(tg_request, arch, 24),
  SIZE(tg_device_info, 32), AT(tg_device_info, size, 0), AT(tg_device_info, rank, 4),
  AT(tg_device_info, description, 8), AT(tg_device_info, memory_bytes, 16),
  AT(tg_device_info, target, 24),
  SIZE(tg_device_sink, 16), AT(tg_device_sink, context, 0), AT(tg_device_sink, add, 8),
  SIZE(tg_device_api, 48), AT(tg_device_api, size, 0), AT(tg_device_api, enumerate, 8),
  AT(tg_device_api, open, 16), AT(tg_device_api, close, 24), AT(tg_device_api, describe, 32),
  AT(tg_device_api, extension, 40),
  SIZE(tg_native_memory, 32), AT(tg_native_memory, size, 0),
  AT(tg_native_memory, dlpack_device_type, 4), AT(tg_native_memory, handle, 8),
  AT(tg_native_memory, offset, 16), AT(tg_native_memory, bytes, 24),
  SIZE(tg_allocator_api, 56), AT(tg_allocator_api, size, 0), AT(tg_allocator_api, alloc, 8),
  AT(tg_allocator_api, free, 16), AT(tg_allocator_api, host_pointer, 24),
  AT(tg_allocator_api, import_memory, 32), AT(tg_allocator_api, export_memory, 40),
  AT(tg_allocator_api, memory_info, 48),
  SIZE(tg_compile_output, 32), AT(tg_compile_output, size, 0), AT(tg_compile_output, blob, 8),
  AT(tg_compile_output, source, 16), AT(tg_compile_output, assembly, 24),
  SIZE(tg_claim, 24), AT(tg_claim, size, 0), AT(tg_claim, grid, 4),
  AT(tg_claim, workspace_bytes, 16),
  SIZE(tg_compiler_api, 32), AT(tg_compiler_api, size, 0), AT(tg_compiler_api, compile, 8),
  AT(tg_compiler_api, claim, 16), AT(tg_compiler_api, compile_source, 24),
  SIZE(tg_binding, 32), AT(tg_binding, buffer, 0), AT(tg_binding, offset, 8),
  AT(tg_binding, bytes, 16), AT(tg_binding, access, 24), AT(tg_binding, reserved, 28),
  SIZE(tg_command, 96), AT(tg_command, size, 0), AT(tg_command, kind, 4),
  AT(tg_command, bindings, 8), AT(tg_command, scalars, 16), AT(tg_command, binding_count, 24),
  AT(tg_command, scalar_count, 28), AT(tg_command, program, 32), AT(tg_command, host, 40),
  AT(tg_command, workspace, 48), AT(tg_command, grid, 80), AT(tg_command, reserved, 92),
  SIZE(tg_launcher_api, 80), AT(tg_launcher_api, size, 0), AT(tg_launcher_api, load, 8),
  AT(tg_launcher_api, unload, 16), AT(tg_launcher_api, submit, 24), AT(tg_launcher_api, wait, 32),
  AT(tg_launcher_api, graph_create, 40), AT(tg_launcher_api, graph_launch, 48),
  AT(tg_launcher_api, graph_destroy, 56), AT(tg_launcher_api, elapsed, 64),
  AT(tg_launcher_api, copy_peer, 72),
  SIZE(tg_plugin, 72), AT(tg_plugin, size, 0), AT(tg_plugin, abi_major, 4),
  AT(tg_plugin, abi_minor, 6), AT(tg_plugin, name, 8), AT(tg_plugin, aliases, 16),
  AT(tg_plugin, version, 24), AT(tg_plugin, build_id, 32), AT(tg_plugin, device, 40),
  AT(tg_plugin, allocator, 48), AT(tg_plugin, compiler, 56), AT(tg_plugin, launcher, 64),
};
/* clang-format on */

static int count_changes(const tg_pin* pins, size_t count) {
  int changes = 0;
  for (const tg_pin* pin = pins; pin < pins + count; ++pin) {
    if (pin->actual == pin->pinned) continue;
    printf("%s is %.0f, and was %.0f\n", pin->name, (double)pin->actual, (double)pin->pinned);
    ++changes;
  }
  return changes;
}

int main(void) {
  return count_changes(numbers, sizeof numbers / sizeof(tg_pin)) +
             count_changes(layout, sizeof layout / sizeof(tg_pin)) >
         0;
}
