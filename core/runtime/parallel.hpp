#pragma once

#include <cstddef>
#include <functional>

namespace tg::runtime {

/// Calls work(0) to work(count - 1) on as many threads as may compile, and rethrows a failure.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace tg::runtime
