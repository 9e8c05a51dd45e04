cmake_minimum_required(VERSION 3.25)
project(tg_template VERSION 0.1.0 LANGUAGES CXX)

find_package(tg REQUIRED)

# The file is tg_<name>.so, where <name> is the plugin's name in lower case.
set(name template)
tg_add_plugin(${name} plugin.cpp)

# tg looks in the folder tg/ beside libtg.so, and in those of TG_PLUGIN_PATH.
include(GNUInstallDirs)
install(TARGETS tg_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tg)

if(TARGET tg::conformance)
  enable_testing()
  add_test(NAME conformance COMMAND tg::conformance --quick $<TARGET_FILE:tg_${name}>)
endif()
