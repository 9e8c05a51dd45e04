// Each thread has a word on each device, which its kernels set when an index is out of range.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/pool.hpp"

namespace tg::runtime {

class OpenDevice;

/// This thread's word, for work that is about to be submitted. It needs the device's lock.
std::shared_ptr<Buffer> lend_status_word(OpenDevice& device);

/// Waits for the work that was lent the word, and throws if it was set since the last check.
void check_status_word(OpenDevice& device, std::unique_lock<std::mutex>& lock);

}  // namespace tg::runtime
