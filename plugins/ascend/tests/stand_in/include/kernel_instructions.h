// The model's instructions: copies, the vector unit and the cube. kernel_operator.h includes it.
#pragma once

namespace AscendC {

struct DataCopyParams {
  DataCopyParams(uint16_t count, uint16_t length, uint16_t source_gap, uint16_t target_gap)
      : runs{count, length, source_gap, target_gap} {}
  model::Runs runs;
};

struct DataCopyExtParams {
  DataCopyExtParams(uint16_t count, uint32_t length, uint32_t source_gap, uint32_t target_gap,
                    uint32_t /*reserved*/)
      : runs{count, length, source_gap, target_gap} {}
  model::Runs runs;
};

template <typename T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T /*value*/) {
    model::require_modelled(!pads && left == 0 && right == 0);
  }
};

enum class BlockMode { BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX };
struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
};

/// A chip rounds a count down to whole blocks in silence. The model refuses it, as a length of 0.
inline model::Runs one_run(uint64_t bytes) {
  return {1, bytes % 32 == 0 ? unsigned(bytes / 32) : 0};
}

template <typename T>
void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, const DataCopyParams& how) {
  model::copy_in(to.at, from.address, how.runs, false);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& how) {
  model::copy_out(to.address, from.at, how.runs, false);
}
template <typename T>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, const DataCopyParams& how,
              const DataCopyEnhancedParams& mode) {
  model::copy_local(to.at, from.at, how.runs, mode.blockMode == BlockMode::BLOCK_MODE_MATRIX);
}
template <typename T>
void DataCopy(const LocalTensor<T>& to, const GlobalTensor<T>& from, uint32_t count) {
  model::copy_in(to.at, from.address, one_run(count * sizeof(T)), false);
}
template <typename T>
void DataCopy(const GlobalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {
  model::copy_out(to.address, from.at, one_run(count * sizeof(T)), false);
}
template <typename T>
void DataCopy(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t count) {
  model::copy_local(to.at, from.at, one_run(count * sizeof(T)), false);
}
template <typename T>
void DataCopyPad(const LocalTensor<T>& to, const GlobalTensor<T>& from,
                 const DataCopyExtParams& how, const DataCopyPadExtParams<T>&) {
  model::copy_in(to.at, from.address, how.runs, true);
}
template <typename T>
void DataCopyPad(const GlobalTensor<T>& to, const LocalTensor<T>& from,
                 const DataCopyExtParams& how) {
  model::copy_out(to.address, from.at, how.runs, true);
}

#define TG_BINARY(name, op)                                                             \
  template <typename T>                                                                 \
  void name(const LocalTensor<T>& to, const LocalTensor<T>& a, const LocalTensor<T>& b, \
            int32_t count) {                                                            \
    model::elementwise(model::op, to.at, a.at, b.at, nullptr, count);                   \
  }
#define TG_WITH_SCALAR(name, op)                                                            \
  template <typename T>                                                                     \
  void name(const LocalTensor<T>& to, const LocalTensor<T>& a, const T& b, int32_t count) { \
    model::elementwise(model::op, to.at, a.at, a.at, &b, count);                            \
  }
#define TG_UNARY(name, op)                                                      \
  template <typename T>                                                         \
  void name(const LocalTensor<T>& to, const LocalTensor<T>& a, int32_t count) { \
    model::elementwise(model::op, to.at, a.at, a.at, nullptr, count);           \
  }
#define TG_FROM_SCALAR(name, op)                                   \
  template <typename T>                                            \
  void name(const LocalTensor<T>& to, const T& a, int32_t count) { \
    model::elementwise(model::op, to.at, to.at, to.at, &a, count); \
  }
// clang-format off
TG_BINARY(Add, add) TG_BINARY(Sub, sub) TG_BINARY(Mul, mul) TG_BINARY(Div, div)
TG_BINARY(Max, max) TG_BINARY(Min, min) TG_BINARY(And, bit_and) TG_BINARY(Or, bit_or)
TG_WITH_SCALAR(Adds, adds) TG_WITH_SCALAR(Muls, muls)
TG_WITH_SCALAR(ShiftLeft, shift_left) TG_WITH_SCALAR(ShiftRight, shift_right)
TG_UNARY(Abs, abs) TG_UNARY(Sqrt, sqrt) TG_UNARY(Relu, relu) TG_UNARY(Not, bit_not)
TG_FROM_SCALAR(Duplicate, duplicate) TG_FROM_SCALAR(CreateVecIndex, count_up)

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC };
// clang-format on
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_TENSOR_MODE = 2 };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_ONLY_VALUE = 2 };

