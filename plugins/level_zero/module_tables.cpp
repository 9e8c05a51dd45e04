#include "module_tables.hpp"

#include <array>
#include <cstddef>

namespace tg::level_zero {

#ifdef TG_MODULE_TABLES_BYTES
using ModuleTables = std::array<std::byte, TG_MODULE_TABLES_BYTES>;
extern ModuleTables module_tables __asm__("_ZN4llvm19SPIRVModuleAnalysis3MAIE");
void destroy(ModuleTables* tables) __asm__("_ZN4llvm5SPIRV18ModuleAnalysisInfoD2Ev");
#endif

FreshModuleTables::FreshModuleTables() {
  static std::mutex mutex;
  lock_ = std::unique_lock(mutex);
#ifdef TG_MODULE_TABLES_BYTES
  // Empty tables own no memory, so their bytes serve for the constructor, which is not exported.
  static const ModuleTables empty = module_tables;
  destroy(&module_tables);
  module_tables = empty;
#endif
}

}  // namespace tg::level_zero
