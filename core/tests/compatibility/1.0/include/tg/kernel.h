/* The kernel format of tg's plugin ABI: a flat, typed SSA array. This header is the specification.
 *
 * An instruction's value is named by its position in the array. Operands name earlier instructions
 * of the same block or of an enclosing one. LOOP and IF open a block, and END closes it.
 *
 * A scheduled kernel runs once for each invocation of each group of the dispatch's grid. Groups run
 * in any order, perhaps at once. A structured kernel says what to compute and leaves the loops to
 * the plugin that claims it.
 *
 * Floats follow IEEE 754 and round to nearest, ties to even. Integers wrap. No arithmetic traps.
 * F16 and BF16 are computed, and converted to, by way of F32. A NaN that arithmetic yields may have
 * any sign and payload. Memory is little-endian.
 *
 * The core sends no kernel that accesses an element outside its memory, or in which two invocations
 * touch one element, one of them writing, with no BARRIER between them. The one exception is that
 * several may store the same value. */
#ifndef TG_KERNEL_H
#define TG_KERNEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Element types. In memory, BOOL is one byte that holds 0 or 1.
 *
 * Every Target has BOOL, U32, I32 and F32. It has both integers of another size or neither, and a
 * float only with the integers of its size. The core writes what it lacks, but F64, in terms of
 * these four, and memory then keeps its layout but is declared as U32. Without U8, that holds for
 * memory of BOOL too. The last word of such a binding may lie partly beyond the binding's end:
 * those bytes read as anything, and are never written. Without I64, max_binding_bytes is at most
 * 2^33, so that every word has an index. */
enum {
  TG_BOOL = 0,
  TG_U8 = 1,
  TG_I8 = 2,
  TG_U16 = 3,
  TG_I16 = 4,
  TG_U32 = 5,
  TG_I32 = 6,
  TG_U64 = 7,
  TG_I64 = 8,
  TG_F16 = 9,
  TG_BF16 = 10,
  TG_F32 = 11,
  TG_F64 = 12,
  TG_VOID = 255 /* of an instruction that has no value */
};

#define TG_NO_VALUE 0xFFFFFFFFu /* an absent operand */

/* Opcodes. a, b, c and d stand for args[0..3], and [x] is optional. The numbers never change. */
enum {
  /* Values, each of one lane. */
  TG_OP_CONST = 0,    /* the low bits of imm; the other bits are zero */
  TG_OP_SCALAR = 1,   /* the low bits of word imm of the dispatch's scalars */
  TG_OP_GROUP_ID = 2, /* the group's position along grid axis imm */
  TG_OP_LOCAL_ID = 3, /* the invocation's position in its group along axis imm */
  /* The upper half of scalar word imm, as U32. It comes only where the Target lacks U64. */
  TG_OP_SCALAR_HIGH = 4,

  /* Memory. These stand outside every block, and their dtype is that of their elements. */
  TG_OP_BUFFER = 8,  /* binding imm of the dispatch */
  TG_OP_PRIVATE = 9, /* imm elements of this invocation's own, undefined at first */
  TG_OP_SHARED = 10, /* imm elements that the group shares, undefined at first */

  /* Access to memory a at element index b. A one-lane index names consecutive elements, with no
   * more than an element's alignment; an index of several lanes names one element a lane. A mask is
   * BOOL with the value's lanes, and a false lane touches no memory. */
  TG_OP_LOAD = 11,     /* [mask c]; a false lane reads as zero bits */
  TG_OP_STORE = 12,    /* value c, [mask d]; of lanes with one index, the last wins */
  TG_OP_PREFETCH = 13, /* a hint that may name any index, and may be ignored */
  /* Stores those bits of c that are set in d, which are whole bytes, to a BUFFER or SHARED of U32.
   * If d is 0 it touches no memory. Other invocations may meanwhile store other bytes of the word
   * in this way, or LOAD it for the sake of those. An atomic AND and an atomic OR will do. It has
   * one lane, and comes only where the Target lacks U8 or U16. */
  TG_OP_STORE_BITS = 14,
  /* A STORE to SHARED memory that may take effect as late as the invocation's next BARRIER, before
   * which nothing else touches those elements. It has no mask. c is a LOAD from
   * a BUFFER that the kernel does not write, and both indices have one lane. It comes only where
   * the Target's `ops` lists it. */
  TG_OP_STAGE = 15,

  /* Variables carry values round loops and out of blocks. */
  TG_OP_VAR = 16, /* a variable, set to a each time that control passes here */
  TG_OP_GET = 17, /* the present value of variable a */
  TG_OP_SET = 18, /* sets variable a to b */

  /* Control. */
  /* Runs its block for a, a + imm, ... below b; its value is the counter, and b + imm fits it. */
  TG_OP_LOOP = 20,
  TG_OP_IF = 21,  /* runs its block if the one-lane BOOL a is true */
  TG_OP_END = 22, /* closes block a */
  /* The group's invocations meet, and their SHARED writes become visible. All of them reach it
   * equally often. It comes only where the Target has groups. */
  TG_OP_BARRIER = 23,

