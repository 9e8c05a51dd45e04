#include "tg/version.hpp"

#define TG_DIGITS(number) #number
#define TG_DOTTED(major, minor, patch) TG_DIGITS(major) "." TG_DIGITS(minor) "." TG_DIGITS(patch)

const char* tg::version() {
  return TG_DOTTED(TG_VERSION_MAJOR, TG_VERSION_MINOR, TG_VERSION_PATCH);
}
