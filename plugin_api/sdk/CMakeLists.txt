if(WIN32)
  tg_sources_by_folder(sources src os/windows)
else()
  tg_sources_by_folder(sources src os/posix)
endif()
add_library(tg_plugin_sdk STATIC ${sources})
set_target_properties(tg_plugin_sdk PROPERTIES UNITY_BUILD_MODE GROUP)
add_library(tg::plugin_sdk ALIAS tg_plugin_sdk)
target_include_directories(tg_plugin_sdk PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/os/include>)
target_compile_features(tg_plugin_sdk PUBLIC cxx_std_20)
target_link_libraries(tg_plugin_sdk PUBLIC tg::plugin_api PRIVATE ${CMAKE_DL_LIBS})
if(NOT WIN32)
  # A plugin then carries only the parts that it uses, even from a unity build.
  target_compile_options(tg_plugin_sdk PRIVATE -ffunction-sections -fdata-sections)
endif()

include(tg-add-plugin.cmake)

if(TG_WITH_LLVM AND (TG_PLUGIN_CPU OR TG_PLUGIN_CUDA OR TG_PLUGIN_AMD OR TG_PLUGIN_LEVEL_ZERO))
  add_subdirectory(llvm)
endif()
