tg_add_test(models ${CMAKE_CURRENT_SOURCE_DIR} tg::models tg::plugin_sdk)
target_include_directories(test_models PRIVATE ../..)
target_compile_definitions(test_models PRIVATE TG_MODEL="$<TARGET_FILE:tg-model>"
                           TG_VERSION="${PROJECT_VERSION}")
add_dependencies(test_models tg-model tg_cpu)

tg_add_probe(text_probe python/text_probe.cpp tg::models)

set(text_environment TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache TG_BUILD=${PROJECT_BINARY_DIR}
                     TG_MODEL=$<TARGET_FILE:tg-model> TEXT_PROBE=$<TARGET_FILE:text_probe>)

add_test(NAME models_smollm2 COMMAND test_models [real])
set_tests_properties(models models_smollm2 PROPERTIES SKIP_RETURN_CODE 77
                     ENVIRONMENT "DEV=CPU;${text_environment}")

# tg_add_text_test(NAME CLASS DEV [LABEL])
function(tg_add_text_test name class dev)
  add_test(NAME models_text_${name} COMMAND ${PROJECT_SOURCE_DIR}/core/io/tests/python/run.sh
           ${TG_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/python/against_transformers.py ${class})
  set_tests_properties(models_text_${name} PROPERTIES LABELS "slow;${ARGN}" SKIP_RETURN_CODE 77
                       ENVIRONMENT "DEV=${dev};${text_environment}")
endfunction()

tg_add_text_test(tokenizers Tokenizers CPU)
tg_add_text_test(logits Models CPU)
tg_add_text_test(qwen3 Qwen3 CPU)
tg_add_text_test(costs Costs CPU)
tg_add_text_test(terminal Terminal CPU)
tg_add_text_test(applications Applications CPU)
if(TG_PLUGIN_OPENCL)
  tg_add_text_test(opencl Labels CL driver)
endif()
if(TG_PLUGIN_VULKAN)
  tg_add_text_test(vulkan Labels VK driver)
endif()
