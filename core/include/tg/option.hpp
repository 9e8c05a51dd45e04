#pragma once

#include <utility>

/// One field of an options struct, as in PyTorch: `name(value)` sets it and `name()` reads it.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TG_OPTION(Type, name, ...)             \
 private:                                      \
  Type name##_{__VA_ARGS__};                   \
                                               \
 public:                                       \
  auto& name(Type value) {                     \
    name##_ = std::move(value);                \
    return *this;                              \
  }                                            \
  const Type& name() const { return name##_; } \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)
