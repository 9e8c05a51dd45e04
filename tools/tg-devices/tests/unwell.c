/* The plain C plugin, with the name and the fault that its file's name gives: tg_<fault>.so. */
#define _GNU_SOURCE /* NOLINT: for dladdr */
#include <ctype.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <tg/plugin.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-identifier-naming) */
#define tg_plugin_entry healthy_entry
#include "../../../plugin_api/examples/plain_c.c" /* NOLINT(bugprone-suspicious-include) */
#undef tg_plugin_entry

static char name[64];
static int is(const char* fault) { return strcmp(name, fault) == 0; }

static void add_twice(void* context, const tg_device_info* info) {
  const tg_device_sink* devices = context;
  tg_device_info chip = *info;
  chip.rank = TG_RANK_DISCRETE;
  chip.description = "a \"chip\"\n\x1b[2J\xff";
  devices->add(devices->context, &chip);
  devices->add(devices->context, &chip);
}

static tg_status unwell_enumerate(const tg_request* request, const tg_device_sink* devices,
                                  const tg_sink* error) {
  puts("{\"driver\": \"chatter\"}");
  fflush(stdout);
  if (is("CRASHES")) abort();
  if (is("EXITS")) _exit(0);
  while (is("HANGS")) pause();
  if (is("ABSENT")) return fail(error, TG_NO_DEVICE, "no card was found: plug one in");
  const tg_device_sink pair = {(void*)devices, add_twice};
  return enumerate(request, is("PAIR") ? &pair : devices, error);
}

static tg_status unwell_open(const tg_request* request, uint32_t index, tg_device** device,
                             const tg_sink* error) {
  if (is("PAIR") && index == 0) abort();
  return open_device(request, 0, device, error);
}

static tg_status unwell_submit(tg_device* device, const tg_command* commands, uint32_t count,
                               uint32_t flags, tg_ticket* ticket, const tg_sink* error) {
  const tg_status status = submit(device, commands, count, flags, ticket, error);
  for (uint32_t i = 0; is("WRONG") && i < count; ++i) {
    if (commands[i].kind == TG_COMMAND_DOWNLOAD) memset(commands[i].host, 0, sizeof(float));
  }
  return status;
}

const tg_plugin* tg_plugin_entry(uint32_t abi_major, uint32_t abi_minor) {
  static tg_plugin plugin;
  static tg_device_api device;
  static tg_launcher_api launcher;
  Dl_info self;
  dladdr(name, &self);
  sscanf(strrchr(self.dli_fname, '/'), "/tg_%63[a-z_]", name);
  for (char* letter = name; *letter != '\0'; ++letter) *letter = (char)toupper(*letter);
  if (is("DIES_EARLY")) raise(SIGKILL);

  plugin = *healthy_entry(abi_major, abi_minor);
  device = *plugin.device;
  device.enumerate = unwell_enumerate;
  device.open = unwell_open;
  launcher = *plugin.launcher;
  launcher.submit = unwell_submit;
  plugin.name = name;
  plugin.aliases = is("PAIR") ? "TWINS" : "";
  plugin.device = &device;
  plugin.launcher = &launcher;
  return &plugin;
}