template <typename T, typename U>
void Cast(const LocalTensor<T>& to, const LocalTensor<U>& from, RoundMode mode, uint32_t count) {
  model::convert(to.at, from.at, int(mode), count);
}
template <typename T>
void Compare(const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a, const LocalTensor<T>& b,
             CMPMODE mode, uint32_t count) {
  model::make_mask(mask.at, a.at, b.at, int(mode), count);
}
template <typename T>
void Select(const LocalTensor<T>& to, const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, uint32_t count) {
  model::choose(to.at, mask.at, a.at, b.at, mode == SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
}
template <typename T>
void Gather(const LocalTensor<T>& to, const LocalTensor<T>& from,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count) {
  model::gather_elements(to.at, from.at, offsets.at, base, count);
}

template <typename T>
void WholeReduceSum(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t mask,
                    int32_t repeats, int32_t, int32_t block_stride, int32_t) {
  model::fold(model::fold_sum, to.at, from.at, mask, repeats == 1 && block_stride == 1);
}
#define TG_EXTREME(name, op)                                                                     \
  template <typename T>                                                                          \
  void name(const LocalTensor<T>& to, const LocalTensor<T>& from, int32_t mask, int32_t repeats, \
            int32_t, int32_t block_stride, int32_t, ReduceOrder order) {                         \
    model::fold(model::op, to.at, from.at, mask,                                                 \
                repeats == 1 && block_stride == 1 && order == ReduceOrder::ORDER_ONLY_VALUE);    \
  }
TG_EXTREME(WholeReduceMax, fold_max)
TG_EXTREME(WholeReduceMin, fold_min)

struct LoadData2DParams {
  LoadData2DParams(uint16_t first, uint8_t count, uint16_t stride, uint8_t sid, uint16_t gap,
                   bool transposes, uint8_t direction)
      : first(first),
        count(count),
        stride(stride),
        gap(gap),
        is_plain(sid == 0 && !transposes && direction == 0) {}
  unsigned first, count, stride, gap;
  bool is_plain;
};

template <typename T>
void LoadData(const LocalTensor<T>& to, const LocalTensor<T>& from, const LoadData2DParams& how) {
  model::load_fractals(to.at, from.at, how.first, how.count, how.stride, how.gap, how.is_plain);
}

struct MmadParams {
  MmadParams(uint16_t m, uint16_t n, uint16_t k, uint8_t unit_flag, bool from_bias, bool starts)
      : m(m), n(n), k(k), cmatrixInitVal(starts) {
    model::require_modelled(unit_flag == 0 && !from_bias);
  }
  uint16_t m, n, k;
  bool cmatrixInitVal;
};

template <typename T>
void Mmad(const LocalTensor<float>& sums, const LocalTensor<T>& left, const LocalTensor<T>& right,
          const MmadParams& how) {
  model::multiply(sums.at, left.at, right.at, how.m, how.n, how.k, how.cmatrixInitVal);
}

struct FixpipeParamsV220 {
  FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t source_stride, uint32_t row_stride, bool relu)
      : nSize(n), mSize(m), srcStride(source_stride), dstStride(row_stride) {
    model::require_modelled(!relu);
  }
  uint16_t nSize, mSize, srcStride;
  uint32_t dstStride;
};

inline void Fixpipe(const GlobalTensor<float>& to, const LocalTensor<float>& sums,
                    const FixpipeParamsV220& how) {
  model::write_sums(to.address, sums.at, how.mSize, how.nSize, how.srcStride, how.dstStride);
}

}  // namespace AscendC
