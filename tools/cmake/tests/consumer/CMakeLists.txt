cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(tg 0.1 REQUIRED)

add_executable(application application.cpp)
target_link_libraries(application PRIVATE tg::core)

add_library(tg_in_c MODULE in_c.c)
target_link_libraries(tg_in_c PRIVATE tg::plugin_api)

add_library(tg_in_cpp MODULE in_cpp.cpp)
target_link_libraries(tg_in_cpp PRIVATE tg::plugin_sdk)

set_target_properties(tg_in_c tg_in_cpp PROPERTIES PREFIX "" C_STANDARD 99)
