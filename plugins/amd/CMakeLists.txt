# It needs nothing of AMD's: HIP is opened at run time, and LLVM and lld are linked in.
find_library(TG_LLD_ELF lldELF PATHS ${TG_LLVM_LIBRARIES} NO_DEFAULT_PATH)
if(NOT TG_LLD_ELF)
  message(NOTICE "The AMD plugin is left out: it needs lld's libraries (Debian's liblld-22-dev)")
  return()
endif()

tg_add_plugin(amd compiler.cpp device.cpp discovery.cpp driver.cpp emitter.cpp graph.cpp linker.cpp
              plugin.cpp program.cpp queue.cpp target.cpp)
target_link_libraries(tg_amd PRIVATE ${TG_LLD_ELF} ${TG_LLVM_LIBRARIES}/liblldCommon.a)
tg_link_llvm(tg_amd amdgpucodegen dtlto lto option)

# lld is a program at heart. It would bring in Polly and every target, and would reset LLVM's
# options under the threads that are compiling. These calls go nowhere instead.
set(reset_options _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
set(idle _Z18getPollyPluginInfov __wrap_${reset_options})
tg_llvm_config(targets --targets-built)
foreach(target IN LISTS targets)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    if(NOT target STREQUAL AMDGPU OR part STREQUAL AsmParser)
      list(APPEND idle LLVMInitialize${target}${part})
    endif()
  endforeach()
endforeach()
list(TRANSFORM idle REPLACE .+ LINKER:--defsym=\\0=tg_do_nothing)
target_link_options(tg_amd PRIVATE LINKER:--wrap=${reset_options} ${idle})

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
