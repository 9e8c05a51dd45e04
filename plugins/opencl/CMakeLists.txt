# Only the header is needed: the loader is opened at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT OPENCL_INCLUDE_DIR)
  message(NOTICE "The OPENCL plugin is left out: CL/cl.h is missing (opencl-c-headers on Debian)")
  return()
endif()

tg_add_plugin(opencl compiler.cpp device.cpp dialect.cpp discovery.cpp driver.cpp plugin.cpp
              program.cpp)
target_include_directories(tg_opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
