// wgpu-native answers a device that is lost during a submit or a poll with abort().
#pragma once

#include <functional>

namespace tg::webgpu {

/// Returns false if `call` aborted. Nothing that it had begun is undone, so it may own nothing.
/// SIGABRT has a handler only meanwhile, which passes on the signals of other threads.
bool survives(const std::function<void()>& call);

}  // namespace tg::webgpu
