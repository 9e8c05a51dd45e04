cmake_minimum_required(VERSION 3.25)
project(tg VERSION 0.1.0 LANGUAGES C CXX)

option(TG_WERROR "Treat warnings as errors" OFF)

# The folder plugins/NAME is built if TG_PLUGIN_<NAME> is on.
include(CMakeDependentOption)
option(TG_WITH_LLVM "Allow the plugins that need LLVM" ON)
cmake_dependent_option(TG_PLUGIN_AMD "Build the AMD plugin" ON TG_WITH_LLVM OFF)
option(TG_PLUGIN_ASCEND "Build the Ascend plugin" ON)
cmake_dependent_option(TG_PLUGIN_CPU "Build the CPU plugin" ON TG_WITH_LLVM OFF)
cmake_dependent_option(TG_PLUGIN_CUDA "Build the CUDA plugin" ON TG_WITH_LLVM OFF)
option(TG_PLUGIN_OPENCL "Build the OpenCL plugin" ON)
option(TG_PLUGIN_REF "Build the reference interpreter" ON)
cmake_dependent_option(TG_BUILD_CONFORMANCE "Build tg-conformance" ON TG_PLUGIN_REF OFF)
option(TG_PLUGIN_VULKAN "Build the Vulkan plugin" ON)
option(TG_PLUGIN_WEBGPU "Build the WebGPU plugin" ON)
cmake_dependent_option(TG_BUILD_TESTS "Build the tests" ON "TG_PLUGIN_CPU;TG_BUILD_CONFORMANCE" OFF)

# Where tools/setup.sh puts the packages from conda-forge.
list(APPEND CMAKE_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.cache/conda)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# With CMAKE_UNITY_BUILD, the sources of one folder are one unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${TG_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT MSVC)
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It takes each source in a unit for a header.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()

if(TG_BUILD_TESTS)
  enable_testing()
  include(tools/cmake/Testing.cmake)
else()
  function(tg_add_test)
  endfunction()
endif()

add_subdirectory(plugin_api)
add_subdirectory(loader)
add_subdirectory(core)
add_subdirectory(core/onnx)
add_subdirectory(plugins)
if(TG_BUILD_CONFORMANCE)
  add_subdirectory(conformance)
endif()
add_subdirectory(docs/examples)
add_subdirectory(tools/tg-bench)
add_subdirectory(tools/tg-devices)
add_subdirectory(tools/tg-run)

# This comes last, since it installs the targets above.
include(tools/cmake/Install.cmake)
