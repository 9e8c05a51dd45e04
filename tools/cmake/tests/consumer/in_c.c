/* A plugin that needs the C header alone, and refuses every core. */
#include <stddef.h>
#include <tg/plugin.h>

const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor) {
  (void)abi_major;
  (void)abi_minor;
  return NULL;
}
