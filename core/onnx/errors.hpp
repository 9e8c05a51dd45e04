#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "tg/onnx.hpp"

namespace tg::onnx {

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `work`, and says in any plain Error from it what was being done.
template <typename Context, typename Work>
auto in_context(const Context& context, const Work& work) {
  try {
    return work();
  } catch (const Unsupported&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    refuse("{}: {}", context(), error.what());
  }
}

/// The items with commas between them.
template <typename Range, typename Text>
std::string listed(const Range& items, const Text& text) {
  std::string list;
  bool is_first = true;
  for (const auto& item : items) list += (std::exchange(is_first, false) ? "" : ", ") + text(item);
  return list;
}

inline std::string shape_text(const IntArrayRef& shape) {
  return "[" + listed(shape, [](std::int64_t size) { return std::to_string(size); }) + "]";
}

}  // namespace tg::onnx
