// Between a kernel that was built for the host and the model, which checks and does all the work.
// It includes nothing, so that a kernel compiles quickly.
#pragma once

#pragma GCC visibility push(default)
namespace model {

/// Numbered as tg/kernel.h does.
enum Dtype { u8 = 1, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32 };
enum Pipe { scalar_pipe, vector_pipe, cube_pipe, mte1, mte2, mte3, fix_pipe, all_pipes };
enum Position { vec_in, vec_calc, vec_out, a1, b1, a2, b2, co1, co2 };
enum CoreKind { vector_core, cube_core, whole_core };
enum Rounding { no_rounding, to_nearest, down, up, away, towards_zero };
enum Relation { less, greater, equal, at_most, at_least, unequal };
// clang-format off
enum Op {
  add, sub, mul, div, max, min, adds, muls, abs, sqrt, relu, bit_and, bit_or, bit_not, shift_left,
  shift_right, duplicate, count_up, compare, select, gather, fold_sum, fold_max, fold_min, cast,
  mmad, op_count
};
// clang-format on

/// A place in a buffer of a core's own memory.
struct Local {
  int buffer = -1;
  unsigned offset = 0;
  /// Counts how often the buffer was allocated.
  unsigned lease = 0;
  int dtype = 0;
};

/// `count` runs of `length`. Lengths and gaps are in blocks, but for a padded copy in bytes, except
/// for the gap on the local side.
struct Runs {
  unsigned count, length, source_gap, target_gap;
};

long block_index();
long block_count();
void declare_kind(int kind);

/// Returns the queue. With a depth of 0 it is a plain buffer.
int make_buffers(int position, int depth, unsigned count, unsigned bytes);
Local plain_buffer(int queue, int dtype);
Local allocate(int queue, int dtype);
void enqueue(int queue, const Local& tensor);
Local dequeue(int queue, int dtype);
void release(int queue, const Local& tensor);

void set_flag(int from, int to, int id);
void wait_flag(int from, int to, int id);
void barrier(int pipe);

void* local_element(const Local& tensor, unsigned long index, bool writes);
void* global_element(void* address, unsigned bytes, bool writes);
void flush_scalar_cache();

void copy_in(const Local& to, const void* from, const Runs& runs, bool is_padded);
void copy_out(void* to, const Local& from, const Runs& runs, bool is_padded);
void copy_local(const Local& to, const Local& from, const Runs& runs, bool by_fractals);

/// `b` is `a` if there is one source, and both are `to` if there is none. `scalar` may be null.
void elementwise(int op, const Local& to, const Local& a, const Local& b, const void* scalar,
                 int count);
void convert(const Local& to, const Local& from, int rounding, int count);
void make_mask(const Local& mask, const Local& a, const Local& b, int relation, int count);
void choose(const Local& to, const Local& mask, const Local& a, const Local& b, bool mask_moves_on,
            int count);
void gather_elements(const Local& to, const Local& from, const Local& offsets, unsigned base,
                     int count);
void fold(int op, const Local& to, const Local& from, int count, bool is_plain);

void load_fractals(const Local& to, const Local& from, unsigned first, unsigned count,
                   unsigned stride, unsigned gap, bool is_plain);
void multiply(const Local& sums, const Local& left, const Local& right, int m, int n, int k,
              bool starts);
void write_sums(float* to, const Local& sums, int m, int n, int source_stride, long row_stride);

/// For an argument that Ascend C has and the model does not.
void require_modelled(bool is_modelled);

}  // namespace model
#pragma GCC visibility pop
