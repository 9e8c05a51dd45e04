// What the loader looks up. It refuses a driver that lacks a table, so the unused ones are empty.
//
// It is a library of its own. The loader has functions of the same names, and in a test that linked
// these, they would take the place of the loader and its layers.
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>

#include "../stand_in/state.hpp"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define TG_TABLE(api, name, all) \
  ze_result_t api##Get##name##ProcAddrTable(ze_api_version_t /*version*/, \
                                            decltype(api##_dditable_t::name)* table) { \
    *table = all.name; \
    return ZE_RESULT_SUCCESS; \
  }
#define TG_CORE(name) TG_TABLE(ze, name, stand_in::all_tables())
#define TG_TOOLS(name) TG_TABLE(zet, name, zet_dditable_t())
#define TG_SYSTEM(name) TG_TABLE(zes, name, zes_dditable_t())

TG_CORE(Global) TG_CORE(Driver) TG_CORE(Device) TG_CORE(DeviceExp) TG_CORE(Context)
TG_CORE(CommandQueue) TG_CORE(CommandList) TG_CORE(Image) TG_CORE(ImageExp) TG_CORE(Fence)
TG_CORE(EventPool) TG_CORE(Event) TG_CORE(EventExp) TG_CORE(Module) TG_CORE(ModuleBuildLog)
TG_CORE(Kernel) TG_CORE(KernelExp) TG_CORE(Sampler) TG_CORE(PhysicalMem) TG_CORE(Mem)
TG_CORE(VirtualMem) TG_CORE(FabricVertexExp) TG_CORE(FabricEdgeExp)
TG_TOOLS(Device) TG_TOOLS(Context) TG_TOOLS(CommandList) TG_TOOLS(Module) TG_TOOLS(Kernel)
TG_TOOLS(MetricGroup) TG_TOOLS(MetricGroupExp) TG_TOOLS(Metric) TG_TOOLS(MetricStreamer)
TG_TOOLS(MetricQueryPool) TG_TOOLS(MetricQuery) TG_TOOLS(TracerExp) TG_TOOLS(Debug)
TG_SYSTEM(Driver) TG_SYSTEM(Device) TG_SYSTEM(Scheduler) TG_SYSTEM(PerformanceFactor)
TG_SYSTEM(Power) TG_SYSTEM(Frequency) TG_SYSTEM(Engine) TG_SYSTEM(Standby) TG_SYSTEM(Firmware)
TG_SYSTEM(Memory) TG_SYSTEM(FabricPort) TG_SYSTEM(Temperature) TG_SYSTEM(Psu) TG_SYSTEM(Fan)
TG_SYSTEM(Led) TG_SYSTEM(Ras) TG_SYSTEM(Diagnostics)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
    // clang-format on
