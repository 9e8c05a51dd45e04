/* A plugin in C99 that needs tg/plugin.h and nothing else of tg: an interpreter with one lane and
 * only the required slots. Its blob is the kernel's instructions. The host is little-endian.
 *
 *     cc -std=c99 -O2 -fPIC -shared -I PREFIX/include plain_c.c -o tg_plain_c.so -lm */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tg/plugin.h>

/* Change it with the blob's format, or the disk cache will serve old blobs. */
#define BUILD_ID "1"
#define MEMORY_BYTES ((uint64_t)1 << 30)

struct tg_device {
  tg_ticket latest_ticket;
  uint64_t bytes_in_use;
};

struct tg_buffer {
  uint64_t size;
  unsigned char bytes[];
};

/* The state of one instruction. */
typedef struct {
  uint64_t bits;
  unsigned char* memory;
  uint32_t end; /* of a block */
} cell;

struct tg_program {
  cell* cells;
  uint32_t count;
  tg_inst insts[];
};

static tg_status fail(const tg_sink* error, tg_status status, const char* cause) {
  error->write(error->context, cause, strlen(cause));
  return status;
}

/* ---- Arithmetic, on values that are held as their bits ---- */

static const unsigned char sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
static int is_float(int dtype) { return dtype == TG_F32 || dtype == TG_F64; }
static int is_signed(int dtype) { return dtype >= TG_I8 && dtype <= TG_I64 && dtype % 2 == 0; }

static uint64_t wrap(int dtype, uint64_t bits) {
  return bits & (dtype == TG_BOOL ? 1 : UINT64_MAX >> (64 - 8 * sizes[dtype]));
}

/* With the sign extended to 64 bits. */
static uint64_t widen(int dtype, uint64_t bits) {
  const uint64_t sign = is_signed(dtype) ? (uint64_t)1 << (8 * sizes[dtype] - 1) : 0;
  return (bits ^ sign) - sign;
}

typedef union {
  uint64_t bits;
  float f32;
  double f64;
} number;

static double decode(int dtype, uint64_t bits) {
  const number n = {bits};
  return dtype == TG_F32 ? n.f32 : n.f64;
}

static uint64_t encode(int dtype, double value) {
  number n = {0};
  if (dtype == TG_F64) n.f64 = value;
  if (dtype == TG_F32) n.f32 = (float)value;
  return n.bits;
}

static uint64_t cast(int to, int from, uint64_t bits) {
  if (is_float(from)) {
    const double x = decode(from, bits);
    if (to == TG_BOOL) return x != 0;
    if (is_float(to)) return encode(to, x);
    return x >= 0 && x < 0x1p64 ? (uint64_t)x : x < 0 && x >= -0x1p63 ? (uint64_t)(int64_t)x : 0;
  }
  const uint64_t x = widen(from, bits);
  if (to == TG_F32) return encode(to, is_signed(from) ? (float)(int64_t)x : (float)x);
  if (to == TG_F64) return encode(to, is_signed(from) ? (double)(int64_t)x : (double)x);
  return to == TG_BOOL ? x != 0 : x;
}

/* A double has over twice a float's digits, so rounding a result to both is as good as once. */
static uint64_t compute_float(int op, int dtype, double a, double b, double c) {
  switch (op) {
    case TG_OP_NEG: return encode(dtype, -a);
    case TG_OP_ABS: return encode(dtype, fabs(a));
    case TG_OP_SQRT: return encode(dtype, sqrt(a));
    case TG_OP_FLOOR: return encode(dtype, floor(a));
    case TG_OP_CEIL: return encode(dtype, ceil(a));
    case TG_OP_TRUNC: return encode(dtype, trunc(a));
    case TG_OP_RINT: return encode(dtype, rint(a));
    case TG_OP_ADD: return encode(dtype, a + b);
    case TG_OP_SUB: return encode(dtype, a - b);
    case TG_OP_MUL: return encode(dtype, a * b);
    case TG_OP_DIV: return encode(dtype, a / b);
    case TG_OP_MAX: return encode(dtype, a > b || isnan(a) ? a : b);
    case TG_OP_MIN: return encode(dtype, a < b || isnan(a) ? a : b);
    case TG_OP_MULADD: return encode(dtype, decode(dtype, encode(dtype, a * b)) + c);
    case TG_OP_EQ: return a == b;
    case TG_OP_NE: return a != b;
    case TG_OP_LT: return a < b;
    default: return a <= b;
  }
}

