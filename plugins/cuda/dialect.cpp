// CUDA C that needs no header. A half type is held as its bits. Fragments lie in registers as
// tensor_cores.cpp has them for Turing and later.
#include <algorithm>

#include "compiler.hpp"
#include "tg/sdk/kernel.hpp"
#include "tg/sdk/source_emitter.hpp"

namespace tg::cuda {
namespace {

constexpr const char* prelude = R"(typedef unsigned char uint8_t;
typedef signed char int8_t;
typedef unsigned short uint16_t;
typedef short int16_t;
typedef unsigned uint32_t;
typedef int int32_t;
typedef unsigned long long uint64_t;
typedef long long int64_t;
template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T lane[N];
};
extern __shared__ __align__(16) uint8_t shared_memory[];
)";

constexpr const char* fragment_prelude = R"(struct Factor { uint32_t pair[4]; };
struct Sums { float sum[8]; };
__device__ inline int lane_id() {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane & 31;
}
template <bool transposed, typename Index> __device__ inline Index own_element(int i, Index pitch) {
  const int a = lane_id() / 4, b = lane_id() % 4 * 2 + i % 2;
  return ((transposed ? b : a) + i / 2 % 2 * 8) * pitch + (transposed ? a : b) + i / 4 * 8;
}
template <bool right, typename Index>
__device__ inline Factor load_factor(const uint16_t* tile, Index pitch) {
  Factor f;
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    f.pair[i / 2] = tile[own_element<right>(i, pitch)] |
                    (uint32_t)tile[own_element<right>(i + 1, pitch)] << 16;
  }
  return f;
}
#define LDMATRIX(mode) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" mode ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(f.pair[0]), "=r"(f.pair[1]), "=r"(f.pair[2]), "=r"(f.pair[3]) \
               : "r"(row) : "memory")
template <bool right, typename Index>
__device__ inline Factor load_shared_factor(const uint16_t* array, Index at, Index pitch) {
  if (((at | pitch) & 7) != 0) return load_factor<right>(array + at, pitch);
  const uint32_t row =
      __cvta_generic_to_shared(array + at + lane_id() % 16 * pitch + lane_id() / 16 * 8);
  Factor f;
  if (right) LDMATRIX(".trans"); else LDMATRIX("");
  return f;
}
template <typename Index> __device__ inline void store_sums(float* tile, Index pitch, Sums c) {
#pragma unroll
  for (int i = 0; i < 8; ++i) tile[own_element<false>(i, pitch)] = c.sum[i];
}
#define SUMS "+f"(c.sum[4 * h]), "+f"(c.sum[4 * h + 1]), "+f"(c.sum[4 * h + 2]), "+f"(c.sum[4 * h + 3])
#define MMA_K16(type) \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 " \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : SUMS \
               : "r"(a.pair[0]), "r"(a.pair[1]), "r"(a.pair[2]), "r"(a.pair[3]), \
                 "r"(b.pair[2 * h]), "r"(b.pair[2 * h + 1]))
#define MMA_K8(k) \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 " \
               "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" : SUMS \
               : "r"(a.pair[2 * k]), "r"(a.pair[2 * k + 1]), "r"(b.pair[2 * h + k]))
template <bool is_f16> __device__ inline Sums multiply(Factor a, Factor b, Sums c) {
#pragma unroll
  for (int h = 0; h < 2; ++h) {
#if __CUDA_ARCH__ >= 800
    if (is_f16) MMA_K16("f16"); else MMA_K16("bf16");
#else
    MMA_K8(0);
    MMA_K8(1);
#endif
  }
  return c;
}
)";

