tg_add_test(models_media ${CMAKE_CURRENT_SOURCE_DIR} tg::models tg::onnx fmt::fmt)
# The library does not export these.
target_sources(test_models_media PRIVATE ../../diffusion/scheduler.cpp ../../speech/log_mel.cpp
               ../../speech/windows.cpp ../../vision/boxes.cpp ../../vision/pixels.cpp)
target_include_directories(test_models_media PRIVATE ../..)
add_dependencies(test_models_media tg_cpu)

tg_add_probe(media_values python/media_values.cpp tg::models)

set(environment TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache TG_MODEL=$<TARGET_FILE:tg-model>
                MEDIA_VALUES=$<TARGET_FILE:media_values>)
set_tests_properties(models_media PROPERTIES ENVIRONMENT "DEV=CPU;${environment}")

# tg_add_media_test(NAME DEV LABELS CASE...)
function(tg_add_media_test name dev labels)
  add_test(NAME models_media_${name} COMMAND ${PROJECT_SOURCE_DIR}/core/io/tests/python/run.sh
           ${TG_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/python/against_references.py ${ARGN})
  set_tests_properties(models_media_${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77
                       ENVIRONMENT "DEV=${dev};${environment}")
endfunction()

foreach(class Speech Classes Boxes Diffusion)
  string(TOLOWER ${class} name)
  tg_add_media_test(${name} CPU slow ${class})
endforeach()
set(one_of_each Speech.test_logits_and_text Classes.test_resnet18 Boxes Diffusion.test_pndm)
if(TG_PLUGIN_OPENCL)
  tg_add_media_test(opencl CL "slow;driver" ${one_of_each})
endif()
if(TG_PLUGIN_VULKAN)
  tg_add_media_test(vulkan VK "slow;driver" ${one_of_each})
endif()
