tg_add_test(onnx ${CMAKE_CURRENT_SOURCE_DIR} tg::onnx tg_onnx_messages tg::plugin_sdk)
target_include_directories(test_onnx PRIVATE ../..)
target_compile_definitions(test_onnx PRIVATE TG_RUN="$<TARGET_FILE:tg-run>")
add_dependencies(test_onnx tg-run tg_cpu tg_ref)

set(environment DEV=CPU TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache TG_RUN=$<TARGET_FILE:tg-run>
                TEST_ONNX=$<TARGET_FILE:test_onnx> TG_MNIST=$<TARGET_FILE:tg-mnist>
                TG_BUILD=${PROJECT_BINARY_DIR})

file(GLOB data ${PROJECT_SOURCE_DIR}/.cache/conda/lib/python*/site-packages/onnx/backend/test/data)
if(data)
  list(GET data -1 data)
  list(APPEND environment ONNX_TEST_DATA=${data})
  add_test(NAME onnx_nodes COMMAND test_onnx [nodes])
  add_test(NAME onnx_slow COMMAND test_onnx [slow])
  set_tests_properties(onnx_nodes onnx_slow PROPERTIES ENVIRONMENT "${environment}")
  set_tests_properties(onnx_slow PROPERTIES LABELS slow)
else()
  message(NOTICE "ONNX's node tests are left out: onnx from conda-forge is missing")
endif()

foreach(part Networks Operators Exports Deployment)
  string(TOLOWER onnx_runtime_${part} name)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/core/io/tests/python/run.sh ${TG_TEST_PYTHON}
           ${CMAKE_CURRENT_SOURCE_DIR}/python/against_runtime.py ${part})
  set_tests_properties(${name} PROPERTIES LABELS slow SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()
