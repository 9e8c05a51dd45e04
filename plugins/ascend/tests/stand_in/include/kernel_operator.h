// A model of the part of Ascend C that tg emits, written from Huawei's manuals: tensors, queues and
// synchronisation.
#pragma once

#include "model.h"

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using half = _Float16;
/// The scalar unit can do nothing with one.
struct bfloat16_t {
  uint16_t bits;
};

#define __global__
#define __aicore__
#define __gm__
#define GM_ADDR uint8_t*
#define KERNEL_TYPE_AIV_ONLY model::vector_core
#define KERNEL_TYPE_AIC_ONLY model::cube_core
#define KERNEL_TASK_TYPE_DEFAULT(kind) model::declare_kind(kind)
#pragma GCC poison double

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3 };

inline float sqrt(float x) { return __builtin_sqrtf(x); }

namespace AscendC {

template <typename T>
constexpr int dtype_of =
    __is_same(T, float)        ? model::f32
    : __is_same(T, half)       ? model::f16
    : __is_same(T, bfloat16_t) ? model::bf16
                               : 2 * __builtin_ctz(sizeof(T)) + 1 + __is_signed(T);

inline int64_t GetBlockIdx() { return model::block_index(); }
inline int64_t GetBlockNum() { return model::block_count(); }

template <typename T>
struct GlobalTensor {
  void SetGlobalBuffer(T* buffer, uint64_t /*count*/ = 0) { address = buffer; }
  GlobalTensor operator[](uint64_t offset) const { return {address + offset}; }
  T GetValue(uint64_t i) const { return *(T*)model::global_element(address + i, sizeof(T), false); }
  void SetValue(uint64_t i, T value) {
    *(T*)model::global_element(address + i, sizeof(T), true) = value;
  }

  T* address = nullptr;
};

template <typename T>
struct LocalTensor {
  LocalTensor operator[](uint32_t offset) const {
    return {{at.buffer, uint32_t(at.offset + offset * sizeof(T)), at.lease, at.dtype}};
  }
  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return {{at.buffer, at.offset, at.lease, dtype_of<U>}};
  }
  T GetValue(uint32_t i) const { return *(T*)model::local_element(at, i, false); }
  void SetValue(uint32_t i, T value) const { *(T*)model::local_element(at, i, true) = value; }

  model::Local at;
};

enum class TPosition { VECIN, VECCALC, VECOUT, A1, B1, A2, B2, CO1, CO2 };
using QuePosition = TPosition;

template <TPosition position, int32_t depth>
struct TQue {
  template <typename T>
  LocalTensor<T> AllocTensor() {
    return {model::allocate(id, dtype_of<T>)};
  }
  template <typename T>
  void EnQue(const LocalTensor<T>& tensor) {
    model::enqueue(id, tensor.at);
  }
  template <typename T>
  LocalTensor<T> DeQue() {
    return {model::dequeue(id, dtype_of<T>)};
  }
  template <typename T>
  void FreeTensor(LocalTensor<T>& tensor) {
    model::release(id, tensor.at);
  }

  int id = -1;
};

template <TPosition position>
struct TBuf {
  template <typename T>
  LocalTensor<T> Get() {
    return {model::plain_buffer(id, dtype_of<T>)};
  }

  int id = -1;
};

enum class HardEvent {
  V_S = PIPE_V * 8 + PIPE_S,
  S_V = PIPE_S * 8 + PIPE_V,
  MTE2_V = PIPE_MTE2 * 8 + PIPE_V,
  MTE2_S = PIPE_MTE2 * 8 + PIPE_S,
  V_MTE2 = PIPE_V * 8 + PIPE_MTE2,
  V_MTE3 = PIPE_V * 8 + PIPE_MTE3,
  S_MTE3 = PIPE_S * 8 + PIPE_MTE3,
  MTE3_V = PIPE_MTE3 * 8 + PIPE_V
};

struct TPipe {
  template <TPosition position, int32_t depth>
  void InitBuffer(TQue<position, depth>& queue, uint8_t count, uint32_t bytes) {
    queue.id = model::make_buffers(int(position), depth, count, bytes);
  }
  template <TPosition position>
  void InitBuffer(TBuf<position>& buffer, uint32_t bytes) {
    buffer.id = model::make_buffers(int(position), 0, 1, bytes);
  }
  int8_t FetchEventID(HardEvent) { return 0; }
};

template <HardEvent event>
void SetFlag(int32_t id) {
  model::set_flag(int(event) / 8, int(event) % 8, id);
}
template <HardEvent event>
void WaitFlag(int32_t id) {
  model::wait_flag(int(event) / 8, int(event) % 8, id);
}
template <pipe_t pipe>
void PipeBarrier() {
  model::barrier(pipe);
}

enum class CacheLine { ENTIRE_DATA_CACHE };
template <typename T, CacheLine>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&) {
  model::flush_scalar_cache();
}

}  // namespace AscendC

#include "kernel_instructions.h"
