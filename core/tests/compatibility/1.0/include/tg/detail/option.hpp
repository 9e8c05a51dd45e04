#pragma once

#include <cstdint>
#include <initializer_list>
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

/// For options that are made from one list. Without it, g++ finds `Options({8})` ambiguous.
#define TG_FROM_LIST(Options)                                                                \
  explicit Options(std::initializer_list<std::int64_t> list) : Options(IntArrayRef(list)) {} \
  static_assert(true)
