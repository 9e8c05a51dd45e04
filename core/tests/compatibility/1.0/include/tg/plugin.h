/* tg's plugin ABI. This header is the specification.
 *
 * These conventions hold for every slot and field whose own comment does not say otherwise.
 *
 * - Versions. A struct that begins with `size` grows only at its end. Its writer sets `size`, and
 *   its reader takes the fields past that size as zero, and ignores those that it does not know. A
 *   callee writes only within the size that the caller set. Reserved fields are zero.
 * - Ownership. What an argument points to, sinks included, belongs to the caller and lives until
 *   the call returns. No pointer is null. Strings are UTF-8 and end in NUL. Each side frees only
 *   what it allocated.
 * - Lifetime. A handle is never null, and differs from every other live one. It belongs to the core
 *   until the core passes it, once, to close, free, unload or graph_destroy, and it is used only
 *   with the device that made it. A process may end with handles live, so no static destructor may
 *   reach a driver.
 * - Threads. The core serialises the calls on one device, but for `wait`. They may come from any
 *   thread. Calls on different devices, and calls that take no device, may run at the same time. A
 *   plugin leaves the calling thread's floating-point mode as it found it. The core makes no call
 *   in a child that was forked after a device was opened.
 * - Failure. A call that fails returns a code, writes the cause to `error` and changes nothing; its
 *   outputs are ignored. A slot that returns no status cannot fail. No exception or abort crosses.
 * - A slot that is marked optional may be null, and its comment says what the core then does. One
 *   that returns a status may also return TG_DECLINED, to the same effect. */
#ifndef TG_PLUGIN_H
#define TG_PLUGIN_H

#include <stdint.h>

#include "tg/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Majors must match. The lower of the two minors is used: the core sends no command, flag, dtype or
 * opcode that is newer. */
#define TG_ABI_MAJOR 1
#define TG_ABI_MINOR 0

#ifdef _WIN32
#define TG_PLUGIN_EXPORT __declspec(dllexport)
#else
#define TG_PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

typedef int32_t tg_status;
enum {
  TG_OK = 0,
  TG_ERROR = 1,             /* any failure that has no code of its own */
  TG_INVALID_ARGUMENT = 2,  /* such as an unknown RENDERER, ARCH or index */
  TG_NO_DEVICE = 3,         /* the text gives the reason and the remedy */
  TG_OUT_OF_MEMORY = 4,     /* the device stays usable */
  TG_TOO_FEW_RESOURCES = 5, /* a smaller schedule of the same kernel may succeed */
  TG_DEVICE_LOST = 6,       /* only free, unload, destroy and close work from now on */
  TG_TIMEOUT = 7,           /* from `wait`: the work goes on */
  TG_DECLINED = 8           /* from an optional slot: the core uses its fallback */
};

/* Takes text or bytes, in any number of pieces, and copies them. Text needs no NUL. One thread at a
 * time may write, and passes `context` back. */
typedef struct tg_sink {
  void* context;
  void (*write)(void* context, const void* data, uint64_t size);
} tg_sink;

/* Handles, which the plugin defines. */
typedef struct tg_device tg_device;
typedef struct tg_buffer tg_buffer;
typedef struct tg_program tg_program;
typedef struct tg_graph tg_graph;

/* ---- Targets ---- */

enum {
  TG_TARGET_FMA = 1,               /* MULADD rounds once */
  TG_TARGET_FLUSHES_DENORMALS = 2, /* arithmetic may take a denormal for zero, or give zero */
  TG_TARGET_EXCLUSIVE_BINDINGS = 4 /* a buffer that a dispatch writes is bound only once in it */
};

/* A matrix unit's shape: (m by k) times (k by n). */
typedef struct tg_fragment {
  uint16_t m, n, k;
  uint8_t input_dtype, accumulator_dtype; /* of both factors, and of the sums */
} tg_fragment;

/* All that the core's compiler knows of a device. It is plain data, and part of the cache's key:
 * unused bytes are zero. A limit of 0 means no limit, and a size of 0 means that there is none. */
