tg_add_test(models_media ${CMAKE_CURRENT_SOURCE_DIR} tg::models tg::onnx fmt::fmt)
# The library does not export these.
target_sources(test_models_media PRIVATE ../../diffusion/scheduler.cpp ../../speech/log_mel.cpp
               ../../speech/windows.cpp ../../vision/boxes.cpp ../../vision/pixels.cpp)
target_include_directories(test_models_media PRIVATE ../..)
add_dependencies(test_models_media tg_cpu)

add_executable(media_values python/media_values.cpp)
target_link_libraries(media_values PRIVATE tg::models)
set_target_properties(media_values PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT MSVC)
  target_compile_options(media_values PRIVATE -O0)
endif()

set(environment DEV=CPU TG_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache TG_MODEL=$<TARGET_FILE:tg-model>
                MEDIA_VALUES=$<TARGET_FILE:media_values>)
foreach(part Speech Classes Boxes Diffusion)
  string(TOLOWER models_media_${part} name)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/core/io/tests/python/run.sh ${TG_TEST_PYTHON}
           ${CMAKE_CURRENT_SOURCE_DIR}/python/against_references.py ${part})
  set_tests_properties(${name} PROPERTIES LABELS slow SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()
