# The loader is opened at run time, and glslang is linked in. Its CMake package is not used, since
# Debian's is a fatal error unless the command-line tools are installed too. Nothing is cached, so
# that a newer glslang is taken up once it is there.
find_path(vulkan_headers vulkan/vulkan.h NO_CACHE)
find_path(glslang_headers glslang/Public/resource_limits_c.h NO_CACHE)
find_library(glslang_library glslang NO_CACHE)
cmake_path(GET glslang_library PARENT_PATH glslang_folder)
set(libraries "")
foreach(name SPIRV glslang MachineIndependent GenericCodeGen OGLCompiler OSDependent
             glslang-default-resource-limits SPIRV-Tools-opt SPIRV-Tools)
  find_library(part_${name} ${name} PATHS ${glslang_folder} NO_DEFAULT_PATH NO_CACHE)
  # Newer releases have fewer parts.
  if(part_${name})
    list(APPEND libraries ${part_${name}})
  endif()
endforeach()
if(NOT (vulkan_headers AND glslang_headers AND glslang_library AND part_SPIRV-Tools-opt))
  message(NOTICE "The VULKAN plugin is left out: it needs Vulkan's headers and glslang "
                 "(libvulkan-dev, glslang-dev and spirv-tools on Debian)")
  return()
endif()

find_package(Threads REQUIRED)
tg_add_plugin(vulkan batch.cpp compiler.cpp device.cpp dialect.cpp discovery.cpp driver.cpp
              graph.cpp matrices.cpp memory.cpp plugin.cpp program.cpp spirv.cpp target.cpp)
target_include_directories(tg_vulkan SYSTEM PRIVATE ${vulkan_headers} ${glslang_headers})
list(JOIN libraries "," group)
target_link_libraries(tg_vulkan PRIVATE "$<LINK_GROUP:RESCAN,${group}>" Threads::Threads
                                        ${CMAKE_DL_LIBS})

# Shared libraries from outside the system's folders, such as conda-forge's, are installed too.
if(glslang_library MATCHES "\\.so$" AND NOT glslang_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  include(GNUInstallDirs)
  set_target_properties(tg_vulkan PROPERTIES INSTALL_RPATH $ORIGIN/vulkan)
  foreach(library IN LISTS libraries)
    file(GLOB names ${library}*)
    install(FILES ${names} DESTINATION ${CMAKE_INSTALL_LIBDIR}/tg/vulkan COMPONENT plugin-vulkan)
  endforeach()
endif()

file(STRINGS ${glslang_headers}/glslang/build_info.h major REGEX "define GLSLANG_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" major "${major}")
set(has_matrices ON)
if(major LESS 13)
  message(NOTICE "The VULKAN plugin has no cooperative matrices: they need glslang 13 or later")
  set(has_matrices OFF)
endif()

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
