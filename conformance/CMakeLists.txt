find_package(Catch2 REQUIRED)
find_package(CLI11 REQUIRED)
include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# PyTorch's values go into the program, which therefore needs no file beside it.
file(GLOB groups CONFIGURE_DEPENDS pytorch/groups/*.cpp)
set(group_list)
foreach(source IN LISTS groups)
  cmake_path(GET source STEM name)
  file(READ pytorch/groups/${name}.txt values)
  # MSVC takes no long literal, but joins short ones.
  string(REPLACE "\n" "\n)\" R\"(" values "${values}")
  string(APPEND group_list "TG_GROUP(${name}, R\"(${values})\")\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pytorch/groups/${name}.txt)
endforeach()
file(CONFIGURE OUTPUT pytorch_groups.inc CONTENT "@group_list@" @ONLY)

# What the suite shares with the tests of the core and the plugins.
add_library(tg_conformance_kit STATIC rig.cpp pytorch/table.cpp ${groups}
            random/check.cpp random/program.cpp random/steps.cpp)
target_include_directories(tg_conformance_kit PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tg_conformance_kit PRIVATE TG_BIN_TO_LIB="${bin_to_lib}")
target_link_libraries(tg_conformance_kit PUBLIC tg_internal)

file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
add_executable(tg-conformance compile_only.cpp main.cpp options.cpp session.cpp subject.cpp
                              suite.cpp worker.cpp ${cases})
target_link_libraries(tg-conformance PRIVATE tg_conformance_kit Catch2::Catch2 CLI11::CLI11)
set_source_files_properties(session.cpp PROPERTIES COMPILE_DEFINITIONS
                            TG_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
set_source_files_properties(options.cpp session.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(tg-conformance tg_ref)
tg_use_utf8(tg-conformance)

# The time goes to the core and the plugin, so optimising these would only slow the build.
tg_optimise(0 tg_conformance_kit tg-conformance)

if(TG_BUILD_TESTS)
  add_subdirectory(tests)
endif()
