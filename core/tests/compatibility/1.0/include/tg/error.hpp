#pragma once

#include <stdexcept>

#include "tg/export.hpp"

namespace tg {

/// What tg throws. The text names the operation and the offending values.
class TG_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An allocation failed even after the pool was trimmed. The device stays usable.
class TG_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace tg