std::string half_conversion(const std::string& type, bool widens) {
  if (!widens) {
    return "__device__ inline uint16_t to_" + type + "(float x) {\n  uint16_t bits;\n" +
           "  asm(\"cvt.rn." + type + R"(.f32 %0, %1;" : "=h"(bits) : "f"(x));)" +
           "\n  return bits;\n}";
  }
  return "__device__ inline float from_" + type + "(uint16_t bits) {\n  float x;\n" +
         "  asm(\"cvt.f32." + type + R"( %0, %1;" : "=f"(x) : "h"(bits));)" + "\n  return x;\n}";
}

std::vector<sdk::Rule> cuda_rules() {
  using sdk::dtype_set;
  constexpr std::uint64_t any = sdk::all_dtypes, floats = sdk::float_dtypes,
                          integers = sdk::integer_dtypes, halves = sdk::half_dtypes,
                          f16 = dtype_set(TG_F16), bf16 = dtype_set(TG_BF16),
                          f32 = dtype_set(TG_F32), f64 = dtype_set(TG_F64);
  constexpr sdk::Place value = sdk::Place::Value, statement = sdk::Place::Statement;
  return {
      {TG_OP_CONST, any, "({type}){imm}ull"},
      {TG_OP_CONST, f32, "__uint_as_float(0x{hex}u) /* {number} */"},
      {TG_OP_CONST, f64, "__longlong_as_double(0x{hex}ull) /* {number} */"},
      {TG_OP_SCALAR, integers | halves, "({type})scalar{imm}"},
      {TG_OP_SCALAR, dtype_set(TG_BOOL), "scalar{imm} & 1"},
      {TG_OP_SCALAR, f32, "__uint_as_float((uint32_t)scalar{imm})"},
      {TG_OP_SCALAR, f64, "__longlong_as_double(scalar{imm})"},
      {TG_OP_GROUP_ID, any, "blockIdx.{axis}"},
      {TG_OP_LOCAL_ID, any, "threadIdx.{axis}"},

      {TG_OP_BUFFER, any, "{const}{type}* const {self} = ({const}{type}*)data{imm};", statement},
      {TG_OP_PRIVATE, any, "alignas(16) {type} {self}[{imm}];", statement},
      {TG_OP_SHARED, any,
       "{type}* const {self} = ({type}*)(shared_memory + taken); "
       "taken += ({imm} * sizeof({type}) + 15) / 16 * 16;",
       statement},
      {TG_OP_BARRIER, any, "__syncthreads();", statement},
      {TG_OP_SUBGROUP_XOR, any, "({type})__shfl_xor_sync(~0u, +{a}, {imm})"},

      // By way of a wider signed type, so that -1.0 wraps to 255 as it does in PyTorch.
      {TG_OP_CAST, integers, "({type})__double2ll_rz({a})", value, f64},
      {TG_OP_CAST, integers, "({type})__float2int_rz({a})", value, f32},
      {TG_OP_CAST, dtype_set(TG_U32, TG_I64), "({type})__float2ll_rz({a})", value, f32},
      {TG_OP_CAST, dtype_set(TG_U64),
       "{a} < 0 ? ({type})__double2ll_rz({a}) : __double2ull_rz({a})", value, floats},
      {TG_OP_CAST, f32, "from_f16({a})", value, f16, half_conversion("f16", true)},
      {TG_OP_CAST, f32, "__uint_as_float((uint32_t){a} << 16)", value, bf16},
      {TG_OP_CAST, f16, "to_f16({a})", value, f32, half_conversion("f16", false)},
      {TG_OP_CAST, bf16, "to_bf16({a})", value, f32, half_conversion("bf16", false)},
      {TG_OP_BITCAST, any, "({type}){a}"},
      {TG_OP_BITCAST, f32, "__uint_as_float({a})", value, integers},
      {TG_OP_BITCAST, f64, "__longlong_as_double({a})", value, integers},
      {TG_OP_BITCAST, integers, "({type})__float_as_uint({a})", value, f32},
      {TG_OP_BITCAST, integers, "({type})__double_as_longlong({a})", value, f64},
      {TG_OP_MULADD, floats, "fma({a}, {b}, {c})"},

      {TG_OP_FRAGMENT_FILL, any, "Sums{{{a}, {a}, {a}, {a}, {a}, {a}, {a}, {a}}}"},
      {TG_OP_FRAGMENT_LEFT, any, "load_factor<false>({a} + {b}, {c})"},
      {TG_OP_FRAGMENT_RIGHT, any, "load_factor<true>({a} + {b}, {c})"},
      {TG_OP_FRAGMENT_LEFT, any, "load_shared_factor<false, decltype({b} + {c})>({a}, {b}, {c})",
       value, any, "", sdk::shared_memory},
      {TG_OP_FRAGMENT_RIGHT, any, "load_shared_factor<true, decltype({b} + {c})>({a}, {b}, {c})",
       value, any, "", sdk::shared_memory},
      {TG_OP_FRAGMENT_MMA, any, "multiply<true>({a}, {b}, {c})", value, f16},
      {TG_OP_FRAGMENT_MMA, any, "multiply<false>({a}, {b}, {c})", value, bf16},
      {TG_OP_FRAGMENT_STORE, any, "store_sums({a} + {b}, {d}, {c});", statement},
  };
}

