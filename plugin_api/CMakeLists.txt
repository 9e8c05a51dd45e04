add_library(tg_plugin_api INTERFACE)
add_library(tg::plugin_api ALIAS tg_plugin_api)
target_include_directories(tg_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_subdirectory(sdk)

if(TG_BUILD_TESTS)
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
