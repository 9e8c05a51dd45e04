# What the library as a whole survives.
tg_add_test(core . tg::core)
add_dependencies(test_core tg_cpu tg_ref)
foreach(name depth memory_cpu memory_ref)
  add_test(NAME core_${name} COMMAND test_core [${name}])
  set_tests_properties(core_${name} PROPERTIES LABELS slow
                       ENVIRONMENT TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endforeach()

tg_add_probe(globals_probe processes/globals/globals.cpp tg::core)
tg_add_test(processes processes tg::core ${CMAKE_DL_LIBS})
target_compile_definitions(test_processes PRIVATE TG_GLOBALS="$<TARGET_FILE:globals_probe>"
                                                  TG_EXAMPLES="$<TARGET_FILE_DIR:tg_template>")
add_dependencies(test_processes globals_probe tg_cpu tg_ref tg_template)
if(TARGET tg::onnx)
  foreach(program test_processes globals_probe)
    target_link_libraries(${program} PRIVATE tg::onnx)
    target_compile_definitions(${program} PRIVATE TG_HAS_ONNX)
  endforeach()
endif()
