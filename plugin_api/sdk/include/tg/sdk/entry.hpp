// What keeps C++ on its own side of the C table.
#pragma once

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tg/plugin.h"

namespace tg::sdk {

/// An error with a code of its own. Any other exception becomes TG_ERROR.
class Failure : public std::runtime_error {
 public:
  Failure(tg_status status, const std::string& cause)
      : std::runtime_error(cause), status_(status) {}
  tg_status status() const { return status_; }

 private:
  tg_status status_;
};

/// A null sink takes nothing.
inline void write(const tg_sink* sink, std::string_view bytes) {
  if (sink != nullptr) sink->write(sink->context, bytes.data(), bytes.size());
}

/// Writes the cause of the exception that is being handled, and returns its code.
tg_status report_exception(const tg_sink* error) noexcept;

template <auto Function>
struct Guard;

template <typename... Args, void (*Function)(Args...)>
struct Guard<Function> {
  static tg_status call(Args... args, const tg_sink* error) noexcept {
    try {
      Function(args...);
      return TG_OK;
    } catch (...) {
      return report_exception(error);
    }
  }
};

/// The slot for a function that throws instead of taking the last argument, `error`.
template <auto Function>
constexpr auto guarded = &Guard<Function>::call;

/// The linker's hash of the library or program that this SDK is linked into.
const char* build_id();

/// The parts of a list such as ARCH, but for empty ones.
std::vector<std::string> split(std::string_view list, char separator = ',');

/// Throws unless the request names this renderer or none.
void require_renderer(const tg_request& request, std::string_view renderer);

/// Sets the target's renderer and arch, or throws if they are too long.
void name_target(tg_target& target, std::string_view renderer, std::string_view arch);

}  // namespace tg::sdk
