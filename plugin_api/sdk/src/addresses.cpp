#include "tg/sdk/addresses.hpp"

#include "tg/sdk/blob.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/host_memory.hpp"
#include "tg/sdk/queue.hpp"

namespace tg::sdk {
namespace {

AddressedBuffer* addressed(tg_buffer* buffer) { return reinterpret_cast<AddressedBuffer*>(buffer); }

}  // namespace

tg_buffer* new_buffer(AddressedBuffer buffer) {
  return reinterpret_cast<tg_buffer*>(new AddressedBuffer(std::move(buffer)));
}

void delete_buffer(tg_buffer* buffer) { delete addressed(buffer); }

void export_buffer(tg_buffer* buffer, std::int32_t dlpack_device_type, tg_native_memory& memory) {
  memory = {memory.size, dlpack_device_type, addressed(buffer)->address, 0,
            addressed(buffer)->bytes};
}

std::uint64_t address_of(const tg_binding& binding) {
  const AddressedBuffer* buffer = addressed(binding.buffer);
  require_inside(binding, buffer->bytes);
  return buffer->address + binding.offset;
}

std::uint32_t padded_bytes(const tg_inst& array, std::uint32_t alignment) {
  return round_up(array.imm * byte_size(array.dtype), alignment);
}

Signature Signature::of(const tg_target& target, const tg_kernel& kernel,
                        const std::string& prefix) {
  Signature signature{kernel.binding_count, kernel.scalar_count, std::to_array(kernel.group_size)};
  for (const tg_inst& inst : instructions(kernel)) {
    if (inst.op == TG_OP_SHARED)
      signature.shared_bytes += padded_bytes(inst, target.binding_alignment);
  }
  (prefix + kernel.name).copy(signature.entry.data(), signature.entry.size() - 1);
  return signature;
}

Signature Signature::take_last(std::string_view& blob) {
  auto signature = read_at<Signature>(blob, blob.size() - sizeof(Signature));
  signature.entry.back() = '\0';
  blob.remove_suffix(sizeof signature);
  return signature;
}

void Signature::require(std::uint64_t needed, std::uint64_t most, std::string_view what) const {
  if (needed <= most) return;
  throw Failure(TG_TOO_FEW_RESOURCES, entry.data() + (" needs " + std::to_string(needed)) + " " +
                                          std::string(what) + ", but can have " +
                                          std::to_string(most));
}

Arguments Arguments::of(const tg_command& command) {
  Arguments arguments{std::to_array(command.grid)};
  std::vector<std::uint64_t>& words = arguments.words;
  words.reserve(command.binding_count + command.scalar_count + 1);
  for (const tg_binding& binding : std::span(command.bindings, command.binding_count))
    words.push_back(address_of(binding));
  words.insert(words.end(), command.scalars, command.scalars + command.scalar_count);
  if (command.kind == TG_COMMAND_COPY) words.push_back(command.bindings[0].bytes);
  return arguments;
}

}  // namespace tg::sdk
