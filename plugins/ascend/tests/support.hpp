#pragma once

#include "catch.hpp"
#include "stand_in/controls.hpp"
#include "tg/tg.hpp"

namespace tg::test {

struct Npu {
  Npu() { set_use_disk(false); }
  Npu(const Npu&) = delete;
  Npu& operator=(const Npu&) = delete;
  ~Npu() {
    shutdown();
    driver = {};
  }

  model::Controls& driver = model::controls();
  model::Counters& counters = driver.counters;
};

}  // namespace tg::test