static uint64_t compute_integer(int op, int dtype, uint64_t a, uint64_t b) {
  const int a_negative = is_signed(dtype) && a >> 63, b_negative = is_signed(dtype) && b >> 63;
  const uint64_t a_size = a_negative ? -a : a, b_size = b_negative ? -b : b;
  const int less = a_negative != b_negative ? a_negative : a < b;
  const uint64_t shift = b & (8U * sizes[dtype] - 1);
  switch (op) {
    case TG_OP_NEG: return -a;
    case TG_OP_ABS: return a_size;
    case TG_OP_NOT: return ~a;
    case TG_OP_ADD: return a + b;
    case TG_OP_SUB: return a - b;
    case TG_OP_MUL: return a * b;
    case TG_OP_DIV:
      return b == 0 ? 0 : a_negative != b_negative ? -(a_size / b_size) : a_size / b_size;
    case TG_OP_REM: return b == 0 ? 0 : a_negative ? -(a_size % b_size) : a_size % b_size;
    case TG_OP_MAX: return less ? b : a;
    case TG_OP_MIN: return less ? a : b;
    case TG_OP_AND: return a & b;
    case TG_OP_OR: return a | b;
    case TG_OP_XOR: return a ^ b;
    case TG_OP_SHL: return a << shift;
    case TG_OP_SHR: return a_negative ? ~(~a >> shift) : a >> shift;
    case TG_OP_EQ: return a == b;
    case TG_OP_NE: return a != b;
    case TG_OP_LT: return less;
    default: return less || a == b;
  }
}

/* ---- The interpreter ---- */

static unsigned char* address(const tg_binding* binding) {
  return binding->bytes == 0 ? NULL : binding->buffer->bytes + binding->offset;
}

static void run_group(const tg_command* command, const uint32_t* group) {
  const tg_inst* insts = command->program->insts;
  cell* cells = command->program->cells;
  for (uint32_t at = 0; at < command->program->count; ++at) {
    const tg_inst* inst = &insts[at];
    const uint32_t* args = inst->args;
    uint64_t in[4], out = 0;
    for (int i = 0; i < 4; ++i) in[i] = args[i] == TG_NO_VALUE ? 1 : cells[args[i]].bits;
    const int from = args[0] == TG_NO_VALUE ? TG_VOID : insts[args[0]].dtype;
    switch (inst->op) {
      case TG_OP_CONST: out = inst->imm; break;
      case TG_OP_SCALAR: out = command->scalars[inst->imm]; break;
      case TG_OP_GROUP_ID: out = group[inst->imm]; break;
      case TG_OP_BUFFER: cells[at].memory = address(&command->bindings[inst->imm]); break;
      case TG_OP_LOCAL_ID:
      case TG_OP_PRIVATE:
      case TG_OP_PREFETCH: break;
      /* An absent mask has been read as true. */
      case TG_OP_LOAD:
        if (in[2]) memcpy(&out, cells[args[0]].memory + in[1] * sizes[from], sizes[from]);
        break;
      case TG_OP_STORE:
        if (in[3]) memcpy(cells[args[0]].memory + in[1] * sizes[from], &in[2], sizes[from]);
        break;
      case TG_OP_VAR:
      case TG_OP_GET:
      case TG_OP_BITCAST: out = in[0]; break;
      case TG_OP_SET: cells[args[0]].bits = in[1]; break;
      case TG_OP_LOOP:
        cells[at].bits = in[0];
        if ((int64_t)widen(from, in[0]) >= (int64_t)widen(from, in[1])) at = cells[at].end;
        continue;
      case TG_OP_IF:
        if (!in[0]) at = cells[at].end;
        continue;
      case TG_OP_END:
        if (insts[args[0]].op == TG_OP_LOOP) {
          const uint64_t next = cells[args[0]].bits = wrap(from, in[0] + insts[args[0]].imm);
          const uint64_t bound = cells[insts[args[0]].args[1]].bits;
          if ((int64_t)widen(from, next) < (int64_t)widen(from, bound)) at = args[0];
        }
        continue;
      case TG_OP_SELECT: out = in[0] ? in[1] : in[2]; break;
      case TG_OP_CAST: out = cast(inst->dtype, from, in[0]); break;
      default:
        out = is_float(from)
                  ? compute_float(inst->op, from, decode(from, in[0]), decode(from, in[1]),
                                  decode(from, in[2]))
                  : compute_integer(inst->op, from, widen(from, in[0]), widen(from, in[1]));
    }
    if (inst->dtype != TG_VOID) cells[at].bits = wrap(inst->dtype, out);
  }
}