sdk::Dialect cuda_dialect() {
  sdk::Dialect dialect = sdk::c_dialect();
  dialect.types[TG_F16] = dialect.types[TG_BF16] = "uint16_t";
  dialect.widened = sdk::half_dtypes;
  dialect.fragment_types = {"Factor", "Factor", "Sums"};
  for (sdk::Rule& rule : cuda_rules()) dialect.rules.push_back(std::move(rule));
  // A thread has no vector arithmetic, but it moves up to 128 aligned bits at once.
  constexpr std::uint64_t any = sdk::all_dtypes;
  dialect.vectors = {.most_lanes = 16,
                     .lane = "{a}.lane[{imm}]",
                     .pack = "{type}{{{elements}}}",
                     .rules = {{TG_OP_LOAD, any, "*(const {type}*)({a} + {b})", sdk::Place::Value,
                                any, "", sdk::all_memories, true},
                               {TG_OP_STORE, any, "*({type}*)({a} + {b}) = {c};",
                                sdk::Place::Statement, any, "", sdk::all_memories, true}}};
  for (int dtype = 0; dtype < sdk::dtype_count; ++dtype)
    dialect.vectors.types[dtype] = "Vector<" + dialect.types[dtype] + ", {lanes}>";
  return dialect;
}

}  // namespace

std::string cuda_source(const tg_target& target, const tg_kernel& kernel,
                        const std::string& entry) {
  std::string parameters;
  const auto add = [&](const char* declaration, std::uint32_t number) {
    parameters +=
        (parameters.empty() ? "\n    " : ",\n    ") + (declaration + std::to_string(number));
  };
  for (std::uint32_t i = 0; i < kernel.binding_count; ++i) {
    add((kernel.binding_access[i] & TG_WRITE) != 0 ? "void* __restrict__ data"
                                                   : "const void* __restrict__ data",
        i);
  }
  for (std::uint32_t i = 0; i < kernel.scalar_count; ++i) add("uint64_t scalar", i);

  sdk::Dialect dialect = cuda_dialect();
  dialect.frame =
      "{globals}\nextern \"C\" __global__ void __launch_bounds__({size_x} * {size_y} * "
      "{size_z})\n" +
      entry + "(" + parameters + ") {\n  uint32_t taken = 0;\n{body}}\n";
  const bool has_fragments =
      std::ranges::any_of(sdk::instructions(kernel), [](const tg_inst& inst) {
        return inst.op >= TG_OP_FRAGMENT_FILL && inst.op <= TG_OP_FRAGMENT_STORE;
      });
  return std::string(prelude) + (has_fragments ? fragment_prelude : "") +
         sdk::emit_source(kernel, dialect, {target.fragments, target.fragment_count});
}

}  // namespace tg::cuda
