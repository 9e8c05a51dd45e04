add_library(tg_plugin_api INTERFACE)
add_library(tg::plugin_api ALIAS tg_plugin_api)
target_include_directories(tg_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_subdirectory(sdk)

if(TG_BUILD_TESTS)
  # One file, as strict C99 and as strict C++.
  configure_file(tests/layout_test.c layout_test.cpp COPYONLY)
  add_executable(test_abi_c tests/layout_test.c)
  add_executable(test_abi_cpp ${CMAKE_CURRENT_BINARY_DIR}/layout_test.cpp)
  set_target_properties(test_abi_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  set_target_properties(test_abi_cpp PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
  foreach(name abi_c abi_cpp)
    target_link_libraries(test_${name} PRIVATE tg::plugin_api)
    target_compile_options(test_${name} PRIVATE -pedantic-errors)
    add_test(NAME ${name} COMMAND test_${name})
  endforeach()

  # These are for reading and copying, so they stay out of the folder that tg searches.
  tg_add_plugin(template template/plugin.cpp)
  tg_add_plugin(claim_matmul examples/claim_matmul.cpp)
  tg_add_plugin(plain_c NO_SDK examples/plain_c.c)
  set_target_properties(tg_plain_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(tg_plain_c PRIVATE -pedantic-errors)
  target_link_libraries(tg_plain_c PRIVATE m)
  set_target_properties(tg_template tg_claim_matmul tg_plain_c PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/examples)
  add_subdirectory(sdk/tests)
endif()