typedef struct tg_target {
  uint32_t size;
  uint32_t flags;                 /* TG_TARGET_* */
  char renderer[32];              /* the plugin's own name for the code generator */
  char arch[2048];                /* the plugin's own, complete description of the chip */
  uint64_t dtypes;                /* bit n: dtype n can be stored and computed with */
  uint64_t ops[4];                /* bit n % 64 of word n / 64: the optional opcode n is native */
  uint32_t index_bits;            /* 32 or 64: ids, counters and indices are I32, or I64 if 64 */
  uint32_t cores;                 /* groups that run at once */
  uint32_t vector_bytes;          /* of a register; 0 if every value has one lane */
  uint32_t vector_registers;      /* for one invocation */
  uint64_t cache_bytes[3];        /* nearest first; the first two are one core's share */
  uint32_t cache_line_bytes;      /* of the nearest cache */
  uint32_t subgroup_size;         /* invocations that SUBGROUP_XOR and fragments span */
  uint32_t max_group_invocations; /* 1 where a group has no threads */
  uint32_t max_group_size[3];     /* invocations along each axis */
  uint32_t max_grid[3];           /* groups along each axis */
  uint32_t max_bindings;          /* of a kernel */
  uint32_t max_scalars;           /* 64-bit words of a kernel */
  uint32_t binding_alignment;     /* of a binding's offset, in bytes */
  uint64_t max_binding_bytes;     /* of one binding of a dispatch */
  uint64_t shared_bytes;          /* of SHARED memory in a group */
  uint64_t max_private_bytes;     /* of PRIVATE memory in an invocation */
  uint64_t max_loop_iterations;   /* of all loops of an invocation together */
  uint32_t fragment_count;        /* how many of `fragments` are in use */
  uint32_t reserved;
  tg_fragment fragments[16];
} tg_target;

/* ---- Devices ---- */

/* The parts of a DEV string. Strings are empty, never null, where the user gave none. */
typedef struct tg_request {
  uint32_t size;
  uint32_t threads;     /* host threads to compute with; 0 leaves it to the plugin */
  const char* name;     /* the plugin's name or alias that was asked for, in upper case */
  const char* renderer; /* in upper case */
  const char* arch;     /* in lower case */
} tg_request;

/* The default device is one of the highest rank. */
enum {
  TG_RANK_INTERPRETER = 10,
  TG_RANK_EMULATED = 20, /* an accelerator's API that runs on the CPU */
  TG_RANK_CPU = 30,
  TG_RANK_INTEGRATED = 40,
  TG_RANK_DISCRETE = 50
};

typedef struct tg_device_info {
  uint32_t size;
  uint32_t rank;           /* TG_RANK_* */
  const char* description; /* one line for people, such as the chip's name */
  uint64_t memory_bytes;   /* the core allocates no more in all; 0 if unknown */
  const tg_target* target; /* the same for the same request and device, in any process */
} tg_device_info;

/* Takes descriptions of devices, and copies them and all that they point to. It is used as a
 * tg_sink is. */
typedef struct tg_device_sink {
  void* context;
  void (*add)(void* context, const tg_device_info* info);
} tg_device_sink;

typedef struct tg_device_api {
  uint32_t size;
  /* Adds each device, in the order of their indices. With none, it returns TG_NO_DEVICE. */
  tg_status (*enumerate)(const tg_request* request, const tg_device_sink* devices,
                         const tg_sink* error);
  /* Takes a request and an index that `enumerate` listed. One device may be open several times at
   * once, each time with a queue and handles of its own. */
  tg_status (*open)(const tg_request* request, uint32_t index, tg_device** device,
                    const tg_sink* error);
  /* The core has waited for all work, and released the device's other handles. */
  void (*close)(tg_device* device);
  /* Optional. Adds one description for the request's ARCH, with no hardware or driver.
   * Without it, kernels are compiled only for devices that are present. */
  tg_status (*describe)(const tg_request* request, const tg_device_sink* devices,
                        const tg_sink* error);
  /* Optional. A table that lives as long as the process, or null for an unknown name. The core
   * needs none. */
  const void* (*extension)(const char* name);
} tg_device_api;

/* ---- Allocator ---- */

/* Memory that another library owns or will use. */
typedef struct tg_native_memory {
  uint32_t size;
  int32_t dlpack_device_type; /* a DLDeviceType */
  uint64_t handle; /* an address or the API's object, as DLPack has it for this device type */
  uint64_t offset; /* in bytes, from `handle` to the buffer's start */
  uint64_t bytes;  /* from there on; above 0 */
} tg_native_memory;

