// Between a kernel that was built for the host and the stand-in. It includes nothing, so that a
// kernel compiles quickly.
#pragma once

#pragma GCC visibility push(default)
namespace shim {

constexpr int buffer_slots = 31, simd_width = 32;

/// What a kernel's parameters are taken from. Its members have the names of MSL's attributes.
struct Thread {
  void* const* buffers;
  unsigned threadgroup_position_in_grid[3], thread_position_in_threadgroup[3];
  unsigned thread_position_in_grid[3], threads_per_threadgroup[3], threadgroups_per_grid[3];
  unsigned thread_index_in_threadgroup[1], thread_index_in_simdgroup[1];
  unsigned simdgroup_index_in_threadgroup[1];
};

/// Every thread of a group gets the same memory for one `id`.
void* threadgroup_array(int id, unsigned long bytes);
void barrier();

// The threads of a SIMD group meet in these. Each holds two neighbours of a matrix's row.
unsigned long shuffle_xor(unsigned long bits, unsigned mask);
float sum(float value);
/// Returns where this thread's two elements lie.
unsigned long matrix_access(unsigned long start, unsigned long row_bytes, unsigned element_bytes);
/// From the left, the right and the sums, in that order, to the sums.
void multiply(float (&elements)[6]);

}  // namespace shim
#pragma GCC visibility pop
