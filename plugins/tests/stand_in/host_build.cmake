# The library tg_host_build, if there is a clang for it.
include_guard(GLOBAL)
find_program(TG_CLANG clang++-22)
if(NOT TG_CLANG)
  message(NOTICE "The Ascend and Metal plugins are not tested: clang++-22 is missing")
  return()
endif()
find_package(fmt REQUIRED)
add_library(tg_host_build STATIC ${CMAKE_CURRENT_LIST_DIR}/host_build.cpp)
target_include_directories(tg_host_build PUBLIC ${CMAKE_CURRENT_LIST_DIR})
target_include_directories(tg_host_build SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(tg_host_build PRIVATE TG_CLANG="${TG_CLANG}" TG_LINKER="${CMAKE_LINKER}"
                           TG_HOST_BUILDS="${PROJECT_BINARY_DIR}/host-builds")
target_link_libraries(tg_host_build PUBLIC tg::plugin_sdk fmt::fmt PRIVATE ${XXHASH_LIBRARY}
                      ${CMAKE_DL_LIBS})
