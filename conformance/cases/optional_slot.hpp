#pragma once

#include "suite.hpp"

namespace tg::conformance {

/// As `call`, but skips the case if the slot is null or declines.
template <typename Slot, typename... Args>
void call_optional(const char* name, Slot slot, Args... args) {
  if (slot == nullptr) throw Skip{fmt::format("the plugin has no {} slot", name)};
  loader::Sink error;
  const tg_status status = slot(args..., error.get());
  if (status == TG_DECLINED) throw Skip{fmt::format("{}: {}", name, error.cause(status))};
  expect(status == TG_OK, "{} failed: {}", name, error.cause(status));
}

}  // namespace tg::conformance
