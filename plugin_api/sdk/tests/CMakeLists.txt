# The template with vectors, so that the emitter has lanes to take apart.
set(template ${PROJECT_SOURCE_DIR}/plugin_api/template/plugin.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template})
file(READ ${template} scalar_source)
string(REPLACE "  return target;" "  target.vector_bytes = 16;\n  return target;" source "${scalar_source}")
if(source STREQUAL scalar_source)
  message(FATAL_ERROR "found no place in ${template} to set vector_bytes")
endif()
file(CONFIGURE OUTPUT with_lanes.cpp CONTENT "@source@" @ONLY)
tg_add_plugin(with_lanes ${CMAKE_CURRENT_BINARY_DIR}/with_lanes.cpp)
set_target_properties(tg_with_lanes PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tg_add_test(sdk . tg::core tg::plugin_sdk)
target_compile_definitions(test_sdk PRIVATE TG_EXAMPLES="${PROJECT_BINARY_DIR}/lib/examples")
add_dependencies(test_sdk tg_template tg_claim_matmul tg_ref)

# The test moved_install runs the template itself.
foreach(name with_lanes claim_matmul plain_c)
  add_test(NAME example_${name} COMMAND tg-conformance --quick $<TARGET_FILE:tg_${name}>)
  set_tests_properties(example_${name} PROPERTIES ENVIRONMENT
      "TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;TG_CC=${CMAKE_CURRENT_SOURCE_DIR}/trapping_cc.sh")
endforeach()
