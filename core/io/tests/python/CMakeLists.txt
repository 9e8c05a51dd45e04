set(TG_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.cache/python/bin/python CACHE FILEPATH
    "A Python with the packages that tools/setup.sh lists for the slow tests")

tg_add_probe(convert_file convert_file.cpp tg::core)

foreach(part Safetensors Npy Images Convnet)
  string(TOLOWER python_${part} name)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${TG_TEST_PYTHON}
           ${CMAKE_CURRENT_SOURCE_DIR}/exchange.py ${part})
  set(environment CONVERT_FILE=$<TARGET_FILE:convert_file> TG_MNIST=$<TARGET_FILE:tg-mnist>
                  DEV=CPU TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
  set_tests_properties(${name} PROPERTIES LABELS slow SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()