typedef struct tg_allocator_api {
  uint32_t size;
  /* bytes is above 0. The contents are undefined, and aligned for every dtype. After
   * TG_OUT_OF_MEMORY the core frees what it can, and tries again. */
  tg_status (*alloc)(tg_device* device, uint64_t bytes, tg_buffer** buffer, const tg_sink* error);
  /* No unfinished command uses the buffer. Imported memory stays with its owner. */
  void (*free)(tg_device* device, tg_buffer* buffer);
  /* Optional. The buffer's address on the host, or null. It holds until free, and the core uses it
   * only while no unfinished command uses the buffer. What either side writes, the other then sees
   * with no further call. Without it, the core submits uploads and downloads. */
  void* (*host_pointer)(tg_device* device, tg_buffer* buffer);
  /* Optional. Wraps memory that the caller keeps alive until free. Without it, data is copied in.
   */
  tg_status (*import_memory)(tg_device* device, const tg_native_memory* memory, tg_buffer** buffer,
                             const tg_sink* error);
  /* Optional. The caller sets memory->size. The result holds until free, and stays the plugin's.
   * Without it, data is copied out. */
  tg_status (*export_memory)(tg_device* device, tg_buffer* buffer, tg_native_memory* memory,
                             const tg_sink* error);
  /* Optional. The device's memory now, over all processes. Without it, there is only memory_bytes.
   */
  tg_status (*memory_info)(tg_device* device, uint64_t* free_bytes, uint64_t* total_bytes,
                           const tg_sink* error);
} tg_allocator_api;

/* ---- Compiler ---- */

typedef struct tg_compile_output {
  uint32_t size;
  const tg_sink* blob;     /* what `load` takes; it may be stored and loaded by another process */
  const tg_sink* source;   /* readable source; null when it is not wanted */
  const tg_sink* assembly; /* likewise; a plugin that has none writes nothing */
} tg_compile_output;

/* How to dispatch a kernel that the plugin scheduled. The caller sets `size`, a grid of 1, 1, 1 and
 * no workspace. It stores the answer with the blob. */
typedef struct tg_claim {
  uint32_t size;
  uint32_t grid[3]; /* each above 0; every dispatch of the program carries it */
  /* Scratch memory for each dispatch, in tg_command.workspace. Its contents are undefined. */
  uint64_t workspace_bytes;
} tg_claim;

/* These are pure functions of their arguments and the plugin's build, and need no device. */
typedef struct tg_compiler_api {
  uint32_t size;
  /* Takes a scheduled kernel that the core has verified against the Target, which is one that
   * this plugin described. A build that only loads saved programs returns TG_DECLINED. */
  tg_status (*compile)(const tg_target* target, const tg_kernel* kernel,
                       const tg_compile_output* output, const tg_sink* error);
  /* Optional. Is offered each structured kernel before the core schedules it, and compiles it to a
   * blob for `load`. Its dispatches have the kernel's bindings and scalars. After TG_DECLINED or
   * TG_TOO_FEW_RESOURCES the same work goes to `compile`, as one scheduled kernel or several. */
  tg_status (*claim)(const tg_target* target, const tg_kernel* kernel, tg_claim* claim,
                     const tg_compile_output* output, const tg_sink* error);
  /* Optional. Compiles source in a vendor's language, such as "cuda", "opencl", "msl" or "ascendc",
   * or returns TG_DECLINED. `signature` has no instructions: it gives the entry's name, bindings,
   * scalars and group size. The entry takes the bindings in order, and then the scalars. Without
   * it, no such source runs on the device. */
  tg_status (*compile_source)(const tg_target* target, const char* language, const char* source,
                              const tg_kernel* signature, const tg_compile_output* output,
                              const tg_sink* error);
} tg_compiler_api;

/* ---- Launcher ---- */

/* A range within a buffer. It lies in arrays, so it never grows. */
typedef struct tg_binding {
  tg_buffer* buffer;
  uint64_t offset; /* in bytes; in a dispatch, a multiple of binding_alignment and of an element */
  uint64_t bytes;  /* above 0 */
  uint32_t access; /* TG_READ, TG_WRITE or both */
  uint32_t reserved; /* zero */
} tg_binding;

enum {
  TG_COMMAND_DISPATCH = 0, /* runs `program` for each group of `grid` */
  TG_COMMAND_UPLOAD = 1,   /* from `host` to bindings[0] */
  TG_COMMAND_DOWNLOAD = 2, /* from bindings[0] to `host` */
  TG_COMMAND_COPY = 3      /* from bindings[0] to bindings[1]: equal in size, and apart */
};

/* The core keeps the program, the buffers and the host memory until the ticket completes. The
 * command and its two arrays live only until the call returns. Fields that its kind does not use
 * are zero, and an array whose count is 0 may be null. */
typedef struct tg_command {
  uint32_t size;
  uint32_t kind;              /* TG_COMMAND_* */
  const tg_binding* bindings; /* of a dispatch: one for each of the kernel's, in its order */
  const uint64_t* scalars;    /* likewise */
  uint32_t binding_count;
  uint32_t scalar_count;
  tg_program* program;  /* of a dispatch */
  void* host;           /* bindings[0].bytes of ordinary memory, with any alignment */
  tg_binding workspace; /* of a claimed kernel that asked for one; else zero */
  uint32_t grid[3];     /* groups along each axis, each above 0 */
  uint32_t reserved;    /* zero */
} tg_command;

