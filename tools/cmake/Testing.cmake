find_package(Catch2 REQUIRED)

# Tests include "catch.hpp", which hides the difference between Catch2 2 and 3.
add_library(tg_test_main STATIC ${CMAKE_CURRENT_LIST_DIR}/catch/main.cpp)
target_include_directories(tg_test_main PUBLIC ${CMAKE_CURRENT_LIST_DIR}/catch)
target_link_libraries(tg_test_main PUBLIC Catch2::Catch2)
target_compile_definitions(tg_test_main PUBLIC TG_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
tg_optimise(0 tg_test_main)

# The programs of the tests that have the label `unit`.
add_custom_target(unit_tests)

# tg_add_test(NAME FOLDER LIBRARY...): one test program from the sources in FOLDER.
function(tg_add_test name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE tg_test_main ${ARGN})
  # Plugins are looked for beside the code of the core, which some tests link in.
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  tg_optimise(0 test_${name})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES LABELS unit
                       ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
  add_dependencies(unit_tests test_${name})
endfunction()

# tg_add_probe(NAME SOURCE LIBRARY): a program that a test runs, which stays out of bin/.
function(tg_add_probe name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  tg_optimise(0 ${name})
endfunction()