/* ---- The table ---- */

static tg_status check_request(const tg_request* request, const tg_sink* error) {
  if (*request->renderer == '\0' && *request->arch == '\0') return TG_OK;
  return fail(error, TG_INVALID_ARGUMENT, "PLAIN_C takes no RENDERER or ARCH");
}

static tg_status enumerate(const tg_request* request, const tg_device_sink* devices,
                           const tg_sink* error) {
  static const tg_target target = {
      .size = sizeof(tg_target),
      .dtypes = ((1U << TG_F16) - 1) | 1U << TG_F32 | 1U << TG_F64,
      .index_bits = 64,
      .cores = 1,
      .max_group_invocations = 1,
      .max_group_size = {1, 1, 1},
      .binding_alignment = 1,
  };
  const tg_device_info info = {sizeof info, TG_RANK_INTERPRETER, "an interpreter in plain C",
                               MEMORY_BYTES, &target};
  const tg_status status = check_request(request, error);
  if (status == TG_OK) devices->add(devices->context, &info);
  return status;
}

static tg_status open_device(const tg_request* request, uint32_t index, tg_device** device,
                             const tg_sink* error) {
  if (check_request(request, error) != TG_OK) return TG_INVALID_ARGUMENT;
  if (index != 0) return fail(error, TG_INVALID_ARGUMENT, "there is only device 0");
  tg_device* opened = calloc(1, sizeof *opened);
  if (opened == NULL) return fail(error, TG_OUT_OF_MEMORY, "the host is out of memory");
  *device = opened;
  return TG_OK;
}

static void close_device(tg_device* device) { free(device); }

static tg_status allocate(tg_device* device, uint64_t bytes, tg_buffer** buffer,
                          const tg_sink* error) {
  tg_buffer* block =
      bytes <= MEMORY_BYTES - device->bytes_in_use ? malloc(sizeof *block + bytes) : NULL;
  if (block == NULL) return fail(error, TG_OUT_OF_MEMORY, "the device's memory is used up");
  device->bytes_in_use += block->size = bytes;
  *buffer = block;
  return TG_OK;
}

static void release(tg_device* device, tg_buffer* buffer) {
  device->bytes_in_use -= buffer->size;
  free(buffer);
}

static tg_status compile(const tg_target* target, const tg_kernel* kernel,
                         const tg_compile_output* output, const tg_sink* error) {
  (void)target, (void)error;
  const tg_sink *blob = output->blob, *source = output->source;
  blob->write(blob->context, &kernel->inst_count, sizeof kernel->inst_count);
  blob->write(blob->context, kernel->insts, kernel->inst_count * sizeof(tg_inst));
  if (source != NULL) source->write(source->context, kernel->name, strlen(kernel->name));
  return TG_OK;
}

static void unload(tg_device* device, tg_program* program) {
  (void)device;
  if (program == NULL) return;
  for (uint32_t at = 0; program->cells != NULL && at < program->count; ++at) {
    if (program->insts[at].op == TG_OP_PRIVATE) free(program->cells[at].memory);
  }
  free(program->cells);
  free(program);
}