/* Tickets start at 1 and rise. When one is complete, so is every lower one. */
typedef uint64_t tg_ticket;
#define TG_WAIT_FOREVER 0xFFFFFFFFFFFFFFFFull

enum { TG_SUBMIT_TIMED = 1 /* `elapsed` will be asked about this ticket */ };

typedef struct tg_launcher_api {
  uint32_t size;
  /* Takes a blob that this plugin made, at any alignment. One from the disk cache is by this build
   * and for the device's Target; if it is refused, the core compiles the kernel again. One from a
   * saved program may be by any build of this `version`, and for another ARCH: refuse it if it
   * cannot run. A build whose `compile` declines is given those of earlier versions too. */
  tg_status (*load)(tg_device* device, const void* blob, uint64_t bytes, tg_program** program,
                    const tg_sink* error);
  /* No unfinished command or live graph uses the program. */
  void (*unload)(tg_device* device, tg_program* program);
  /* Adds commands to the device's one queue. Each sees the effects of all before it. They may run
   * before the call returns. After a failure none is still running, and what they write is
   * undefined. Commands lie commands[0].size bytes apart, and count is above 0. `flags` are
   * TG_SUBMIT_*. */
  tg_status (*submit)(tg_device* device, const tg_command* commands, uint32_t count, uint32_t flags,
                      tg_ticket* ticket, const tg_sink* error);
  /* TG_OK once the ticket is complete, with its downloads in host memory, or TG_TIMEOUT. A timeout
   * of 0 polls. It reports work that failed after it was submitted: the device then counts as
   * lost, and no command may touch host memory any more. Several threads may wait,
   * during any other call but `close`, and for any ticket that the device has given, however old.
   */
  tg_status (*wait)(tg_device* device, tg_ticket ticket, uint64_t timeout_ns, const tg_sink* error);
  /* Optional, all three or none. Records dispatches and copies, without running them. The
   * core keeps their programs until graph_destroy, but may free their buffers at any time. Without
   * a graph, for whatever reason, the core submits the commands. */
  tg_status (*graph_create)(tg_device* device, const tg_command* commands, uint32_t count,
                            tg_graph** graph, const tg_sink* error);
  /* As submit, for the recorded commands with fresh bindings, workspaces, scalars and grids: the
   * count, kinds and programs are the same. Earlier launches may be unfinished. If it declines, the
   * core submits these commands, and may ask again next time. */
  tg_status (*graph_launch)(tg_device* device, tg_graph* graph, const tg_command* commands,
                            uint32_t count, tg_ticket* ticket, const tg_sink* error);
  /* No launch of the graph is unfinished. */
  void (*graph_destroy)(tg_device* device, tg_graph* graph);
  /* Optional. The device's time for the latest TG_SUBMIT_TIMED batch, once it is complete.
   * Without it, the core uses the host's clock. */
  tg_status (*elapsed)(tg_device* device, tg_ticket ticket, uint64_t* nanoseconds,
                       const tg_sink* error);
  /* Optional. As submit, for one copy from a range on `source`, which is another open device of
   * this plugin, to one of equal size. The work that writes `from` is complete, and the core keeps
   * that buffer until the ticket completes. Calls on `source` may run meanwhile. Without it, the
   * data passes through the host. */
  tg_status (*copy_peer)(tg_device* device, const tg_binding* to, tg_device* source,
                         const tg_binding* from, tg_ticket* ticket, const tg_sink* error);
} tg_launcher_api;

/* ---- Entry ---- */

/* It and all that it points to live as long as the process: a plugin is never unloaded. */
typedef struct tg_plugin {
  uint32_t size;
  uint16_t abi_major; /* TG_ABI_MAJOR and TG_ABI_MINOR, as the plugin was built */
  uint16_t abi_minor;
  const char* name;     /* upper-case letters, digits and underscores */
  const char* aliases;  /* more such names with commas between them, or empty */
  const char* version;  /* the plugin's own, for people */
  const char* build_id; /* differs between any two builds that may compile differently */
  /* The core copies these four as it loads the plugin, and refuses one that lacks a required slot.
   */
  const tg_device_api* device;
  const tg_allocator_api* allocator;
  const tg_compiler_api* compiler;
  const tg_launcher_api* launcher;
} tg_plugin;

/* A plugin's one export, which is told the core's ABI version. It touches no driver, may be
 * called more than once, and returns null to refuse that version. */
typedef const tg_plugin* (*tg_plugin_entry_fn)(uint32_t abi_major, uint32_t abi_minor);
TG_PLUGIN_EXPORT const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor);

#ifdef __cplusplus
}
#endif
#endif
