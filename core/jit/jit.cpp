#include "tg/jit.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "graph/check.hpp"
#include "jit/tracer.hpp"
#include "runtime/fork.hpp"
#include "runtime/open_device.hpp"
#include "runtime/settings.hpp"
#include "tensor/capture.hpp"
#include "tg/autograd.hpp"

namespace tg::detail {
namespace {

using replay::Binding;
using replay::Capture;
using CaptureRef = std::shared_ptr<const Capture>;

constexpr std::size_t max_captures = 64;
/// So many captures with no replay between them are worth a warning.
constexpr int max_vain_captures = 16;

/// Where the default device is in a key.
constexpr std::size_t default_device_word = 0;

std::uint64_t default_device_id() {
  return std::bit_cast<std::uintptr_t>(runtime::chosen_default());
}

Binding bind_arguments(const void* types, const Packed& arguments) {
  Binding binding;
  replay::Inputs& inputs = binding.inputs;
  inputs.key.reserve(8 + 20 * arguments.tensors.size());
  inputs.tensors.reserve(arguments.tensors.size());
  inputs.cells.reserve(arguments.tensors.size());
  inputs.key.insert(inputs.key.end(),
                    {default_device_id(), std::bit_cast<std::uintptr_t>(types),
                     std::uint64_t{GradMode::is_enabled()},
                     static_cast<std::uint64_t>(autocast_dtype().value_or(kBool))});
  for (const Tensor& tensor : arguments.tensors) {
    if (tensor.defined() && GradMode::is_enabled() && !tensor.is_leaf()) {
      fail(
          "jit: an argument has a history, which a replay cannot follow; detach() it, or use a "
          "NoGradGuard");
    }
    inputs.add(tensor);
  }
  for (const SymInt& integer : arguments.integers) inputs.add(integer);
  return binding;
}

}  // namespace

class Captures::State {
 public:
  Packed call(const void* types, const Packed& arguments, const Function& function) {
    const char* reason = "its arguments are new";
    Binding binding = bind_arguments(types, arguments);
    const CaptureRef known = find(arguments, binding, reason, types);
    if (known != nullptr && !runtime::settings::jit_check()) {
      known->draw(binding);
      return known->run(binding);
    }

    if (known != nullptr) binding = bind_arguments(types, arguments);
    const std::shared_ptr<Capture> fresh = replay::trace(arguments, function, binding);
    if (known == nullptr) {
      // The function may have been the first to need a default device.
      std::uint64_t& default_device = fresh->argument_key[default_device_word];
      if (default_device == 0) default_device = default_device_id();
      add(fresh, fresh->obstacle != nullptr ? fresh->obstacle : reason);
    } else if (const char* difference = known->difference(*fresh, binding)) {
      fail(
          "jit: a replay would be wrong, since the function depends on a host variable: this time "
          "{}; make that variable an argument",
          difference);
    }
    return fresh->run(binding);
  }

  std::atomic<std::int64_t> capture_count = 0;
  std::atomic<std::int64_t> replay_count = 0;

 private:
  /// Completes the binding for the capture that fits. If none does, it says why.
  CaptureRef find(const Packed& arguments, Binding& binding, const char*& reason,
                  const void* types) {
    const std::scoped_lock lock(mutex_);
    for (auto capture = captures_.begin(); capture != captures_.end(); ++capture) {
      if ((*capture)->argument_key != binding.inputs.key ||
          (*capture)->argument_bytes != arguments.bytes) {
        continue;
      }
      if (const char* misfit = (*capture)->bind(binding)) {
        reason = misfit;
        binding = bind_arguments(types, arguments);
        continue;
      }
      std::rotate(captures_.begin(), capture, capture + 1);
      vain_captures_ = 0;
      ++replay_count;
      return captures_.front();
    }
    return nullptr;
  }

  void add(const CaptureRef& capture, const char* reason) {
    const std::scoped_lock lock(mutex_);
    runtime::log(runtime::Level::Devices,
                 fmt::format("jit: capture {} of a function: {}", ++capture_count, reason));
    if (++vain_captures_ == max_vain_captures && !std::exchange(warned_, true)) {
      runtime::log(
          runtime::Level::Warning,
          fmt::format("jit: a function was captured {} times in a row, and gains nothing: {}",
                      max_vain_captures, reason));
    }
    if (capture->obstacle != nullptr) return;
    std::erase_if(captures_, [](const CaptureRef& old) { return old->is_obsolete(); });
    if (captures_.size() == max_captures) captures_.pop_back();
    captures_.insert(captures_.begin(), capture);
  }

  runtime::ForkAwareMutex mutex_;
  /// The latest used first.
  std::vector<CaptureRef> captures_;
  int vain_captures_ = 0;
  bool warned_ = false;
};

Captures::Captures() : state_(std::make_unique<State>()) {}
Captures::~Captures() = default;

Packed Captures::call(const void* types, const Packed& arguments, const Function& function) {
  // Within another capture, it is a part of that one.
  if (capture_observer != nullptr) return function(arguments);
  return state_->call(types, arguments, function);
}

std::int64_t Captures::capture_count() const { return state_->capture_count; }
std::int64_t Captures::replay_count() const { return state_->replay_count; }

}  // namespace tg::detail
