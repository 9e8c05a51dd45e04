/* A plugin that crashes as it is loaded. */
#include <stddef.h>

#include "tg/plugin.h"

const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor) {
  volatile uint32_t* volatile nowhere = NULL;
  *nowhere = abi_major + abi_minor;
  return NULL;
}
