#include "batch.hpp"

#include <algorithm>
#include <cstring>

#include "program.hpp"
#include "tg/sdk/entry.hpp"
#include "tg/sdk/host_device.hpp"

namespace tg::vulkan {
namespace {

/// Staging memory up to this size is kept for the next use.
constexpr std::uint64_t kept_staging_bytes = 1 << 20;

VkDescriptorBufferInfo range_of(const tg_binding& binding) {
  const tg_buffer* buffer = binding.buffer;
  if (buffer == nullptr || binding.offset > buffer->bytes ||
      binding.bytes > buffer->bytes - binding.offset) {
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a binding reaches outside its buffer");
  }
  return {buffer->arena->block.buffer(), buffer->offset + binding.offset, binding.bytes};
}

}  // namespace

Batch::Batch(const Found& found, VkDevice device)
    : found_(found),
      device_(device),
      command_pool_(device, "vkCreateCommandPool", vk().vkCreateCommandPool,
                    VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                            .queueFamilyIndex = found.queue_family}) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = command_pool_.get(),
                                         .commandBufferCount = 1};
  check(vk().vkAllocateCommandBuffers(device, &info, &commands_), "vkAllocateCommandBuffers");
}

void Batch::reserve(Commands commands) {
  std::uint64_t bytes = 0;
  std::uint32_t descriptors = 0;
  for (const tg_command* command : commands) {
    if (command->kind == TG_COMMAND_DISPATCH) {
      const Signature& signature = command->program->signature;
      descriptors += std::max(signature.descriptors(), 1U);
      bytes += signature.binds_scalars() ? aligned(8 * std::uint64_t{signature.scalars}) : 0;
    } else if (command->kind == TG_COMMAND_UPLOAD || command->kind == TG_COMMAND_DOWNLOAD) {
      bytes += aligned(range_of(command->bindings[0]).range);
    }
  }
  check(vk().vkResetCommandPool(device_, command_pool_.get(), 0), "vkResetCommandPool");
  staged_bytes_ = 0;
  downloads_.clear();
  if (bytes > (staging_ ? staging_->bytes() : 0))
    staging_.emplace(found_, device_, bytes, Block::Kind::Staging);
  if (descriptors > descriptor_room_) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, descriptors};
    descriptor_pool_ = {
        device_, "vkCreateDescriptorPool", vk().vkCreateDescriptorPool,
        VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                   .maxSets = descriptors,
                                   .poolSizeCount = 1,
                                   .pPoolSizes = &size}};
    descriptor_room_ = descriptors;
  } else if (descriptors > 0) {
    check(vk().vkResetDescriptorPool(device_, descriptor_pool_.get(), 0), "vkResetDescriptorPool");
  }
}

std::uint64_t Batch::stage(const void* data, std::uint64_t bytes) {
  if (data != nullptr) std::memcpy(staging_->mapped() + staged_bytes_, data, bytes);
  return std::exchange(staged_bytes_, staged_bytes_ + aligned(bytes));
}

void Batch::add_dispatch(const tg_command& command) {
  const tg_program& program = *command.program;
  const Signature& signature = program.signature;
  sdk::require_arguments(command, signature.bindings, signature.scalars);
  std::vector<VkDescriptorBufferInfo> ranges;
  for (std::uint32_t i = 0; i < signature.bindings; ++i)
    ranges.push_back(range_of(command.bindings[i]));
  const std::uint32_t scalar_bytes = 8 * signature.scalars;
  if (signature.binds_scalars())
    ranges.push_back({staging_->buffer(), stage(command.scalars, scalar_bytes), scalar_bytes});

  VkDescriptorSet set = VK_NULL_HANDLE;
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptor_pool_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &program.set_layout.get()};
  check(vk().vkAllocateDescriptorSets(device_, &info, &set), "vkAllocateDescriptorSets");
  std::vector<VkWriteDescriptorSet> writes;
  for (std::uint32_t i = 0; i < ranges.size(); ++i) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = i,
                      .descriptorCount = 1,
                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                      .pBufferInfo = &ranges[i]});
  }
  vk().vkUpdateDescriptorSets(device_, signature.descriptors(), writes.data(), 0, nullptr);

  vk().vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, program.pipeline.get());
  vk().vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, program.layout.get(), 0,
                               1, &set, 0, nullptr);
  if (signature.pushes_scalars()) {
    vk().vkCmdPushConstants(commands_, program.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            scalar_bytes, command.scalars);
  }
  vk().vkCmdDispatch(commands_, command.grid[0], command.grid[1], command.grid[2]);
}

void Batch::add(const tg_command& command) {
  if (command.kind == TG_COMMAND_DISPATCH) return add_dispatch(command);
  if (command.kind > TG_COMMAND_COPY)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a command is of an unknown kind");
  VkDescriptorBufferInfo from = range_of(command.bindings[0]);
  const std::uint64_t bytes = command.bindings[0].bytes;
  VkDescriptorBufferInfo to = from;
  if (command.kind == TG_COMMAND_COPY) {
    to = range_of(command.bindings[1]);
  } else if (command.kind == TG_COMMAND_UPLOAD) {
    from = {staging_->buffer(), stage(command.host, bytes)};
  } else {
    to = {staging_->buffer(), stage(nullptr, bytes)};
    downloads_.push_back({command.host, to.offset, bytes});
  }
  const VkBufferCopy region{from.offset, to.offset, bytes};
  vk().vkCmdCopyBuffer(commands_, from.buffer, to.buffer, 1, &region);
}

/// All later commands, in this batch or another, and the host, see what came before.
void Batch::add_barrier() {
  constexpr VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = writes,
                                .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT |
                                                 VK_ACCESS_TRANSFER_READ_BIT |
                                                 VK_ACCESS_HOST_READ_BIT};
  vk().vkCmdPipelineBarrier(commands_, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                            0, nullptr, 0, nullptr);
}

void Batch::record(Commands commands, const Usage& usage) {
  reserve(commands);
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = usage.repeats
                                                    ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
                                                    : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vk().vkBeginCommandBuffer(commands_, &begin), "vkBeginCommandBuffer");
  const auto note_time = [&](std::uint32_t query) {
    vk().vkCmdResetQueryPool(commands_, usage.timer, query, 1);
    vk().vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, usage.timer, query);
  };
  if (usage.timer != VK_NULL_HANDLE && usage.starts_timer) note_time(0);
  for (const tg_command* command : commands) {
    add(*command);
    add_barrier();
  }
  if (usage.timer != VK_NULL_HANDLE) note_time(1);
  check(vk().vkEndCommandBuffer(commands_), "vkEndCommandBuffer");
}

bool Batch::writes(const void* host, std::uint64_t bytes) const {
  return std::ranges::any_of(downloads_, [&](const Download& download) {
    return overlap(host, bytes, download.host, download.bytes);
  });
}

void Batch::finish() {
  for (const Download& download : std::exchange(downloads_, {})) {
    std::memcpy(download.host, staging_->mapped() + download.offset, download.bytes);
  }
  if (staging_ && staging_->bytes() > kept_staging_bytes) staging_.reset();
}

}  // namespace tg::vulkan
