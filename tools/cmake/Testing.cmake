find_package(Catch2 REQUIRED)

# Tests include "catch.hpp", which hides the difference between Catch2 2 and 3.
add_library(tg_test_main STATIC ${CMAKE_CURRENT_LIST_DIR}/catch/main.cpp)
target_include_directories(tg_test_main PUBLIC ${CMAKE_CURRENT_LIST_DIR}/catch)
target_link_libraries(tg_test_main PUBLIC Catch2::Catch2)
target_compile_definitions(tg_test_main PUBLIC TG_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
if(NOT MSVC)
  target_compile_options(tg_test_main PRIVATE -O0)
endif()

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
  if(NOT MSVC)
    target_compile_options(test_${name} PRIVATE -O0)
  endif()
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()
