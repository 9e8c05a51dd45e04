/* A library with the fault that a macro names. With none, it is the one that another needs. */
#include "tg/plugin.h"

TG_PLUGIN_EXPORT uint16_t driver_version(void);

#ifdef MISSING_DEPENDENCY
#define MAJOR driver_version()
#else
uint16_t driver_version(void) { return TG_ABI_MAJOR; }
#endif

#ifdef WRONG_MAJOR
#define MAJOR (TG_ABI_MAJOR + 1)
#elif !defined(MAJOR)
#define MAJOR TG_ABI_MAJOR
#endif

#ifndef NO_ENTRY
const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor) {
  static tg_plugin plugin = {sizeof plugin, 0, 0, "BAD", "", "1", "1"};
  (void)abi_major;
  (void)abi_minor;
  plugin.abi_major = MAJOR;
#ifdef REFUSES
  return 0;
#else
  return &plugin;
#endif
}
#endif
