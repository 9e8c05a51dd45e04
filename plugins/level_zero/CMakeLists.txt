# Only the header is needed: the loader is opened at run time.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT LEVEL_ZERO_INCLUDE_DIR)
  message(NOTICE "The LEVEL_ZERO plugin is left out: ze_api.h is missing (libze-dev on Debian)")
  return()
endif()

tg_add_plugin(level_zero compiler.cpp device.cpp discovery.cpp driver.cpp emitter.cpp graph.cpp
              list.cpp module_tables.cpp plugin.cpp program.cpp queue.cpp target.cpp)
target_include_directories(tg_level_zero SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
tg_link_llvm(tg_level_zero spirvcodegen)

# module_tables.cpp has to know the size of a global that LLVM has no public header for.
execute_process(COMMAND ${CMAKE_NM} --print-size ${TG_LLVM_LIBRARIES}/libLLVMSPIRVCodeGen.a
                OUTPUT_VARIABLE symbols ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
if(symbols MATCHES " ([0-9a-f]+) B _ZN4llvm19SPIRVModuleAnalysis3MAIE\n")
  target_compile_definitions(tg_level_zero PRIVATE TG_MODULE_TABLES_BYTES=0x${CMAKE_MATCH_1})
endif()

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
