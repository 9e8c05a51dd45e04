# llvm-config needs none of the development packages that LLVM's CMake package asks for.
set(llvm_major 22)
find_program(TG_LLVM_CONFIG NAMES llvm-config-${llvm_major} llvm-config)
if(TG_LLVM_CONFIG)
  execute_process(COMMAND ${TG_LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version)
endif()
if(NOT llvm_version MATCHES "^${llvm_major}\\.")
  unset(TG_LLVM_CONFIG CACHE)
  message(FATAL_ERROR "LLVM ${llvm_major} was not found. Install it (llvm-${llvm_major}-dev), set "
                      "TG_LLVM_CONFIG to its llvm-config, or go without it: -DTG_WITH_LLVM=OFF.")
endif()

function(tg_llvm_config result)
  execute_process(COMMAND ${TG_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output NATIVE_COMMAND ${output})
  set(${result} ${output} PARENT_SCOPE)
endfunction()

add_library(tg_plugin_llvm STATIC llvm_arithmetic.cpp llvm_compiler.cpp llvm_emitter.cpp
            llvm_gpu_emitter.cpp)
add_library(tg::plugin_llvm ALIAS tg_plugin_llvm)
tg_llvm_config(llvm_headers --includedir)
tg_llvm_config(llvm_libraries --libdir)
set(TG_LLVM_LIBRARIES ${llvm_libraries} CACHE INTERNAL "")
target_include_directories(tg_plugin_llvm PUBLIC include)
target_include_directories(tg_plugin_llvm SYSTEM PUBLIC ${llvm_headers})
target_link_libraries(tg_plugin_llvm PUBLIC tg::plugin_sdk)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld TG_HAS_LLD)

# tg_link_llvm(PLUGIN COMPONENT...): links the emitter, and a private copy of these parts of LLVM.
function(tg_link_llvm plugin)
  find_package(Threads REQUIRED)
  find_package(ZLIB REQUIRED)
  find_library(ZSTD_LIBRARY zstd REQUIRED)
  tg_llvm_config(archives --link-static --libfiles bitwriter irreader passes ${ARGN})
  # llvm-config names Polly with LTO, though that is a package of its own.
  list(FILTER archives EXCLUDE REGEX /libPolly)
  target_link_libraries(${plugin} PRIVATE tg::plugin_llvm ${archives} ZLIB::ZLIB ${ZSTD_LIBRARY}
                                          Threads::Threads ${CMAKE_DL_LIBS})
  if(NOT APPLE AND NOT WIN32)
    target_link_options(${plugin} PRIVATE LINKER:--wrap=__cxa_atexit)  # See llvm_compiler.cpp.
  endif()
  if(TG_HAS_LLD)
    target_link_options(${plugin} PRIVATE -fuse-ld=lld)
  endif()
endfunction()
