// What the host's processor can run, found out with no help from LLVM.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "tg/plugin.h"

namespace tg::cpu {

constexpr std::string_view x86 = "x86_64";
constexpr std::string_view arm = "aarch64";
#ifdef __x86_64__
constexpr std::string_view host_family = x86;
#elif defined(__aarch64__)
constexpr std::string_view host_family = arm;
#else
#error "The CPU plugin runs on x86-64 and AArch64. Configure with -DTG_PLUGIN_CPU=OFF."
#endif

/// The family, and those of LLVM's features whose instructions a kernel may hold.
std::string needs_of(std::string_view family, const std::set<std::string>& features);
/// Takes what `needs_of` gave, and throws with all that the host lacks.
void require_on_host(std::string_view needs);

/// What every chip has, with the host's caches.
tg_target plain_target(std::uint32_t cores);

}  // namespace tg::cpu
