# Only the headers are needed: the library is opened at run time.
find_path(WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu)
find_path(WEBGPU_INCLUDE_DIR webgpu.h PATH_SUFFIXES webgpu)
if(NOT (WGPU_INCLUDE_DIR AND WEBGPU_INCLUDE_DIR))
  message(NOTICE "The WEBGPU plugin is left out: wgpu.h or webgpu.h is missing "
                 "(wgpu-native and webgpu-headers on conda-forge, which `tools/dev test` gets)")
  return()
endif()

find_package(Threads REQUIRED)
tg_add_plugin(webgpu abort_trap.cpp compiler.cpp connection.cpp device.cpp dialect.cpp discovery.cpp
              driver.cpp plugin.cpp program.cpp recorder.cpp)
target_include_directories(tg_webgpu SYSTEM PRIVATE ${WGPU_INCLUDE_DIR} ${WEBGPU_INCLUDE_DIR})
target_link_libraries(tg_webgpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# In the build tree, the plugin also looks for the library where it is now.
find_library(WGPU_LIBRARY wgpu_native)
if(WGPU_LIBRARY)
  cmake_path(GET WGPU_LIBRARY PARENT_PATH folder)
  set_target_properties(tg_webgpu PROPERTIES BUILD_RPATH ${folder})
endif()

if(TG_BUILD_TESTS AND WGPU_LIBRARY)
  add_subdirectory(tests)
endif()
