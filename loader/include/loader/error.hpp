#pragma once

#include <stdexcept>

namespace tg::loader {

/// A bad DEV string, or a plugin or device that cannot be had.
class LoadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tg::loader