  /* Lanes: only where the Target has vectors. */
  TG_OP_SPLAT = 24,   /* the one-lane a in every lane */
  TG_OP_IOTA = 25,    /* 0, 1, 2, ... */
  TG_OP_SHUFFLE = 26, /* lane i is lane table[imm + i] of a followed by b, which have one type */
  TG_OP_EXTRACT = 27, /* lane imm of a */

  /* Arithmetic, lane by lane. Operands have the result's type unless stated. BOOL takes only NOT,
   * AND, OR, XOR, EQ, NE, SELECT and CAST. */
  TG_OP_NEG = 32,   /* -a; of a float it flips the sign, of a zero too */
  TG_OP_ABS = 33,   /* |a|; the lowest signed integer stays as it is */
  TG_OP_NOT = 34,   /* flips each bit of an integer, or a BOOL */
  TG_OP_SQRT = 35,  /* the square root; for floats, as are the next four */
  TG_OP_FLOOR = 36, /* to an integer, downwards */
  TG_OP_CEIL = 37,  /* upwards */
  TG_OP_TRUNC = 38, /* towards zero */
  TG_OP_RINT = 39,  /* to the nearest integer, ties to even */
  /* Converts a's value. To BOOL: a != 0. Integer to integer wraps. Float to integer truncates; a
   * value that does not fit gives some value of the type, and nothing worse. */
  TG_OP_CAST = 40,
  TG_OP_BITCAST = 41, /* a's bits, of a type of the same size; not BOOL */
  TG_OP_ADD = 48,     /* a + b */
  TG_OP_SUB = 49,     /* a - b */
  TG_OP_MUL = 50,     /* a * b */
  TG_OP_DIV = 51,     /* a / b; integers truncate, a / 0 is 0, and the lowest value / -1 wraps */
  TG_OP_REM = 52,     /* a % b, of integers; it has a's sign, and a % 0 and a % -1 are 0 */
  TG_OP_MAX = 53,     /* the larger; NaN if either is NaN; of two zeros, either */
  TG_OP_MIN = 54,     /* the smaller, likewise */
  TG_OP_AND = 55,     /* bit by bit, on integers and BOOL, as are the next two */
  TG_OP_OR = 56,      /* set where either is */
  TG_OP_XOR = 57,     /* set where they differ */
  TG_OP_SHL = 58,     /* a << b, of integers; b is taken modulo the type's bits */
  TG_OP_SHR = 59,     /* a >> b, likewise; a signed a keeps its sign */
  TG_OP_EQ = 60,      /* a == b; comparisons yield BOOL, and with a NaN, only NE is true */
  TG_OP_NE = 61,      /* a != b */
  TG_OP_LT = 62,      /* a < b */
  TG_OP_LE = 63,      /* a <= b */
  TG_OP_SELECT = 64,  /* b where the BOOL a is true, else c */
  TG_OP_MULADD = 65,  /* floats: a * b + c, rounded once if the Target has TG_TARGET_FMA */

  /* Functions of floats, with C's special values, and within the errors that tg-conformance
   * states. They come only where the Target's `ops` lists them. */
  TG_OP_EXP = 80,  /* e to the power a */
  TG_OP_LOG = 81,  /* the natural logarithm */
  TG_OP_SIN = 82,  /* the sine of a radians */
  TG_OP_COS = 83,  /* the cosine of a radians */
  TG_OP_TANH = 84, /* the hyperbolic tangent */
  TG_OP_ERF = 85,  /* the error function */
  TG_OP_POW = 86,  /* a to the power b */
  /* a * 2^b, the last step of an exponential. A NaN in a is kept, unless b is infinite. Else it
   * gives some value unless a lies in [1/2, 2], and b is a whole number of magnitude at most 250,
   * or 2040 for F64. */
  TG_OP_SCALE = 87,

  /* Subgroups and matrix fragments: only where the Target has them. A fragment is opaque, has one
   * lane, and may pass through variables. Every invocation of the subgroup takes part. Each
   * FRAGMENT instruction's imm is the position of its shape in the Target, and its other operands
   * are the same throughout the subgroup. Invocations are numbered by LOCAL_ID, axis 0 fastest, and
   * a subgroup position is that number modulo subgroup_size. A kernel with these opcodes has whole
   * subgroups. A Target lists F32 as an input only if it multiplies at full precision, or if the
   * user asked for less in ARCH.
   *
   * In memory, a fragment's rows are a multiple of 16 bytes apart. The first lies a multiple of 16
   * bytes from the start of memory a, or of the greatest power of two that divides a row's bytes if
   * that is less. The plugin aligns that start: SHARED itself, a BUFFER by binding_alignment. */
  TG_OP_SUBGROUP_XOR = 96,    /* a of the invocation whose subgroup position is ours ^ imm */
  TG_OP_FRAGMENT_FILL = 97,   /* an accumulator of Target fragment imm, full of a */
  TG_OP_FRAGMENT_LEFT = 98,   /* m by k, from memory a at b with rows c elements apart */
  TG_OP_FRAGMENT_RIGHT = 99,  /* k by n, likewise */
  TG_OP_FRAGMENT_MMA = 100,   /* left a times right b, plus accumulator c */
  TG_OP_FRAGMENT_STORE = 101, /* accumulator c to memory a at b with rows d elements apart */