static tg_status load(tg_device* device, const void* blob, uint64_t bytes, tg_program** program,
                      const tg_sink* error) {
  uint32_t count = 0;
  if (bytes >= sizeof count) memcpy(&count, blob, sizeof count);
  if (bytes != sizeof count + count * sizeof(tg_inst)) {
    return fail(error, TG_INVALID_ARGUMENT, "this is no blob of PLAIN_C");
  }
  tg_program* loaded = malloc(sizeof *loaded + bytes);
  if (loaded != NULL) {
    loaded->count = count;
    loaded->cells = calloc(count + 1, sizeof(cell));
    memcpy(loaded->insts, (const char*)blob + sizeof count, bytes - sizeof count);
  }
  int fits = loaded != NULL && loaded->cells != NULL;
  for (uint32_t at = 0; fits && at < count; ++at) {
    const tg_inst* inst = &loaded->insts[at];
    if (inst->op == TG_OP_END) loaded->cells[inst->args[0]].end = at;
    if (inst->op != TG_OP_PRIVATE) continue;
    loaded->cells[at].memory = calloc(inst->imm + 1, sizes[inst->dtype]);
    fits = loaded->cells[at].memory != NULL;
  }
  if (!fits) {
    unload(device, loaded);
    return fail(error, TG_OUT_OF_MEMORY, "the host is out of memory");
  }
  *program = loaded;
  return TG_OK;
}

static tg_status submit(tg_device* device, const tg_command* commands, uint32_t count,
                        uint32_t flags, tg_ticket* ticket, const tg_sink* error) {
  (void)flags;
  for (size_t i = 0; i < count; ++i) {
    const tg_command* command = (const tg_command*)((const char*)commands + i * commands->size);
    const tg_binding* bindings = command->bindings;
    if (command->kind == TG_COMMAND_DISPATCH) {
      uint32_t group[3];
      for (group[2] = 0; group[2] < command->grid[2]; ++group[2]) {
        for (group[1] = 0; group[1] < command->grid[1]; ++group[1]) {
          for (group[0] = 0; group[0] < command->grid[0]; ++group[0]) run_group(command, group);
        }
      }
    } else if (command->kind > TG_COMMAND_COPY) {
      return fail(error, TG_INVALID_ARGUMENT, "a command's kind is unknown");
    } else if (bindings->bytes > 0) {
      void* other = command->kind == TG_COMMAND_COPY ? address(&bindings[1]) : command->host;
      if (command->kind == TG_COMMAND_UPLOAD) memcpy(address(bindings), other, bindings->bytes);
      if (command->kind != TG_COMMAND_UPLOAD) memcpy(other, address(bindings), bindings->bytes);
    }
  }
  *ticket = ++device->latest_ticket;
  return TG_OK;
}

/* All work is done by the time that submit returns. */
static tg_status wait_for(tg_device* device, tg_ticket ticket, uint64_t timeout_ns,
                          const tg_sink* error) {
  (void)device, (void)ticket, (void)timeout_ns, (void)error;
  return TG_OK;
}

const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor) {
  static const tg_device_api device = {
      .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
  static const tg_allocator_api allocator = {
      .size = sizeof allocator, .alloc = allocate, .free = release};
  static const tg_compiler_api compiler = {.size = sizeof compiler, .compile = compile};
  static const tg_launcher_api launcher = {
      .size = sizeof launcher, .load = load, .unload = unload, .submit = submit, .wait = wait_for};
  static const tg_plugin plugin = {.size = sizeof plugin,
                                   .abi_major = TG_ABI_MAJOR,
                                   .abi_minor = TG_ABI_MINOR,
                                   .name = "PLAIN_C",
                                   .aliases = "",
                                   .version = "1.0",
                                   .build_id = BUILD_ID,
                                   .device = &device,
                                   .allocator = &allocator,
                                   .compiler = &compiler,
                                   .launcher = &launcher};
  (void)abi_major, (void)abi_minor;
  return &plugin;
}
