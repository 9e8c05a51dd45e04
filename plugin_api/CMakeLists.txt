add_library(tg_plugin_api INTERFACE)
add_library(tg::plugin_api ALIAS tg_plugin_api)
target_include_directories(tg_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_subdirectory(sdk)
