file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tg_plugin_sdk STATIC ${sources})
add_library(tg::plugin_sdk ALIAS tg_plugin_sdk)
target_include_directories(tg_plugin_sdk PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tg_plugin_sdk PUBLIC cxx_std_20)
target_link_libraries(tg_plugin_sdk PUBLIC tg::plugin_api PRIVATE ${CMAKE_DL_LIBS})
# A plugin then carries only the parts that it uses, even from a unity build.
target_compile_options(tg_plugin_sdk PRIVATE -ffunction-sections -fdata-sections)

include(tg-add-plugin.cmake)

if(TG_WITH_LLVM AND (TG_PLUGIN_CPU OR TG_PLUGIN_CUDA OR TG_PLUGIN_AMD OR TG_PLUGIN_LEVEL_ZERO))
  add_subdirectory(llvm)
endif()
