#include "tg/sdk/entry.hpp"

#include <algorithm>
#include <span>

#include "os/library.hpp"

namespace tg::sdk {
namespace {

std::string hexadecimal(std::span<const unsigned char> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

void copy_name(std::span<char> field, std::string_view name) {
  if (name.size() >= field.size()) {
    throw Failure(TG_INVALID_ARGUMENT, "a device's RENDERER or ARCH is longer than " +
                                           std::to_string(field.size() - 1) + " characters");
  }
  std::fill(std::ranges::copy(name, field.begin()).out, field.end(), '\0');
}

}  // namespace

tg_status report_exception(const tg_sink* error) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    write(error, failure.what());
    return failure.status();
  } catch (const std::bad_alloc&) {
    write(error, "the host is out of memory");
    return TG_OUT_OF_MEMORY;
  } catch (const std::exception& exception) {
    write(error, exception.what());
  } catch (...) {
    write(error, "an unknown exception was thrown");
  }
  return TG_ERROR;
}

const char* build_id() {
  static const std::string* const id = new std::string(hexadecimal(os::own_build_id()));
  return id->c_str();
}

std::vector<std::string> split(std::string_view list, char separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find(separator, begin), list.size());
    if (end > begin) parts.emplace_back(list.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

void require_renderer(const tg_request& request, std::string_view renderer) {
  const std::string wanted = request.renderer;
  if (wanted.empty() || wanted == renderer) return;
  throw Failure(TG_INVALID_ARGUMENT,
                "unknown renderer '" + wanted + "': the only one is " + std::string(renderer));
}

void name_target(tg_target& target, std::string_view renderer, std::string_view arch) {
  copy_name(target.renderer, renderer);
  copy_name(target.arch, arch);
}

}  // namespace tg::sdk
