#pragma once

// Host numbers as entries of a state dictionary.

#include <string>

#include "tensor/checks.hpp"
#include "tg/creation.hpp"
#include "tg/module.hpp"

namespace tg::nn {

/// It is only stored and read back, which a device without the dtype can do too.
template <Arithmetic T>
Tensor saved_number(T number) {
  return tensor(number, dtype_of<T>());
}

template <Arithmetic T>
T loaded_number(const StateDict& state, const std::string& key) {
  const auto entry = state.find(key);
  if (entry == state.end()) fail("load_state_dict: \"{}\" is missing", key);
  if (entry->second.numel() != 1) {
    fail("load_state_dict: \"{}\" is {}, but must be one number", key, shape_text(entry->second));
  }
  return entry->second.item<T>();
}

}  // namespace tg::nn
