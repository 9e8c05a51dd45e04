add_library(tg_plugin_sdk STATIC src/blob.cpp src/dtype.cpp src/entry.cpp src/host_device.cpp
                                 src/host_memory.cpp src/kernel.cpp src/system.cpp)
add_library(tg::plugin_sdk ALIAS tg_plugin_sdk)
target_include_directories(tg_plugin_sdk PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tg_plugin_sdk PUBLIC cxx_std_20)
target_link_libraries(tg_plugin_sdk PUBLIC tg::plugin_api)

# tg_add_plugin(NAME SOURCE...): the target tg_NAME, which builds lib/tg/tg_NAME.so.
function(tg_add_plugin name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(tg_${name} MODULE ${ARGN})
  set_target_properties(tg_${name} PROPERTIES PREFIX "" LINK_DEPENDS ${exports}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tg)
  target_compile_definitions(tg_${name} PRIVATE TG_VERSION="${PROJECT_VERSION}")
  target_link_libraries(tg_${name} PRIVATE tg::plugin_sdk)
  target_link_options(tg_${name} PRIVATE LINKER:--version-script=${exports}
                      LINKER:--build-id,--no-undefined,--gc-sections,--as-needed,-z,nodelete)
endfunction()

option(TG_WITH_LLVM "Build the plugins that need LLVM, CPU among them" ON)
if(TG_WITH_LLVM)
  add_subdirectory(llvm)
endif()
