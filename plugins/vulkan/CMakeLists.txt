# The loader is opened at run time, and glslang is linked in. Its CMake package is not used, since
# Debian's is a fatal error unless the command-line tools are installed too.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan.h)
find_path(GLSLANG_INCLUDE_DIR glslang/Public/resource_limits_c.h)
set(libraries "")
foreach(name SPIRV glslang MachineIndependent GenericCodeGen OGLCompiler OSDependent
             glslang-default-resource-limits SPIRV-Tools-opt SPIRV-Tools)
  find_library(GLSLANG_PART_${name} ${name})
  # Newer releases have fewer parts.
  if(GLSLANG_PART_${name})
    list(APPEND libraries ${GLSLANG_PART_${name}})
  endif()
endforeach()
if(NOT (VULKAN_INCLUDE_DIR AND GLSLANG_INCLUDE_DIR AND GLSLANG_PART_glslang
        AND GLSLANG_PART_SPIRV-Tools-opt))
  message(NOTICE "The VULKAN plugin is left out: it needs Vulkan's headers and glslang "
                 "(libvulkan-dev, glslang-dev and spirv-tools on Debian)")
  return()
endif()

find_package(Threads REQUIRED)
tg_add_plugin(vulkan batch.cpp compiler.cpp device.cpp dialect.cpp discovery.cpp driver.cpp
              memory.cpp plugin.cpp program.cpp)
target_include_directories(tg_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR} ${GLSLANG_INCLUDE_DIR})
list(JOIN libraries "," libraries)
target_link_libraries(tg_vulkan PRIVATE "$<LINK_GROUP:RESCAN,${libraries}>" Threads::Threads
                                        ${CMAKE_DL_LIBS})