  /* Folds: structured kernels only. A fold has its operands' type, which is not BOOL. It takes its
   * terms in any order, may round a product and a sum as one, and no longer depends on the axes
   * that it folds. With no terms it is 0, 1, the lowest value or the highest (infinite for floats).
   */
  /* Every index from 0 that is below imm, and below [a]. imm is above 0; a depends on no axis. */
  TG_OP_AXIS = 112,
  TG_OP_REDUCE = 113, /* folds a over the AXIS b with opcode imm: ADD, MUL, MAX or MIN */
  /* The sum of a * b over table[imm] axes, at least one. The positions of their AXIS instructions
   * are table[imm + 1], table[imm + 2], and so on. */
  TG_OP_CONTRACT = 114
};

typedef struct tg_inst {
  uint16_t op;       /* TG_OP_* */
  uint8_t dtype;     /* of its value, or TG_VOID */
  uint8_t lanes;     /* 1, or a power of two up to 64 */
  uint32_t args[4];  /* TG_NO_VALUE where unused */
  uint32_t reserved; /* zero */
  uint64_t imm;      /* as the opcode says, and else zero */
} tg_inst;           /* It lies in arrays, so it never grows. */

enum { TG_READ = 1, TG_WRITE = 2 };
enum { TG_MAX_AXES = 64 }; /* of a structured kernel */

/* A structured kernel has only CONST, SCALAR, BUFFER, LOAD, STORE, arithmetic, functions, AXIS and
 * folds, each of one lane and within the Target's dtypes and ops. Its group size is 1, 1, 1.
 *
 * - Axes. A value is a function of the axes that it depends on. An axis is either folded or kept.
 *   The kept axes come first, and there may be none. Every fold, or chain of REDUCEs with one
 *   opcode, folds all the folded axes; but for such a chain, no fold depends on another.
 * - Meaning. The instructions run in order for each point of the kept axes. Points run in any
 *   order, perhaps at once.
 * - Stores. They come last and have no mask. Each has a binding of its own, and an index that
 *   depends on every kept axis and differs from point to point. Such a binding is loaded, if at
 *   all, only with the same index operand. Elements that are not stored keep their values.
 * - Indices. The index of a LOAD or STORE is a term, or ADD of an index and a term. A term is x, or
 *   MUL of x and a CONST stride, which may be negative; the last term may be a CONST offset. No x
 *   comes twice. In an affine index each x is an AXIS or a SCALAR. Any other x is a quotient or a
 *   remainder, left by a reshape. A broadcast axis has no term, and one of size 1 is left out.
 * - Padding is a LOAD's mask. Where that is false, the index may lie outside the binding.
 *
 * So c = a times b, for row-major matrices of 2 by 4 and 4 by 3, is:
 *   i = AXIS 2, j = AXIS 3, k = AXIS 4,
 *   STORE c, i * 3 + j, CONTRACT (LOAD a, i * 4 + k), (LOAD b, j + k * 3) over k.
 * Fused work stands between the LOADs and the fold, and between the fold and the STOREs.
 *
 * Stages that share rows (softmax, norms, and a product fused with one) are offered one by one, and
 * run so only if all are claimed. What this form cannot express comes only as a scheduled kernel:
 * argmax, indices read from data, scans and sorts. */
enum { TG_KERNEL_SCHEDULED = 0, TG_KERNEL_STRUCTURED = 1 };

/* All that a kernel points to belongs to the caller, and lives until the call returns. Nothing
 * changes it meanwhile. An array whose count is 0 may be null. */
typedef struct tg_kernel {
  uint32_t size;         /* sizeof(tg_kernel) */
  uint32_t form;         /* TG_KERNEL_* */
  const char* name;      /* a C identifier of at most 63 characters; not unique */
  const tg_inst* insts;  /* inst_count of them, in the order that they run */
  const uint32_t* table; /* lists that instructions refer to by position */
  /* TG_READ, TG_WRITE or both, for each binding. One that is written overlaps no other. */
  const uint32_t* binding_access;
  uint32_t inst_count;
  uint32_t table_count;
  uint32_t binding_count; /* of each dispatch; some may be unused */
  uint32_t scalar_count;  /* likewise, of 64-bit words */
  uint32_t group_size[3]; /* invocations in a group; all 1 where the Target has no groups */
  uint32_t reserved;      /* zero */
} tg_kernel;

#ifdef __cplusplus
}
#endif
#endif
