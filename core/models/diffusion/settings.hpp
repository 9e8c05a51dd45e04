// What diffusers' configurations say.
#pragma once

#include <initializer_list>

#include "checkpoint/config.hpp"
#include "diffusion/scheduler.hpp"

namespace tg::models {

/// Refuses each of the keys that has a value other than `usual`.
template <typename T>
void expect(const Config& config, const T& usual, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (config.get(key, usual) != usual) config.refuse(key);
  }
}

/// `method` is as in ImagineOptions.
Schedule read_schedule(const Config& config, const std::string& method);

}  // namespace tg::models
