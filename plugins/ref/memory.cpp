// Loads and stores, each checked for its bounds and for races, and perhaps counted.
#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "interpreter.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::ref {

static_assert(std::endian::native == std::endian::little, "an element is a Word's first bytes");

void Interpreter::load(const tg_inst& inst, Word* result) {
  const Word* mask = lanes(inst, 2);
  for (int lane = 0; lane < inst.lanes; ++lane) {
    result[lane] = mask == nullptr || mask[lane] != 0 ? read(inst, element_of(inst, lane)) : 0;
    if (inst.dtype == TG_BOOL) result[lane] = result[lane] != 0;
  }
  if (traffic_) count_access(inst, inst.lanes, 2);
}

void Interpreter::store(const tg_inst& inst) {
  const int count = operand(inst, 2).lanes;
  const Word* value = lanes(inst, 2);
  const Word* mask = lanes(inst, 3);
  for (int lane = 0; lane < count; ++lane) {
    if (mask == nullptr || mask[lane] != 0) write(inst, element_of(inst, lane), value[lane]);
  }
  if (traffic_) count_access(inst, count, 3);
}

void Interpreter::store_bits(const tg_inst& inst) {
  const Word bits = *lanes(inst, 3);
  if (bits == 0) return;
  const Word element = element_of(inst, 0);
  const std::span<std::byte> bytes = bytes_at(inst, element);
  History& history =
      byte_histories_.try_emplace(inst.args[0], operand(inst, 0).op == TG_OP_SHARED).first->second;
  for (std::size_t i = 0; i < 4; ++i) {
    const auto changed = static_cast<std::byte>(bits >> (8 * i));
    if (changed == std::byte{}) continue;
    if (i >= bytes.size()) throw std::out_of_range("it stores a byte past the memory's end");
    const std::byte value =
        (bytes[i] & ~changed) | (static_cast<std::byte>(*lanes(inst, 2) >> (8 * i)) & changed);
    history.write(visitor_, element * 4 + i, value != bytes[i]);
    bytes[i] = value;
  }
  if (traffic_)
    traffic_->add(request_of(inst, 0), {number_of(*current_) % subgroup_width(), element * 4, 4});
}

Word Interpreter::element_of(const tg_inst& access, int lane) {
  const tg_inst& index = operand(access, 1);
  const bool consecutive = index.lanes == 1;
  const Word element =
      sdk::integer_from_bits(index.dtype, lanes(access, 1)[consecutive ? 0 : lane]);
  return consecutive ? element + lane : element;
}

std::span<std::byte> Interpreter::bytes_at(const tg_inst& access, Word element) const {
  const std::size_t size = sdk::byte_size(operand(access, 0).dtype);
  const std::span<std::byte> memory = current_->cells[access.args[0]].memory;
  const bool packs = operand(access, 0).dtype == TG_U32 && access.op != TG_OP_STORE &&
                     !(sdk::has_dtype(target_, TG_U8) && sdk::has_dtype(target_, TG_U16));
  if (element >= memory.size() || element * size + (packs ? 1 : size) > memory.size()) {
    throw std::out_of_range("index " + std::to_string(static_cast<std::int64_t>(element)) +
                            " is outside " + std::to_string(memory.size() / size) + " elements");
  }
  return memory.subspan(element * size,
                        std::min<std::size_t>(size, memory.size() - element * size));
}

Word Interpreter::read(const tg_inst& access, Word element) {
  const std::span<std::byte> bytes = bytes_at(access, element);
  if (auto& history = histories_[access.args[0]]) history->read(visitor_, element);
  Word value = sdk::low_bits(operand(access, 0).dtype, ~Word{0});
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

void Interpreter::write(const tg_inst& access, Word element, Word value) {
  const std::span<std::byte> bytes = bytes_at(access, element);
  if (auto& history = histories_[access.args[0]])
    history->write(visitor_, element, std::memcmp(bytes.data(), &value, bytes.size()) != 0);
  std::memcpy(bytes.data(), &value, bytes.size());
}

Request Interpreter::request_of(const tg_inst& access, std::uint32_t piece) const {
  std::uint64_t iteration = 0;
  for (auto loop = loop_of_[current_->position]; loop != TG_NO_VALUE; loop = loop_of_[loop]) {
    const Word start = current_->cells[kernel_.insts[loop].args[0]].lanes[0];
    iteration = iteration * 0x9E3779B97F4A7C15 + (current_->cells[loop].lanes[0] - start);
  }
  return {.subgroup = number_of(*current_) / subgroup_width(),
          .position = current_->position,
          .piece = piece,
          .iteration = iteration,
          .is_shared = operand(access, 0).op == TG_OP_SHARED,
          .writes = access.dtype == TG_VOID};
}

/// Lanes move together only as far as a compiler could tell that they are aligned and masked alike.
void Interpreter::count_access(const tg_inst& access, int count, int mask_slot) {
  if (operand(access, 0).op == TG_OP_PRIVATE) return;
  const std::uint32_t size = sdk::byte_size(operand(access, 0).dtype);
  const Word* mask = lanes(access, mask_slot);
  const bool is_whole = operand(access, 1).lanes == 1 &&
                        (mask == nullptr || operand(access, mask_slot).op == TG_OP_SPLAT);
  const std::uint32_t widest = operand(access, 0).op == TG_OP_BUFFER
                                   ? std::min(target_.vector_bytes, target_.binding_alignment)
                                   : target_.vector_bytes;
  const auto together = static_cast<std::uint32_t>(
      std::min<std::uint64_t>({is_whole ? multiples_[access.args[1]] : 1,
                               static_cast<std::uint64_t>(count), std::max(widest / size, 1U)}));
  for (int lane = 0; lane < count; lane += static_cast<int>(together)) {
    if (mask != nullptr && mask[lane] == 0) continue;
    traffic_->add(request_of(access, lane), {number_of(*current_) % subgroup_width(),
                                             element_of(access, lane) * size, together * size});
  }
}

}  // namespace tg::ref
